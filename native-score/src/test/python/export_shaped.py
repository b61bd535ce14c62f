"""Export convolutional and attention denoisers through both PyTorch exporters, for ExportsTest.

Usage: export_shaped.py OUT_DIR [--scale N] [NAME...]. Needs torch, diffusers, onnx and onnxscript.
The fixtures have scale 1. A larger scale widens and enlarges each network, for timing.
"""
import argparse
from pathlib import Path

import onnx
import torch
from diffusers import UNet1DModel, UNet2DConditionModel, UNet2DModel
from export_fixtures import H, build, export, sinusoid
from torch import nn
from torch.nn import functional as F

S = 1
BOTH = ((False, 17), (True, 20))


class Shaped(nn.Module):
    exporters = BOTH

    def __init__(self, shape, width):
        super().__init__()
        self.shape, self.time = shape, nn.Linear(H, width)

    def when(self, t, rank):
        return self.time(sinusoid(t)).reshape(t.shape[0], -1, *[1] * rank)

    def conditions(self, rows):
        return {}


class Causal(Shaped):
    """Dilated causal convolutions with gates, as in WaveNet and DiffWave."""

    def __init__(self):
        c = 8 * S
        super().__init__((3, 21 * S), c)
        self.lift, self.head = nn.Conv1d(3, c, 1), nn.Conv1d(c, 3, 1)
        self.gates = nn.ModuleList(nn.Conv1d(c, 2 * c, 3, dilation=d) for d in (1, 2, 4))
        self.mix = nn.utils.parametrizations.weight_norm(nn.Conv1d(c, c, 1))

    def forward(self, x, t):
        h = F.relu(self.lift(x))
        for gate in self.gates:
            a, b = gate(F.pad(h + self.when(t, 1), (2 * gate.dilation[0], 0))).chunk(2, 1)
            h = (h + self.mix(a.tanh() * b.sigmoid())) / 2**0.5
        return self.head(h)


class Padded(Shaped):
    def __init__(self):
        c = 5 * S
        super().__init__((2, 7 * S, 9 * S), c)
        self.layers = nn.ModuleList(
            nn.Conv2d(i, o, k, padding=p, padding_mode=mode) for i, o, k, p, mode in (
                (2, c, 3, 1, "reflect"), (c, c, (3, 5), (1, 2), "circular"), (c, c, 3, 1, "replicate"),
                (c, c, 3, 1, "circular"), (c, 2, 4, "same", "zeros")))

    def forward(self, x, t):
        for layer in self.layers[:-1]:
            x = F.silu(layer(x) + self.when(t, 2))
        return self.layers[-1](F.pad(x, (1, 0, 0, 2), value=0.5)[..., 2:, :-1].flip(-1))


