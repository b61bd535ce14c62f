"""Write ../resources/folders: small model folders, with PyTorch's outputs and diffusers' runs."""

from pathlib import Path

import onnx
import torch
from diffusers import DDIMScheduler, DDPMScheduler
from onnxruntime.quantization import quantize_dynamic
from safetensors.torch import save_file
from torch import nn

ROOT = Path(__file__).parent.parent / "resources" / "folders"


class AboutTwo(nn.Module):
    """The exact noise predictor for N(2, 1), whose time is the level over 1,000."""

    def forward(self, sample, timestep):
        signal = torch.exp(-(0.1 * timestep + 9.95 * timestep**2 + 1e-4) / 2)[:, None]
        return (1 - signal**2).sqrt() * (sample - 2 * signal)


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(7, 16), nn.SiLU(), nn.Linear(16, 16), nn.SiLU(), nn.Linear(16, 6))

    def forward(self, sample, timestep):
        joined = torch.cat([sample.flatten(1), timestep[:, None] / 1000], 1)
        return sample + self.body(joined).view(-1, 2, 3) / 8


class TokenTimes(Mlp):
    def forward(self, sample, timestep):
        return super().forward(sample, timestep.mean(1))


class Untrained(Mlp):
    def forward(self, sample, timestep):
        return 8 * (super().forward(sample, timestep) - sample)


def quantize(name):
    path = ROOT / name / "model.onnx"
    quantize_dynamic(onnx.load(path), path)


def export(name, model, sample, timestep, clips=False):
    folder = ROOT / name
    scheduler = DDPMScheduler(clip_sample=clips)
    scheduler.save_config(folder)
    inputs = {"sample": sample, "timestep": timestep}
    torch.onnx.export(model, (sample, timestep), folder / "model.onnx", dynamo=False, input_names=list(inputs),
                      dynamic_axes={key: {0: "batch"} for key in inputs})
    save_file({**inputs, "output": model(sample, timestep)}, folder / "probe.safetensors")
    return scheduler


def save_run(name, model, scheduler, start, time_scale):
    sampler = DDIMScheduler.from_config(scheduler.config)
    sampler.set_timesteps(10)
    state = start
    for t in sampler.timesteps:
        state = sampler.step(model(state, t.expand(len(start)) * time_scale), t, state).prev_sample
    save_file({"start": start, "result": state}, ROOT / name / "run.safetensors")


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    noise, mlp = torch.randn(8, 2, 3), Mlp()
    save_run("unit-time", AboutTwo(), export("unit-time", AboutTwo(), noise[:, 0].clone(), torch.rand(8)),
             noise[:, 1].clone(), 1e-3)
    times = torch.randint(1000, (8,)).float()
    save_run("clipped", mlp, export("clipped", mlp, noise, times, clips=True), noise, 1.0)
    export("half", mlp.half(), noise.half(), times.half())
    export("bfloat16", Mlp().bfloat16(), noise.bfloat16(), times.bfloat16())
    export("quantized", Mlp(), noise, times)
    quantize("quantized")
    export("untrained", Untrained(), noise, times)
    # The first row has two times, which sampling never gives.
    token_times = times[:, None].repeat(1, 2)
    token_times[0, 1] = 7
    export("token-times", TokenTimes(), noise, token_times)
    export("mixed-token-times", TokenTimes(), noise, torch.randint(1000, (8, 2)).float())
