"""Train the flow policy of this folder and export it. Usage: train_policy.py OUT_DIR.

A cart drives from (-1, 0) to (1, 0), and passes a post at the origin on either side, at random.
Given its position, the policy plans its next 16 velocities, 0.1 s apart, in metres a second.
Needs what train.py needs, and takes about two minutes.
"""
import json
import math
import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from train import chain, sinusoid

HORIZON, TICK, SPEED = 16, 0.1, 0.5
SWERVE, SWERVE_LENGTH = 0.5, 1.6
STEPS, BATCH = 8000, 128


def demonstrations(count: int) -> tuple[Tensor, Tensor]:
    """Positions near a route, and the velocities that follow the route and steer back onto it."""
    ticks = torch.arange(HORIZON + 1)
    speed = SPEED * (1 + 0.05 * torch.randn(count, 1))
    x = torch.empty(count, 1).uniform_(-1.1, 1.1) + speed * TICK * ticks
    swerve = SWERVE * (2 * torch.randint(2, (count, 1)) - 1) * (1 + 0.05 * torch.randn(count, 1))
    y = swerve * torch.cos(math.pi * (x / SWERVE_LENGTH).clamp(-0.5, 0.5)) ** 2
    route = torch.stack([x, y + 0.05 * torch.randn(count, 1) * 0.85**ticks], dim=2)
    return route[:, 0], route.diff(dim=1) / TICK


class Block(nn.Module):
    """Two convolutions over time, with the context as a scale and a shift between them."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.first, self.second = (
            nn.Sequential(nn.Conv1d(n, width, 3, padding=1), nn.GroupNorm(4, width), nn.SiLU()) for n in (inputs, width)
        )
        self.film, self.skip = nn.Linear(64, 2 * width), nn.Conv1d(inputs, width, 1)

    def forward(self, x: Tensor, context: Tensor) -> Tensor:
        scale, shift = self.film(context)[:, :, None].chunk(2, dim=1)
        return self.second(self.first(x) * (1 + scale) + shift) + self.skip(x)


class TemporalUNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.context = nn.Sequential(chain([16 + 2, 64, 64], nn.SiLU), nn.SiLU())
        self.high, self.low, self.middle, self.last = Block(2, 16), Block(16, 32), Block(32, 32), Block(32, 16)
        self.down, self.up = nn.Conv1d(16, 16, 3, 2, 1), nn.ConvTranspose1d(32, 16, 4, 2, 1)
        self.head = nn.Conv1d(16, 2, 1)

    def forward(self, sample: Tensor, timestep: Tensor, position: Tensor) -> Tensor:
        context = self.context(torch.cat([sinusoid(20 * timestep, 16), position], dim=1))
        high = self.high(sample.transpose(1, 2), context)
        low = self.middle(self.low(self.down(high), context), context)
        return self.head(self.last(torch.cat([self.up(low), high], dim=1), context)).transpose(1, 2)


torch.manual_seed(0)
positions, chunks = demonstrations(100_000)
scalings = {
    "position": (positions.mean(0), positions.std(0)),
    "sample": (torch.tensor([SPEED, 0]), torch.tensor([0.1, 0.3])),
}
positions, chunks = ((x - mean) / std for x, (mean, std) in zip((positions, chunks), scalings.values()))


def noised(count: int) -> tuple[dict[str, Tensor], Tensor]:
    """The network's inputs on the straight path from noise (t = 0) to data (t = 1), and the velocity there."""
    rows, t, noise = torch.randint(len(chunks), (count,)), torch.rand(count), torch.randn(count, HORIZON, 2)
    state = torch.lerp(noise, chunks[rows], t[:, None, None])
    return {"sample": state, "timestep": t, "position": positions[rows]}, chunks[rows] - noise


model = TemporalUNet()
optimizer = torch.optim.AdamW(model.parameters())
rate = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, total_steps=STEPS, pct_start=0.05)
for _ in range(STEPS):
    inputs, velocity = noised(BATCH)
    optimizer.zero_grad()
    nn.functional.mse_loss(model(**inputs), velocity).backward()
    nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    rate.step()

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
probe, _ = noised(16)
torch.onnx.export(
    model.eval(), tuple(probe.values()), folder / "model.onnx", dynamo=False, opset_version=17,
    input_names=list(probe), output_names=["output"], dynamic_axes={name: {0: "batch"} for name in [*probe, "output"]})
save_file({**probe, "output": model(**probe).detach().contiguous()}, folder / "probe.safetensors")
repeats = {"position": 1, "sample": HORIZON}
settings = {
    "process": {"kind": "flow", "data_at": 1, "predicts": "velocity"},
    "defaults": {"rule": "euler", "steps": 10},
    "scaling": {
        name: {"mean": mean.repeat(repeats[name]).tolist(), "std": std.repeat(repeats[name]).tolist()}
        for name, (mean, std) in scalings.items()
    },
}
(folder / "backdrift.json").write_text(json.dumps(settings) + "\n")
