"""The Python peers. Answers each line of JSON on standard input with one on standard output.

Every loop runs DDPM with the posterior's variance, on one thread, over the levels that it is given.
"""

import json
import platform
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest import mock

import categories
import diffusers
import full_size
import model_calls
import networks
import numpy as np
import onnxruntime
import torch
from diffusers import DDPMScheduler

Job = dict[str, Any]
# Takes a start and each step's noise, or draws both itself.
Loop = Callable[[np.ndarray | None, Iterator[np.ndarray] | None], np.ndarray]


def scheduler_of(job: Job) -> DDPMScheduler:
    config = json.loads(Path(job["folder"], "scheduler_config.json").read_text())
    scheduler = DDPMScheduler.from_config(config, variance_type="fixed_small")
    scheduler.set_timesteps(timesteps=job["levels"])
    return scheduler


def conditions_of(job: Job) -> dict[str, np.ndarray]:
    return {
        one["name"]: np.resize(
            np.array(one["values"], np.int64 if one["whole"] else np.float32),
            (job["rows"], *one["shape"]),
        )
        for one in job["conditions"]
    }


def coefficients(scheduler: DDPMScheduler) -> Iterator[tuple[float, ...]]:
    """Yields p, q, a, b, c of each step: clean = p x + q output; x = a x + b clean + c z."""
    signal = [float(scheduler.alphas_cumprod[level]) for level in scheduler.timesteps] + [1.0]
    for now, then in pairwise(signal):
        beta = 1 - now / then
        p, q = {
            "epsilon": (now**-0.5, -((1 / now - 1) ** 0.5)),
            "v_prediction": (now**0.5, -((1 - now) ** 0.5)),
        }[scheduler.config.prediction_type]
        a, b = (1 - beta) ** 0.5 * (1 - then) / (1 - now), then**0.5 * beta / (1 - now)
        yield p, q, a, b, (beta * (1 - then) / (1 - now)) ** 0.5


def onnxruntime_loop(job: Job) -> Loop:
    """Passes one time for the whole batch if the graph lets it, so that less is computed."""
    try:
        bound_loop({**job, "rows": 3}, time_rows=1)(None, None)
    except RuntimeError:
        return bound_loop(job, time_rows=job["rows"])
    return bound_loop(job, time_rows=1)


def bound_loop(job: Job, time_rows: int) -> Loop:
    """Binds inputs and the output once, and updates in place with NumPy's fastest generator."""
    session, scheduler = model_calls.session_of(Path(job["folder"], "model.onnx")), scheduler_of(job)
    x: np.ndarray = np.zeros((job["rows"], *job["shape"]), np.float32)
    output, z = np.zeros_like(x), np.zeros_like(x)
    clock: np.ndarray = np.zeros(time_rows, model_calls.input_types(session)["timestep"])
    inputs = {"sample": x, "timestep": clock, **conditions_of(job)}
    evaluate = model_calls.bind(session, inputs, output)
    steps = list(zip(job["times"], coefficients(scheduler)))
    limit = scheduler.config.clip_sample_range if scheduler.config.clip_sample else None
    random = np.random.Generator(np.random.SFC64(0))

    def loop(start: np.ndarray | None, noise: Iterator[np.ndarray] | None) -> np.ndarray:
        x[:] = random.standard_normal(out=z, dtype=np.float32) if start is None else start
        for moment, (p, q, a, b, c) in steps:
            clock.fill(moment)
            evaluate()
            if limit is None:
                np.multiply(output, b * q, out=output)
                np.multiply(x, a + b * p, out=x)
            else:
                np.multiply(output, q, out=output)
                np.add(output, np.multiply(x, p, out=z), out=output)
                np.multiply(output.clip(-limit, limit, out=output), b, out=output)
                np.multiply(x, a, out=x)
            np.add(x, output, out=x)
            draw = random.standard_normal(out=z, dtype=np.float32) if noise is None else next(noise)
            np.add(x, np.multiply(draw, c, out=z), out=x)
        return x

    return loop


def diffusers_loop(job: Job) -> Loop:
    network, scheduler = networks.trained(Path(job["folder"])), scheduler_of(job)
    conditions = {name: torch.from_numpy(one) for name, one in conditions_of(job).items()}
    # One time for the whole batch, as pipelines pass it: its layers then run on a single row.
    times = torch.tensor(job["times"]).long()[:, None]

    def sample(x: torch.Tensor) -> np.ndarray:
        with torch.inference_mode():
            for level, moment in zip(scheduler.timesteps, times):
                clock = moment if network.broadcasts_time else moment.expand(len(x))
                x = scheduler.step(network.module(x, clock, **conditions), level, x).prev_sample
        result: np.ndarray = x.numpy()
        return result

    def loop(start: np.ndarray | None, noise: Iterator[np.ndarray] | None) -> np.ndarray:
        if start is None or noise is None:
            return sample(torch.randn(job["rows"], *job["shape"]))
        with mock.patch("diffusers.schedulers.scheduling_ddpm.randn_tensor") as draw:
            draw.side_effect = map(torch.from_numpy, noise)
            return sample(torch.from_numpy(start))

    return loop


@cache
def loop_of(job_text: str) -> Loop:
    job = json.loads(job_text)
    return {"onnxruntime": onnxruntime_loop, "diffusers": diffusers_loop}[job["peer"]](job)


def best_seconds(work: Callable[[], object], seconds: float) -> float:
    best, end = float("inf"), time.perf_counter() + seconds
    while True:
        before = time.perf_counter()
        work()
        after = time.perf_counter()
        best = min(best, after - before)
        if after >= end:
            return best


def loop_seconds(job: Job, seconds: float) -> float:
    loop = loop_of(json.dumps(job))
    return best_seconds(lambda: loop(None, None), seconds)


def call_seconds(folder: str, variant: str, rows: int, seconds: float) -> float:
    return best_seconds(model_calls.call_of(Path(folder), variant, rows).run, seconds)


def categories_seconds(folder: str, rows: int, label: int, seconds: float) -> float:
    return best_seconds(categories.loop_of(folder, rows, label), seconds)


def samples(job: Job, start: list[float], noise: list[list[float]]) -> list[float]:
    shape = (job["rows"], *job["shape"])
    draws = np.array(noise, np.float32).reshape(-1, *shape)
    first = np.array(start, np.float32).reshape(shape)
    return list(loop_of(json.dumps(job))(first, iter(draws)).ravel().tolist())


def versions() -> dict[str, str]:
    return {
        "Python": platform.python_version(),
        "ONNX Runtime (Python)": onnxruntime.__version__,
        "PyTorch": torch.__version__,
        "diffusers": diffusers.__version__,
        "NumPy": np.__version__,
    }


CALLS: dict[str, Callable[..., object]] = {
    "loop_seconds": loop_seconds,
    "call_seconds": call_seconds,
    "categories_seconds": categories_seconds,
    "class_shares": categories.class_shares,
    "call_error": model_calls.call_error,
    "variants": model_calls.variants,
    "forget": model_calls.forget,
    "write_full_size": full_size.write_full_size,
    "samples": samples,
    "versions": versions,
    "has_architecture": networks.has_architecture,
    "write_script": networks.write_script,
    "write_random": networks.write_random,
}

if __name__ == "__main__":
    torch.set_num_threads(1)
    for line in sys.stdin:
        request = json.loads(line)
        with redirect_stdout(sys.stderr):
            answer = CALLS[request["call"]](**request["arguments"])
        print(json.dumps(answer), flush=True)