class Separable(Shaped):
    """ConvNeXt's block, grouped convolutions, and squeeze and excitation."""

    def __init__(self):
        c = 12 * S
        super().__init__((3, 6 * S, 6 * S), c)
        self.lift, self.head = nn.Conv2d(3, c, 3, padding=1), nn.Conv2d(2 * c, 3, 1)
        self.depth, self.norm = nn.Conv2d(c, c, 7, padding=3, groups=c), nn.LayerNorm(c)
        self.up, self.down = nn.Linear(c, 2 * c), nn.Linear(2 * c, c)
        self.halves, self.pairs = (nn.Conv2d(c, c, 3, padding=1, groups=g) for g in (2, c // 2))
        self.twice, self.excite = nn.Conv2d(c, 2 * c, 3, padding=2, dilation=2, groups=c), nn.Conv2d(c, c, 1)

    def forward(self, x, t):
        h = self.lift(x) + self.when(t, 2)
        h = h + self.down(F.gelu(self.up(self.norm(self.depth(h).permute(0, 2, 3, 1))))).permute(0, 3, 1, 2)
        h = self.pairs(F.hardswish(self.halves(h)))
        h = h * self.excite(F.adaptive_avg_pool2d(h, 1) + h.amax((2, 3), keepdim=True)).sigmoid()
        return self.head(F.leaky_relu(self.twice(h)))


class Resampled(Shaped):
    def __init__(self):
        c = 8 * S
        super().__init__((1, 12 * S, 8 * S), c)
        self.lift, self.head = nn.Conv2d(4, c, 3, padding=1), nn.Conv2d(c, 4, 3, padding=1)
        self.up = nn.ConvTranspose2d(c, c, 3, 2, 1, output_padding=1)
        self.split = nn.ConvTranspose2d(c, c, 2, 2, groups=2)
        self.instance, self.batch = nn.InstanceNorm2d(c, affine=True), nn.BatchNorm2d(c)

    def forward(self, x, t):
        h = self.instance(self.lift(F.pixel_unshuffle(x, 2))) + self.when(t, 2)
        size = (6 * S, 4 * S)
        parts = [
            self.up(F.max_pool2d(h, 3, 2, 1)), self.split(F.avg_pool2d(h, 2)),
            F.avg_pool2d(h, 3, 1, 1, count_include_pad=False),
            F.interpolate(F.avg_pool2d(h, 2), scale_factor=2.0),
            F.interpolate(F.max_pool2d(h, 3, 2, ceil_mode=True), size, mode="nearest"),
            F.interpolate(F.avg_pool2d(h, 2), scale_factor=2.0, mode="bilinear"),
            F.interpolate(h[..., 1:, 1:], size, mode="bilinear", align_corners=True),
            F.interpolate(F.avg_pool2d(h, 2), size, mode="bicubic")]
        return F.pixel_shuffle(self.head(F.relu(self.batch(sum(parts)))), 2)


class LinearAttention(Shaped):
    """Standardised weights, norms over channels, and attention with the channels first."""

    def __init__(self):
        c = 8 * S
        super().__init__((2, 5 * S, 5 * S), 2 * c)
        self.lift, self.head = nn.Conv2d(2, c, 3, padding=1), nn.Conv2d(c, 2, 1)
        self.linear, self.full = nn.Conv2d(c, 3 * c, 1, bias=False), nn.Conv1d(c, 3 * c, 1)
        self.norm, self.gain = nn.GroupNorm(2, c), nn.Parameter(torch.ones(1, c, 1, 1))

    def forward(self, x, t):
        w = self.lift.weight
        w = (w - w.mean((1, 2, 3), keepdim=True)) * (w.var((1, 2, 3), keepdim=True, unbiased=False) + 1e-5).rsqrt()
        scale, shift = self.when(t, 2).chunk(2, 1)
        h = F.silu(self.norm(F.conv2d(x, w, self.lift.bias, padding=1)) * (scale + 1) + shift)
        b, c, y, z = h.shape
        q, k, v = (p.reshape(b, 2, c // 2, -1) for p in self.linear(F.normalize(h, dim=1) * self.gain).chunk(3, 1))
        context = torch.einsum("bhdn,bhen->bhde", k.softmax(-1), v)
        h = h + torch.einsum("bhde,bhdn->bhen", context, q.softmax(-2)).reshape(b, c, y, z)
        h = (h - h.mean(1, keepdim=True)) * (h.var(1, keepdim=True, unbiased=False) + 1e-5).rsqrt()
        q, k, v = self.full(h.flatten(2)).reshape(b * 2, 3 * c // 2, -1).split(c // 2, 1)
        weights = torch.einsum("bct,bcs->bts", q * 0.5, k * 0.5).softmax(-1)
        h = h + torch.einsum("bts,bcs->bct", weights, v).reshape(b, c, y, z)
        q, k, v = self.full(h.flatten(2)).chunk(3, 1)
        weights = (torch.bmm(q.transpose(1, 2), k) * 0.3).softmax(2)
        return self.head(h + torch.bmm(v, weights.transpose(1, 2)).reshape(b, c, y, z))


class Rotary(Shaped):
    """Rotary positions in both forms, shared key heads, norms of each head, and three masks."""

    def __init__(self):
        self.tokens, c = 9 * S * S, 16 * S
        super().__init__((self.tokens, 3), c)
        self.lift, self.head, self.mix = nn.Linear(3, c), nn.Linear(c, 3), nn.Linear(c, c)
        self.q, self.kv, self.see = nn.Linear(c, c), nn.Linear(c, c), nn.Linear(4, c // 2)
        self.bias = nn.Parameter(torch.zeros(4, self.tokens, self.tokens))
        self.register_buffer("angles", torch.arange(self.tokens)[:, None] * 0.7 ** torch.arange(c // 8))

    def conditions(self, rows):
        return {"context": torch.randn(rows, 5, 4), "present": torch.rand(rows, 5) < 0.7}

    def halves(self, x):
        a, b = x[..., :x.shape[-1] // 2], x[..., x.shape[-1] // 2:]
        return x * self.angles.cos().repeat(1, 2) + torch.cat([-b, a], -1) * self.angles.sin().repeat(1, 2)

    def pairs(self, x):
        a, b, cos, sin = x[..., ::2], x[..., 1::2], self.angles.cos(), self.angles.sin()
        return torch.stack([a * cos - b * sin, a * sin + b * cos], -1).flatten(-2)

    def forward(self, x, t, context, present):
        h = self.lift(x) + self.when(t, 0)[:, None]
        b, n, c = h.shape

        def heads(y):
            return y.unflatten(2, (y.shape[2] * 4 // c, c // 4)).transpose(1, 2)

        def merged(y):
            return self.mix(y.transpose(1, 2).reshape(b, n, c))

        q, (k, v) = heads(self.q(h)), heads(self.kv(h)).chunk(2, 1)
        q = q * (q.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt()
        if self.exporters is BOTH:
            k, v = (y[:, :, None].expand(b, 2, 2, n, -1).flatten(1, 2) for y in (k, v))
        h = h + merged(F.scaled_dot_product_attention(
            self.halves(q), self.halves(k), v, is_causal=True, enable_gqa=self.exporters is not BOTH))
        q, (k, v) = heads(self.q(h)), heads(self.kv(h)).repeat_interleave(2, 1).chunk(2, 1)
        scores = self.pairs(q) @ self.pairs(k).transpose(2, 3) / 2 + self.bias
        h = h + merged(scores.masked_fill(torch.ones(n, n).triu(2) > 0, -1e9).softmax(-1) @ v)
        k, v = heads(self.see(context)).chunk(2, 1)
        mask = torch.cat([torch.ones_like(present[:, :1]), present[:, 1:]], 1)[:, None, None].expand(b, 1, n, 5)
        return self.head(h + merged(F.scaled_dot_product_attention(
            heads(self.q(h)), k.expand(b, 4, 5, -1), v.expand(b, 4, 5, -1), mask)))


class FusedRotary(Rotary):
    exporters = ((True, 23),)


class Windows(Shaped):
    """Attention within shifted windows, and then PyTorch's own layer with a padding mask."""

    def __init__(self):
        c, self.side = 8 * S, 6 * S
        super().__init__((3, 2 * self.side, 2 * self.side), c)
        self.lift, self.head = nn.Conv2d(3, c, 2, 2), nn.Linear(c, 12)
        self.local, self.cross = nn.MultiheadAttention(c, 2, batch_first=True), nn.MultiheadAttention(
            c, 2, kdim=4, vdim=4, batch_first=True)
        self.across = nn.Linear(self.side**2, self.side**2)

    def conditions(self, rows):
        return {"context": torch.randn(rows, 3, 4)}

    def forward(self, x, t, context):
        h = (self.lift(x) + self.when(t, 2)).permute(0, 2, 3, 1)
        b, n, c = h.shape[0], self.side, h.shape[3]
        tiles = h.roll((-1, -1), (1, 2)).reshape(b, n // 3, 3, n // 3, 3, c).transpose(2, 3).reshape(-1, 9, c)
        tiles = self.local(tiles, tiles, tiles)[0].reshape(b, n // 3, n // 3, 3, 3, c).transpose(2, 3)
        h = (h + tiles.reshape(b, n, n, c).roll((1, 1), (1, 2))).flatten(1, 2)
        absent = torch.cat([torch.zeros_like(context[:, :1, 0]), context[:, 1:, 0]], 1) > 0.5
        h = h + self.cross(h, context, context, key_padding_mask=absent, need_weights=False)[0]
        h = self.head(h + self.across(h.transpose(1, 2)).transpose(1, 2)).reshape(b, n, n, 2, 2, 3)
        return torch.einsum("nhwpqc->nchpwq", h).reshape(b, 3, 2 * n, 2 * n)


class Seeing(Shaped):
    """A policy that encodes two camera frames, with a spatial softmax, in the same graph."""

    def __init__(self):
        c = 8 * S
        super().__init__((8, 2), c)
        self.encoder = nn.Sequential(
            nn.Conv2d(3, c, 7, 2, 3, bias=False), nn.GroupNorm(2, c), nn.ReLU(), nn.MaxPool2d(3, 2, 1),
            nn.Conv2d(c, c, 3, padding=1), nn.BatchNorm2d(c), nn.ReLU())
        self.register_buffer("places", torch.randn(9 * S * S, 2))
        self.flat, self.film = nn.Linear(2 * c * 9 * S * S, c), nn.Linear(6 * c, 2 * c)
        self.lift, self.head = nn.Conv1d(2 + c, c, 3, padding=1), nn.Conv1d(c, 2, 5, padding=2)

    def conditions(self, rows):
        return {"frames": torch.rand(rows, 2, 3, 12 * S, 12 * S)}

    def forward(self, x, t, frames):
        maps = self.encoder(frames.flatten(0, 1))
        points = (maps.flatten(2).softmax(-1) @ self.places).reshape(x.shape[0], -1)
        seen = self.flat(maps.reshape(x.shape[0], -1))
        scale, shift = self.film(F.mish(torch.cat([self.when(t, 0), seen, points], 1)))[..., None].chunk(2, 1)
        h = self.lift(torch.cat([x.transpose(1, 2), seen[..., None].expand(-1, -1, 8)], 1))
        return self.head(F.mish(h) * scale + shift).transpose(1, 2)


class Diffusers(nn.Module):
    exporters = BOTH

    def conditions(self, rows):
        return {}

    def forward(self, x, t):
        return self.net(x, t).sample


class Audio1D(Diffusers):
    exporters = ((True, 20),)  # The legacy exporter cannot write this network.

    def __init__(self):
        super().__init__()
        self.shape = (2, 32 * S * S)
        self.net = UNet1DModel(
            block_out_channels=(8 * S, 32 * S), extra_in_channels=16 * S,
            down_block_types=("DownBlock1DNoSkip", "DownBlock1D"), up_block_types=("UpBlock1D", "UpBlock1DNoSkip"))


class Planner1D(Diffusers):
    def __init__(self):
        super().__init__()
        self.shape = (5, 16 * S)
        self.net = UNet1DModel(
            in_channels=5, out_channels=5, block_out_channels=(8 * S, 16 * S), time_embedding_type="positional",
            use_timestep_embedding=True, flip_sin_to_cos=False, freq_shift=1, act_fn="mish",
            down_block_types=("DownResnetBlock1D",) * 2, up_block_types=("UpResnetBlock1D",),
            mid_block_type="MidResTemporalBlock1D", out_block_type="OutConv1DBlock")


class Image2D(Diffusers):
    def __init__(self):
        super().__init__()
        self.shape = (3, 8 * S, 8 * S)
        self.net = UNet2DModel(
            block_out_channels=(4 * S, 8 * S), layers_per_block=1, norm_num_groups=2, attention_head_dim=4 * S,
            down_block_types=("DownBlock2D", "AttnDownBlock2D"), up_block_types=("AttnUpBlock2D", "UpBlock2D"),
            resnet_time_scale_shift="scale_shift", downsample_type="resnet", upsample_type="resnet")


class Prompted2D(Diffusers):
    def __init__(self):
        super().__init__()
        self.shape = (4, 6 * S, 6 * S)
        self.net = UNet2DConditionModel(
            block_out_channels=(4 * S, 8 * S), layers_per_block=1, norm_num_groups=2, attention_head_dim=2,
            down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"), cross_attention_dim=6 * S,
            up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"))

    def conditions(self, rows):
        return {"prompt": torch.randn(rows, 7 * S, 6 * S)}

    def forward(self, x, t, prompt):
        return self.net(x, t, prompt).sample


def shorten_names(path):
    """Names are most of a small file."""
    model = onnx.load(path)
    names = {"": "", **{value.name: value.name for value in (*model.graph.input, *model.graph.output)}}
    if any(attribute.HasField("g") for node in model.graph.node for attribute in node.attribute):
        return
    for tensor in model.graph.initializer:
        tensor.name = names.setdefault(tensor.name, f"w{len(names)}")
        del tensor.metadata_props[:]
    for node in model.graph.node:
        node.name = ""
        for listed in (node.input, node.output):
            listed[:] = [names.setdefault(name, f"v{len(names)}") for name in listed]
    onnx.save(model, path)


NETWORKS = (Causal, Padded, Separable, Resampled, LinearAttention, Rotary, FusedRotary, Windows, Seeing, Audio1D,
            Planner1D, Image2D, Prompted2D)

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--scale", type=int, default=1)
    arguments = parser.parse_intermixed_args()
    S = arguments.scale
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for network in NETWORKS:
        if not arguments.names or network.__name__ in arguments.names:
            for dynamo, version in network.exporters:
                file = arguments.folder / f"{network.__name__}-{'dynamo' if dynamo else 'legacy'}-{version}.onnx"
                export(build(network) if S == 1 else network(), file, dynamo, version)
                shorten_names(file)
