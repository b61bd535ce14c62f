"""Record diffusers scheduler trajectories as conformance data for ConformanceTest.

Usage: make_cases.py OUT.json SEED
"""

import json
import sys
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest import mock

import diffusers
import numpy as np
import torch
from diffusers import DDIMScheduler as DDIM
from diffusers import DDPMScheduler as DDPM
from diffusers import DPMSolverMultistepScheduler as DPM
from diffusers import EulerAncestralDiscreteScheduler as Ancestral
from diffusers import EulerDiscreteScheduler as Euler
from diffusers import UniPCMultistepScheduler as UniPC

Json = dict[str, Any]

BATCH, DIM = 2, 5
LONG_RUN = 50  # Above this many steps the noise is a formula and only the last state is kept.
TOLERANCE = 1e-4

# The epsilon head tends to x as t grows; otherwise the implied x0 would be of order 1/sqrt(abar).
DENOISER: dict[str, dict[str, float]] = {
    "epsilon": dict(p=2, a=-0.7, b=1.1, c=1.5, d=-0.3, e=1.0, k=0.0),
    "sample": dict(p=0, a=1.3, b=0.7, c=-0.9, d=0.0, e=0.15, k=0.1),
    "v_prediction": dict(p=0, a=-0.9, b=0.8, c=1.2, d=0.0, e=0.2, k=0.1),
    "learned": dict(p=0, a=0.04, b=0.9, c=-0.7, d=0.0, e=0.0, k=0.05),
    "learned_range": dict(p=0, a=1.2, b=0.9, c=-0.7, d=0.0, e=0.0, k=0.0),
}


@dataclass(frozen=True)
class Case:
    name: str
    scheduler: type
    steps: int
    config: Json = field(default_factory=dict)
    step_args: Json = field(default_factory=dict)


V, X0 = dict(prediction_type="v_prediction"), dict(prediction_type="sample")
SD = dict(beta_schedule="scaled_linear", beta_start=0.00085, beta_end=0.012)
COS, SIGMOID = dict(beta_schedule="squaredcos_cap_v2"), dict(beta_schedule="sigmoid")
TRAINED = dict(num_train_timesteps=25, trained_betas=[(4 + i * i) / 1000 for i in range(25)])
LEAD, TRAIL, LIN = (dict(timestep_spacing=s) for s in ("leading", "trailing", "linspace"))
OFFSET = LEAD | dict(steps_offset=1)
ZERO_SNR = SD | V | TRAIL | dict(rescale_betas_zero_snr=True)
RAW, RANGE = dict(clip_sample=False), dict(clip_sample_range=0.6)
THRESHOLD = dict(thresholding=True, dynamic_thresholding_ratio=0.7, sample_max_value=1.25)
LOG, LARGE, LEARNED, LEARNED_RANGE = (
    dict(variance_type=v) for v in ("fixed_small_log", "fixed_large", "learned", "learned_range")
)
ETA0, ETA_HALF, ETA1 = (dict(eta=eta) for eta in (0.0, 0.5, 1.0))
RECOMPUTE, NOT_ONE = dict(use_clipped_model_output=True), dict(set_alpha_to_one=False)
ORDER1, ORDER3 = dict(solver_order=1), dict(solver_order=3)
SDE, KARRAS = dict(algorithm_type="sde-dpmsolver++"), dict(use_karras_sigmas=True)
HEUN, BH1 = dict(solver_type="heun"), dict(solver_type="bh1")
SIGMA_MIN, FULL_ORDER = dict(final_sigmas_type="sigma_min"), dict(lower_order_final=False)

