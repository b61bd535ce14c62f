"""A tight loop of TabDDPM around ONNX Runtime: DDPM for numbers, and multinomial diffusion for classes.

All columns of all rows step together. Sums within a column are products with a matrix of ones, and a
class is drawn from one uniform number, which is several times faster than a Gumbel for every class.
"""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path

import model_calls
import numpy as np
from diffusers import DDPMScheduler


@cache
def loop_of(folder: str, rows: int, label: int) -> Callable[[], np.ndarray]:
    """Returns a run through all levels, which gives each row's one-hot classes. Numbers come first."""
    settings = json.loads(Path(folder, "backdrift.json").read_text())
    sizes = [len(one["values"]) for one in settings["columns"] if isinstance(one, dict)]
    numbers = len(settings["columns"]) - len(sizes)
    on, off = (np.float32(settings["categorical"][key]) for key in ("on", "off"))
    config = json.loads(Path(folder, "scheduler_config.json").read_text())
    signal = [1.0, *DDPMScheduler.from_config(config).alphas_cumprod.tolist()]

    member = np.eye(len(sizes), dtype=np.float32).repeat(sizes, 0)
    before = np.triu(member @ member.T, 1)
    uniform = member @ (1 / np.array(sizes, np.float32))
    last = np.cumsum(sizes) - 1

    # So that one time serves the whole batch, although the graph declares one for each row.
    session = model_calls.session_of(Path(folder, "model.onnx"), reuses_buffers=False)
    types = model_calls.input_types(session)
    state = np.zeros((rows, numbers + sum(sizes)), np.float32)
    clock: np.ndarray = np.zeros(1, types["timestep"])
    inputs = {"sample": state, "timestep": clock, "label": np.full(rows, label, types["label"])}
    evaluate = model_calls.bind(session, inputs, np.zeros_like(state))
    random = np.random.Generator(np.random.SFC64(0))

    def draw(weights: np.ndarray) -> np.ndarray:
        below = weights @ before
        points = random.random((rows, len(sizes)), np.float32) * (below[:, last] + weights[:, last])
        reached = below <= points @ member.T
        chosen: np.ndarray = reached.copy()
        chosen[:, :-1] &= ~reached[:, 1:]
        chosen[:, last] = reached[:, last]
        return chosen.astype(np.float32)

    def loop() -> np.ndarray:
        x = random.standard_normal((rows, numbers), np.float32)
        code = draw(np.ones((rows, sum(sizes)), np.float32))
        for level in reversed(range(len(signal) - 1)):
            now, then = signal[level + 1], signal[level]
            alpha = now / then
            state[:, :numbers] = x
            state[:, numbers:] = code * (on - off) + off
            clock.fill(level)
            output = evaluate()
            x = (x - output[:, :numbers] * ((1 - alpha) / (1 - now) ** 0.5)) * alpha**-0.5
            if level > 0:
                x += random.standard_normal(x.shape, np.float32) * (1 - alpha) ** 0.5
            weights = np.exp(output[:, numbers:].clip(-80, 80))
            weights *= (then / (weights @ member)) @ member.T
            weights += (1 - then) * uniform
            code *= alpha
            code += (1 - alpha) * uniform
            weights *= code
            code = draw(weights)
        return code

    return loop


def class_shares(folder: str, rows: int, label: int) -> list[float]:
    return list(loop_of(folder, rows, label)().mean(0).tolist())
