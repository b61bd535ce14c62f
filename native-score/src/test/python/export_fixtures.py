"""Export small denoisers through both PyTorch exporters, as fixtures for ExportsTest.

Usage: export_fixtures.py OUT_DIR [NAME...]. Needs torch, onnx and onnxscript.
"""
import math
import sys
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional as F

D, H = 6, 12


def sinusoid(t: Tensor) -> Tensor:
    angles = t.reshape(-1, 1).float() * torch.exp(-math.log(1000) * torch.arange(H // 2) / (H // 2))
    return torch.cat([angles.sin(), angles.cos()], -1)


class Net(nn.Module):
    """The layers that most of the networks share. Unused ones are not exported."""

    shape: tuple[int, ...] = (D,)
    lowest_opset = 13

    def __init__(self) -> None:
        super().__init__()
        self.lift, self.time, self.head = nn.Linear(D, H), nn.Linear(H, H), nn.Linear(H, D)
        self.mid, self.wide = nn.Linear(H, H), nn.Linear(H, 3 * H)
        self.label, self.norm = nn.Embedding(5, H), nn.LayerNorm(H)

    def start(self, x: Tensor, t: Tensor) -> Tensor:
        return self.lift(x) + self.time(sinusoid(t))

    def conditions(self, rows: int) -> dict[str, Tensor]:
        return {}


class Labelled(Net):
    def conditions(self, rows: int) -> dict[str, Tensor]:
        return {"label": torch.randint(4, (rows,))}


class Observed(Net):
    def conditions(self, rows: int) -> dict[str, Tensor]:
        return {"observation": torch.randn(rows, 2, H // 2)}


class Smooth(Net):
    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        h = self.start(x, t)
        parts = [F.silu(h), F.mish(h), F.gelu(h), F.gelu(h, approximate="tanh"), F.softplus(h, 2.0),
                 F.logsigmoid(h), F.softsign(h), F.tanhshrink(h), h * torch.sigmoid(1.702 * h)]
        return self.head(torch.stack(parts, 1).mean(1))


class Kinked(Net):
    def __init__(self) -> None:
        super().__init__()
        self.prelu = nn.PReLU(H)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        h = 3 * self.start(x, t)
        parts = [F.leaky_relu(h, 0.2), F.elu(h), F.selu(h), F.celu(h, 0.7), F.relu6(h), F.hardtanh(h),
                 F.hardswish(h), F.hardsigmoid(h), self.prelu(h), F.softshrink(h), F.relu(h) ** 2]
        return self.head(torch.stack(parts, -1).sum(-1))


class AdaptiveNorm(Labelled):
    def forward(self, x: Tensor, t: Tensor, label: Tensor) -> Tensor:
        shift, scale, gate = self.wide(F.silu(self.time(sinusoid(t)) + self.label(label))).chunk(3, 1)
        h = self.lift(x)
        return self.head(self.norm(h + gate * F.gelu(self.mid(F.layer_norm(h, (H,)) * (1 + scale) + shift))))


class Gated(Net):
    def __init__(self) -> None:
        super().__init__()
        self.rms, self.gain = nn.RMSNorm(H), nn.Parameter(torch.rand(H))

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        h = self.start(x, t)
        a, b, c = self.wide(h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6) * self.gain).split(H, -1)
        return self.head(F.normalize(h + F.silu(a) * b, dim=-1) + F.glu(torch.cat([b, c], -1)))


class RootMeanSquare(Gated):
    lowest_opset = 21

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        return self.head(self.rms(self.start(x, t)))


class BatchNorm(Net):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.second = nn.BatchNorm1d(H), nn.BatchNorm1d(H)
        for norm in (self.first, self.second):
            norm(2 * torch.randn(8, H) + 1)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        h = F.dropout(F.relu(self.first(self.start(x, t))), 0.1, self.training)
        return self.head(self.second(F.relu(self.mid(h))))


class GroupNorm(Net):
    def __init__(self) -> None:
        super().__init__()
        self.groups = nn.GroupNorm(3, H)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        h = self.mid(F.silu(self.groups(self.start(x, t))))
        return self.head((h - h.mean(1, keepdim=True)) / (h.std(1, keepdim=True) + 1e-3))


class Film(Observed):
    shape = (2, 3)

    def forward(self, x: Tensor, t: Tensor, observation: Tensor) -> Tensor:
        film = self.wide(F.mish(observation.flatten(1) + sinusoid(t))).view(x.shape[0], 3, -1)
        h = self.lift(x.view(x.size(0), -1)) * film[:, 0] + film[:, 1]
        return self.head(F.mish(h) + film[:, -1]).reshape(x.shape)


class Fourier(Net):
    def __init__(self) -> None:
        super().__init__()
        self.rates = nn.Parameter(torch.randn(H // 2))

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        sigma = (0.01 * 25 ** (t / 100))[:, None]
        angles = 2 * math.pi * sigma.log() / 4 * self.rates
        h = self.lift(x / (sigma**2 + 0.25).sqrt()) + torch.stack([angles.sin(), angles.cos()], -1).flatten(1)
        return x * 0.25 / (sigma.square() + 0.25) + self.head(h.tanh()) * torch.sqrt(1 - torch.exp(-sigma))


class TimeTable(Net):
    def __init__(self) -> None:
        super().__init__()
        self.coarse, self.levels = nn.Embedding(10, H), nn.Parameter(torch.rand(100))

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        h = self.lift(x) * self.levels.gather(0, t).view(-1, 1) + self.coarse(t // 10)
        return self.head(F.softplus(h + self.label(t % 5))) + self.levels[t - 1, None]


class OneHot(Labelled):
    def __init__(self) -> None:
        super().__init__()
        self.joined = nn.Linear(D + 5 + 1, H)

    def forward(self, x: Tensor, t: Tensor, label: Tensor) -> Tensor:
        h = self.joined(torch.cat([x, F.one_hot(label, 5).float(), t.unsqueeze(1) / 100], 1))
        context = torch.where((label == 0)[:, None], torch.zeros_like(h), self.label(label + 1))
        return self.head(F.relu(h + context).masked_fill((t > 50)[:, None] & (h > 0.5), 0.5))


class Columns(Net):
    def conditions(self, rows: int) -> dict[str, Tensor]:
        return {"codes": torch.randint(2, (rows, 2), dtype=torch.int32), "keep": torch.rand(rows) < 0.5}

    def forward(self, x: Tensor, t: Tensor, codes: Tensor, keep: Tensor) -> Tensor:
        context = self.label(codes.long() + torch.tensor([0, 2])).sum(1)
        return self.head(F.elu(self.start(x, t) + context * keep[:, None].float()))


class Mixer(Net):
    shape = (3, D)

    def __init__(self) -> None:
        super().__init__()
        self.across, self.position = nn.Linear(3, 3), nn.Parameter(torch.randn(1, 3, H))

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        h = self.lift(x) + self.position + sinusoid(t)[:, None].expand(-1, 3, -1)
        h = h + self.across(self.norm(h).transpose(1, 2)).permute(0, 2, 1)
        return self.head(F.gelu(self.mid(h.reshape(-1, H))).view(x.shape[0], 3, H))


class Experts(Net):
    def __init__(self) -> None:
        super().__init__()
        self.route = nn.Linear(H, 3)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        h = self.start(x, t)
        experts = self.wide(h).unflatten(1, (3, H)).tanh()
        mixed = torch.einsum("be,beh->bh", self.route(h).softmax(-1), experts)
        return self.head(mixed + experts.amax(1) + h.log_softmax(1) + h.logsumexp(1, keepdim=True))


class Shuffled(Net):
    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        h = F.pad(x[:, ::2], (1, 2)).repeat(1, 2) + x.flip(1).repeat_interleave(2, 1) + sinusoid(t).roll(1, 1)
        a, b = h.view(-1, 2, D).unbind(1)
        return torch.maximum(a[:, [5, 0, 3, 3, 1, 2]], b.abs().clamp(max=1)) + self.head(h).cumsum(1)


class Attention(Observed):
    lowest_opset = 14

    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.TransformerEncoderLayer(H, 2, H, batch_first=True, norm_first=True)

    def forward(self, x: Tensor, t: Tensor, observation: Tensor) -> Tensor:
        return self.head(self.layer(torch.stack([self.start(x, t), observation.flatten(1)], 1))[:, 0])


class Skips(Net):
    """Takes the time in any shape, as diffusers' models do."""

    def __init__(self) -> None:
        super().__init__()
        self.joined = nn.Linear(2 * H + D, H, bias=False)

    def forward(self, x: Tensor, t: Tensor) -> Tensor:
        time = sinusoid(t.flatten() * torch.ones(x.shape[0], dtype=t.dtype))
        h = F.silu(self.lift(x))
        return self.head(F.silu(self.joined(torch.cat([h, time.expand(x.shape[0], -1), x], 1))) + h) / 2**0.5


def export(net: Net, path: Path, dynamo: bool, opset: int, rows: int = 3, time: Tensor | None = None,
           dynamic: bool = True, external: bool = False) -> None:
    inputs = {"sample": torch.randn(rows, *net.shape),
              "timestep": torch.randint(100, (rows,)) if time is None else time, **net.conditions(rows)}
    axes = {name: {0: "batch"} if dynamic and x.shape[:1] == (rows,) else {} for name, x in inputs.items()}
    torch.onnx.export(
        net.eval(), tuple(inputs.values()), path, dynamo=dynamo, opset_version=opset, verbose=False,
        input_names=list(inputs), external_data=False, dynamic_axes=None if dynamo else axes,
        dynamic_shapes=tuple(axes.values()) if dynamo else None)
    model = onnx.load(path)
    # Stack traces and inferred shapes are most of a small file.
    del model.graph.value_info[:], model.graph.metadata_props[:]
    for node in model.graph.node:
        del node.metadata_props[:]
    Path(f"{path}.data").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=external, location=f"{path.name}.data", size_threshold=256)


def build(kind: type[Net]) -> Net:
    torch.manual_seed(0)
    net = kind()
    for parameter in net.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    return net


def export_times(out: Path) -> None:
    """One network, with each way of passing the time and the batch."""
    net = build(Skips)
    for exporter, dynamo in (("legacy", False), ("dynamo", True)):
        for name, shape, kind in (("scalar-int64", (), torch.int64), ("one-float", (1,), torch.float32),
                                  ("column-int32", (3, 1), torch.int32), ("rows-double", (3,), torch.float64)):
            export(net, out / f"Times-{exporter}-{name}.onnx", dynamo, 20, time=torch.ones(shape, dtype=kind))
        export(net, out / f"Times-{exporter}-batch-1.onnx", dynamo, 20, rows=1, dynamic=False)
    export(net, out / "Times-dynamo-external.onnx", True, 20, external=True)


NETWORKS = (Smooth, Kinked, AdaptiveNorm, Gated, RootMeanSquare, BatchNorm, GroupNorm, Film, Fourier, TimeTable,
            OneHot, Columns, Mixer, Experts, Shuffled, Attention, Skips)

if __name__ == "__main__":
    folder, chosen = Path(sys.argv[1]), sys.argv[2:]
    folder.mkdir(parents=True, exist_ok=True)
    for index, network in enumerate(NETWORKS):
        if not chosen or network.__name__ in chosen:
            for use_dynamo, version in ((False, max(13, network.lowest_opset)), (False, (17, 20)[index % 2]),
                                        (True, (23, 20, 23, 18)[index % 4])):
                if network.lowest_opset <= version and (use_dynamo or version <= 20):
                    file = f"{network.__name__}-{'dynamo' if use_dynamo else 'legacy'}-{version}.onnx"
                    export(build(network), folder / file, use_dynamo, version)
    if not chosen or "Times" in chosen:
        export_times(folder)