CASES = [
    Case("ddpm-default-25", DDPM, 25),
    Case("ddpm-default-1", DDPM, 1),
    Case("ddpm-default-1000", DDPM, 1000),
    Case("ddpm-trailing-1", DDPM, 1, TRAIL | V | RAW),
    Case("ddpm-trailing-ties-16", DDPM, 16, TRAIL | RAW),
    Case("ddpm-small-log-linspace-7", DDPM, 7, LOG | LIN | X0 | RAW),
    Case("ddpm-large-25", DDPM, 25, LARGE | RAW),
    Case("ddpm-large-trained-all", DDPM, 25, LARGE | TRAINED | V),
    Case("ddpm-learned-7", DDPM, 7, LEARNED | RAW),
    Case("ddpm-learned-range-cosine-25", DDPM, 25, LEARNED_RANGE | COS),
    Case("ddpm-learned-range-linspace-7", DDPM, 7, LEARNED_RANGE | LIN | V | RAW),
    Case("ddpm-clip-range-sigmoid-7", DDPM, 7, RANGE | SIGMOID | X0),
    Case("ddpm-threshold-25", DDPM, 25, THRESHOLD | V),
    Case("ddpm-offset-7", DDPM, 7, OFFSET | SD | RAW),
    Case("ddpm-zero-snr-7", DDPM, 7, ZERO_SNR | RAW),
    Case("ddim-default-25", DDIM, 25, {}, ETA0),
    Case("ddim-trailing-1", DDIM, 1, TRAIL | RAW, ETA0),
    Case("ddim-unclipped-7", DDIM, 7, RAW, ETA0),
    Case("ddim-eta-half-cosine-7", DDIM, 7, COS | V | RAW, ETA_HALF),
    Case("ddim-eta-one-trailing-25", DDIM, 25, TRAIL | X0 | RAW, ETA1),
    Case("ddim-eta-half-1000", DDIM, 1000, LIN | RAW, ETA_HALF),
    Case("ddim-offset-not-one-25", DDIM, 25, SD | OFFSET | NOT_ONE | RAW, ETA0),
    Case("ddim-offset-not-one-eta-one-7", DDIM, 7, SD | OFFSET | NOT_ONE | RAW, ETA1),
    Case("ddim-clip-range-v-7", DDIM, 7, RANGE | V, ETA_HALF),
    Case("ddim-clip-sample-7", DDIM, 7, X0, ETA0),
    Case("ddim-clip-recompute-7", DDIM, 7, {}, ETA_HALF | RECOMPUTE),
    Case("ddim-threshold-7", DDIM, 7, THRESHOLD | X0, ETA0),
    Case("ddim-trained-all", DDIM, 25, TRAINED | RAW, ETA1),
    Case("ddim-zero-snr-25", DDIM, 25, ZERO_SNR | RAW, ETA0),
    Case("dpm-default-25", DPM, 25),
    Case("dpm-default-1", DPM, 1),
    Case("dpm-trailing-1000", DPM, 1000, TRAIL),
    Case("dpm-order1-offset-7", DPM, 7, ORDER1 | SD | OFFSET),
    Case("dpm-order3-7", DPM, 7, ORDER3 | V),
    Case("dpm-order3-cosine-25", DPM, 25, ORDER3 | COS | X0 | LEAD),
    Case("dpm-order3-full-order-7", DPM, 7, ORDER3 | SD | X0 | SIGMA_MIN | FULL_ORDER),
    Case("dpm-heun-trailing-7", DPM, 7, HEUN | TRAIL | SIGMA_MIN),
    Case("dpm-sigma-min-ties-18", DPM, 18, SD | V | SIGMA_MIN),
    Case("dpm-euler-at-final-15", DPM, 15, V | SIGMA_MIN | dict(euler_at_final=True)),
    Case("dpm-karras-25", DPM, 25, SD | KARRAS),
    Case("dpm-threshold-7", DPM, 7, THRESHOLD | V),
    Case("dpm-zero-snr-7", DPM, 7, ZERO_SNR),
    Case("sde-order1-7", DPM, 7, SDE | ORDER1 | X0),
    Case("sde-order2-25", DPM, 25, SDE),
    Case("sde-heun-sigma-min-7", DPM, 7, SDE | HEUN | V | SIGMA_MIN),
    Case("sde-karras-7", DPM, 7, SDE | SD | KARRAS),
    Case("sde-trained-all", DPM, 25, SDE | TRAINED | TRAIL | V),
    Case("unipc-default-25", UniPC, 25),
    Case("unipc-default-1", UniPC, 1),
    Case("unipc-trailing-1000", UniPC, 1000, TRAIL | V),
    Case("unipc-order1-threshold-7", UniPC, 7, ORDER1 | SD | OFFSET | THRESHOLD | V),
    Case("unipc-order3-cosine-7", UniPC, 7, ORDER3 | COS | X0 | LEAD),
    Case("unipc-order3-karras-25", UniPC, 25, ORDER3 | SD | KARRAS),
    Case("unipc-bh1-7", UniPC, 7, BH1 | SIGMA_MIN | FULL_ORDER | dict(disable_corrector=[1])),
    Case("unipc-zero-snr-7", UniPC, 7, ZERO_SNR),
    Case("euler-default-25", Euler, 25),
    Case("euler-default-1000", Euler, 1000),
    Case("euler-trailing-1", Euler, 1, SD | TRAIL),
    Case("euler-offset-7", Euler, 7, SD | OFFSET | V),
    Case("euler-sigma-min-7", Euler, 7, X0 | TRAIL | SIGMA_MIN),
    Case("euler-trained-fractional-10", Euler, 10, TRAINED | V),
    Case("euler-karras-trailing-7", Euler, 7, SD | KARRAS | TRAIL),
    Case("euler-zero-snr-25", Euler, 25, ZERO_SNR),
    Case("ancestral-default-25", Ancestral, 25),
    Case("ancestral-offset-7", Ancestral, 7, SD | OFFSET),
    Case("ancestral-trained-all", Ancestral, 25, TRAINED | V),
    Case("ancestral-zero-snr-7", Ancestral, 7, ZERO_SNR),
]


def toy(head: dict[str, float], x: torch.Tensor, u: float) -> torch.Tensor:
    bend = head["a"] * torch.tanh(head["b"] * x + head["c"] * u) + head["d"] * x
    return (1 - u) ** head["p"] * bend + head["e"] * x + head["k"]


