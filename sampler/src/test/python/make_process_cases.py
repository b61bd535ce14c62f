"""Record diffusers' flow, EDM and Heun schedulers. Usage: make_process_cases.py OUT.json SEED

These schedulers keep their states in different scales, and Heun calls the model twice a step. So a
case lists what the network saw at each call (`timesteps`, `inputs`), and what a pipeline would
return (`final`). The toy network is make_cases', with the constants `denoiser[head]` and
`u = timestep / time_unit`. `noise[i]` follows call i.
"""

import json
import sys
import zlib
from pathlib import Path
from unittest import mock

import diffusers
import make_cases as m
import numpy as np
import torch
from diffusers import EDMDPMSolverMultistepScheduler as EdmDPM
from diffusers import EDMEulerScheduler as EdmEuler
from diffusers import EulerDiscreteScheduler as Euler
from diffusers import FlowMatchEulerDiscreteScheduler as FlowEuler
from diffusers import FlowMatchHeunDiscreteScheduler as FlowHeun
from diffusers import HeunDiscreteScheduler as Heun
from make_cases import DPM, Case, UniPC

DENOISER = {name: m.DENOISER[name] for name in ("epsilon", "sample", "v_prediction")} | {
    "flow": dict(p=0, a=-0.9, b=0.8, c=1.2, d=0.0, e=0.6, k=0.1),
    "edm": dict(p=0, a=0.9, b=0.8, c=0.6, d=0.0, e=0.2, k=0.1),
}

SHIFT = dict(shift=3.0)
FLOW = dict(use_flow_sigmas=True, prediction_type="flow_prediction")
SHIFTED_FLOW = FLOW | dict(flow_shift=3.0)
NARROW = dict(sigma_min=0.05, sigma_max=20.0, sigma_data=1.0, rho=5.0)
EXPONENTIAL = dict(sigma_schedule="exponential")
CONTINUOUS = m.SD | dict(timestep_type="continuous")
VIDEO = CONTINUOUS | m.V | m.KARRAS | dict(sigma_min=0.002, sigma_max=700.0)

CASES = [
    Case("flow-euler-default-25", FlowEuler, 25),
    Case("flow-euler-default-1", FlowEuler, 1),
    Case("flow-euler-shift-7", FlowEuler, 7, SHIFT),
    Case("flow-euler-100-levels-10", FlowEuler, 10, dict(num_train_timesteps=100, shift=0.5)),
    Case("flow-euler-terminal-7", FlowEuler, 7, SHIFT | dict(shift_terminal=0.1)),
    Case("flow-euler-inverted-7", FlowEuler, 7, SHIFT | dict(invert_sigmas=True)),
    Case("flow-euler-karras-7", FlowEuler, 7, SHIFT | m.KARRAS),
    Case("flow-euler-stochastic-7", FlowEuler, 7, SHIFT | dict(stochastic_sampling=True)),
    Case("flow-heun-default-25", FlowHeun, 25),
    Case("flow-heun-default-1", FlowHeun, 1),
    Case("flow-heun-shift-7", FlowHeun, 7, SHIFT),
    Case("flow-dpm-default-25", DPM, 25, FLOW),
    Case("flow-dpm-default-1", DPM, 1, FLOW),
    Case("flow-dpm-shift-7", DPM, 7, SHIFTED_FLOW),
    Case("flow-dpm-order3-7", DPM, 7, SHIFTED_FLOW | m.ORDER3),
    Case("flow-dpm-heun-7", DPM, 7, FLOW | m.HEUN),
    Case("flow-sde-shift-7", DPM, 7, SHIFTED_FLOW | m.SDE),
    Case("flow-unipc-default-25", UniPC, 25, FLOW),
    Case("flow-unipc-shift-7", UniPC, 7, SHIFTED_FLOW),
    Case("flow-unipc-order3-7", UniPC, 7, SHIFTED_FLOW | m.ORDER3),
    Case("edm-euler-default-25", EdmEuler, 25),
    Case("edm-euler-default-1", EdmEuler, 1),
    Case("edm-euler-narrow-v-7", EdmEuler, 7, NARROW | m.V),
    Case("edm-euler-exponential-7", EdmEuler, 7, EXPONENTIAL),
    Case("edm-euler-sigma-min-7", EdmEuler, 7, NARROW | m.SIGMA_MIN),
    Case("edm-dpm-default-25", EdmDPM, 25),
    Case("edm-dpm-default-1", EdmDPM, 1),
    Case("edm-dpm-order1-narrow-7", EdmDPM, 7, NARROW | m.ORDER1),
    Case("edm-dpm-order3-v-7", EdmDPM, 7, m.ORDER3 | m.V),
    Case("edm-dpm-heun-exponential-18", EdmDPM, 18, m.HEUN | EXPONENTIAL),
    Case("edm-dpm-sigma-min-7", EdmDPM, 7, NARROW | m.SIGMA_MIN),
    Case("edm-dpm-threshold-7", EdmDPM, 7, NARROW | m.THRESHOLD),
    Case("edm-sde-25", EdmDPM, 25, m.SDE),
    Case("heun-default-25", Heun, 25),
    Case("heun-trailing-1", Heun, 1, m.SD | m.TRAIL),
    Case("heun-offset-v-7", Heun, 7, m.SD | m.OFFSET | m.V),
    Case("heun-trailing-sample-7", Heun, 7, m.TRAIL | m.X0),
    Case("heun-karras-7", Heun, 7, m.SD | m.KARRAS),
    Case("heun-clip-range-7", Heun, 7, m.V | m.RANGE | dict(clip_sample=True)),
    Case("heun-trained-fractional-10", Heun, 10, m.TRAINED | m.V),
    Case("euler-continuous-v-7", Euler, 7, CONTINUOUS | m.V),
    Case("euler-continuous-karras-7", Euler, 7, CONTINUOUS | m.V | m.KARRAS),
    Case("euler-continuous-epsilon-7", Euler, 7, CONTINUOUS),
    Case("euler-continuous-bounds-7", Euler, 7, VIDEO),
    Case("euler-continuous-bounds-leading-25", Euler, 25, VIDEO | dict(timestep_spacing="leading", steps_offset=1)),
]


