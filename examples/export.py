"""Write a PyTorch denoiser as a model folder. Usage: export.py OUT_DIR.

Needs torch, diffusers, onnxscript and safetensors. Put your own network, inputs and scheduler in.
"""
import json
import sys
from pathlib import Path

import torch
from diffusers import DDIMScheduler, DDPMScheduler
from safetensors.torch import save_file
from torch import Tensor, nn


class Denoiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.time, self.label = nn.Linear(1, 16), nn.Embedding(3, 16)
        self.body = nn.Sequential(nn.Linear(4 + 16, 64), nn.SiLU(), nn.Linear(64, 64), nn.SiLU(), nn.Linear(64, 4))

    def forward(self, sample: Tensor, timestep: Tensor, label: Tensor) -> Tensor:
        context = self.time(timestep[:, None] / 250).sin() + self.label(label)
        return sample + self.body(torch.cat([sample, context], 1))


def trained(scheduler: DDPMScheduler) -> nn.Module:
    """Stands for loading your weights: in a few seconds, learns a Gaussian about each label."""
    network = Denoiser()
    optimizer = torch.optim.Adam(network.parameters(), 1e-2)
    rate = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, 2000)
    for _ in range(2000):
        label, timestep, noise = torch.randint(3, (256,)), torch.randint(1000, (256,)), torch.randn(256, 4)
        noisy = scheduler.add_noise(label[:, None] + torch.randn(256, 4) / 2, noise, timestep)
        optimizer.zero_grad()
        nn.functional.mse_loss(network(noisy, timestep, label), noise).backward()
        optimizer.step()
        rate.step()
    return network


torch.manual_seed(0)
# The scheduler that the model was trained with. Clip only if your data lies within [-1, 1].
scheduler = DDPMScheduler(num_train_timesteps=1000, clip_sample=False)
model = trained(scheduler).eval()
# A few rows of typical inputs, in the order of forward(): sample, timestep, then any conditions.
conditions = {"label": torch.randint(3, (8,))}
inputs = {"sample": torch.randn(8, 4), "timestep": torch.randint(1000, (8,)), **conditions}

folder = Path(sys.argv[1])
scheduler.save_config(folder)
torch.onnx.export(model, tuple(inputs.values()), folder / "model.onnx", input_names=list(inputs),
                  dynamic_shapes=[{0: "batch"} for _ in inputs])
with torch.no_grad():
    save_file({**inputs, "output": model(*inputs.values()).contiguous()}, folder / "probe.safetensors")

    # A whole run of your own deterministic sampler, for `backdrift check` to replay.
    sampler = DDIMScheduler.from_config(scheduler.config)
    sampler.set_timesteps(50)
    start = state = torch.randn(8, 4)
    for t in sampler.timesteps:
        state = sampler.step(model(state, t.expand(8), *conditions.values()), t, state).prev_sample
    save_file({"start": start, **conditions, "result": state}, folder / "run.safetensors")

settings_file = folder / "backdrift.json"
settings = json.loads(settings_file.read_text()) if settings_file.exists() else {}
settings.pop("run", None)
settings["defaults"] = {"rule": "ddim", "steps": 50}  # The same sampler, in Backdrift's words.
settings_file.write_text(json.dumps(settings, indent=2) + "\n")