def denoise(config: Json, x: torch.Tensor, t: float) -> torch.Tensor:
    """Evaluate the toy model; a learned variance head doubles the channel axis."""
    u = t / config["num_train_timesteps"]
    heads = [config["prediction_type"], config.get("variance_type")]
    return torch.cat([toy(DENOISER[name], x, u) for name in heads if name in DENOISER], dim=1)


def formula_noise(steps: int, offset: int) -> np.ndarray:
    """Roughly uniform unit-variance values that need only 64-bit integer arithmetic."""
    n = offset + np.arange(steps * BATCH * DIM, dtype=np.int64).reshape(steps, -1)
    return (7919 * n * n % 10007 - 5003) / 2889


def alpha_bars(scheduler: Any) -> list[float]:
    """The noise level of the initial state and of the state after each step."""
    if hasattr(scheduler, "sigmas"):
        return (1 / (1 + scheduler.sigmas.double() ** 2)).tolist()
    final = float(getattr(scheduler, "final_alpha_cumprod", 1.0))
    return scheduler.alphas_cumprod[scheduler.timesteps].tolist() + [final]


def require_consistent(case: Case, scheduler: Any) -> None:
    """Refuse timestep lists on which diffusers contradicts itself."""
    times = scheduler.timesteps.tolist()
    if len(times) != case.steps or len(set(times)) != case.steps:
        raise ValueError(f"{case.name}: surplus or repeated timesteps")
    if case.scheduler is DDIM:
        stride = scheduler.config.num_train_timesteps // case.steps
        if [max(t - stride, -1) for t in times] != times[1:] + [-1]:
            raise ValueError(f"{case.name}: a step misses the next timestep")


def as_state(values: np.ndarray) -> torch.Tensor:
    return torch.from_numpy(values).reshape(BATCH, DIM, 1)  # Thresholding needs a third axis.


def rounded(values: Any) -> list[float]:
    return [float(f"{v:.9g}") for v in torch.as_tensor(values, dtype=torch.float64).flatten()]


def record(case: Case, seed: int) -> Json:
    """Run one case as a pipeline would and describe it in variance-preserving scale."""
    scheduler = case.scheduler(**case.config)
    config = json.loads(scheduler.to_json_string())
    scheduler.set_timesteps(case.steps)
    require_consistent(case, scheduler)
    levels = alpha_bars(scheduler)
    to_vp = np.sqrt(levels) if case.scheduler in (Euler, Ancestral) else np.ones(len(levels))

    long_run = case.steps > LONG_RUN
    rng = np.random.default_rng([seed, zlib.crc32(case.name.encode())])
    latent = rng.standard_normal(BATCH * DIM).round(5)
    offset = int(rng.integers(10007))
    noise = rng.standard_normal((case.steps, BATCH * DIM)).round(5)
    if long_run:
        noise = formula_noise(case.steps, offset)

    state = as_state(latent) * float(scheduler.init_noise_sigma)
    states = [state * to_vp[0]]
    with mock.patch(f"{case.scheduler.__module__}.randn_tensor", create=True) as draw:
        for i, t in enumerate(scheduler.timesteps):
            draw.return_value = as_state(noise[i])
            output = denoise(config, scheduler.scale_model_input(state, t), float(t))
            state = scheduler.step(output, t, state, **case.step_args).prev_sample
            states.append(state * to_vp[i + 1])
    if not torch.stack(states).abs().max() < 20:
        raise ValueError(f"{case.name}: the trajectory is too large or not finite")

    noisy = draw.call_count > 0
    return {
        "name": case.name,
        "config": config,
        "steps": case.steps,
        "step_args": case.step_args,
        "timesteps": [int(t) if t % 1 == 0 else t for t in rounded(scheduler.timesteps)],
        "alpha_bars": None if long_run else rounded(levels),
        "latent": latent.tolist(),
        "initial": rounded(states[0]),
        "noise_draws": draw.call_count,
        "noise": noise.tolist() if noisy and not long_run else None,
        "noise_offset": offset if noisy and long_run else None,
        "states": None if long_run else [rounded(s) for s in states[1:]],
        "final": rounded(states[-1]),
    }


def write(file: Path, document: Json) -> None:
    text = json.dumps(document, separators=(",", ":"))
    file.write_text(text.replace('{"name":', '\n{"name":') + "\n", encoding="utf-8")


def main() -> None:
    if len(sys.argv) != 3 or not sys.argv[2].isdecimal():
        sys.exit(__doc__)
    torch.set_num_threads(1)
    seed = int(sys.argv[2])
    document = {
        "diffusers_version": diffusers.__version__,
        "seed": seed,
        "shape": [BATCH, DIM],
        "tolerance": TOLERANCE,
        "denoiser": DENOISER,
        "cases": [record(case, seed) for case in CASES],
    }
    write(Path(sys.argv[1]), document)


if __name__ == "__main__":
    main()