def network(case: Case, config: m.Json) -> tuple[str, int]:
    """The toy network's head and unit of time. EDM's time input is ln(sigma) / 4, of order 1."""
    continuous = config.get("timestep_type") == "continuous" and config["prediction_type"] == "v_prediction"
    if continuous or case.scheduler in (EdmEuler, EdmDPM):
        return "edm", 1
    return config["prediction_type"] if case.scheduler in (Heun, Euler) else "flow", config["num_train_timesteps"]


def record(case: Case, seed: int) -> m.Json:
    scheduler = case.scheduler(**case.config)
    config = json.loads(scheduler.to_json_string())
    scheduler.set_timesteps(case.steps)
    head, time_unit = network(case, config)

    rng = np.random.default_rng([seed, zlib.crc32(case.name.encode())])
    latent = rng.standard_normal(m.BATCH * m.DIM).round(5)
    noise = rng.standard_normal((len(scheduler.timesteps), m.BATCH * m.DIM)).round(5)
    state = m.as_state(latent) * float(getattr(scheduler, "init_noise_sigma", 1))
    scale_input = getattr(scheduler, "scale_model_input", lambda x, _: x)
    inputs = []
    draw = mock.Mock()
    with (
        mock.patch(f"{case.scheduler.__module__}.randn_tensor", draw, create=True),
        mock.patch("torch.randn_like", draw),
    ):
        for z, t in zip(noise, scheduler.timesteps):
            draw.return_value = m.as_state(z)
            inputs.append(scale_input(state, t))
            state = scheduler.step(m.toy(DENOISER[head], inputs[-1], float(t) / time_unit), t, state).prev_sample
    if not torch.stack([*inputs, state]).abs().max() < 20:
        raise ValueError(f"{case.name}: the trajectory is too large or not finite")

    return {
        "name": case.name,
        "config": config,
        "steps": case.steps,
        "head": head,
        "time_unit": time_unit,
        "timesteps": m.rounded(scheduler.timesteps),
        "sigmas": m.rounded(scheduler.sigmas),
        "latent": latent.tolist(),
        "noise": noise.tolist() if draw.called else None,
        "inputs": [m.rounded(x) for x in inputs],
        "final": m.rounded(state),
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    seed = int(sys.argv[2])
    header = {"diffusers_version": diffusers.__version__, "seed": seed, "denoiser": DENOISER}
    m.write(Path(sys.argv[1]), header | {"cases": [record(case, seed) for case in CASES]})
