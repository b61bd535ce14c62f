"""Export the layers that speech models, vocoders and text encoders use, each inside a denoiser, for ExportsTest.

Usage: export_speech.py OUTPUT_DIRECTORY [NAME...]. Needs what export_shaped.py needs.
"""
import math
import sys
from pathlib import Path

import torch
from export_fixtures import build, export
from export_shaped import Shaped, shorten_names
from torch import nn
from torch.nn import functional as F


class PooledText(Shaped):
    """CLIP's pooled output at the largest token id, and a mask that is indexed by row and token."""

    def __init__(self):
        super().__init__((6,), 6)
        self.table, self.mix = nn.Embedding(5, 6), nn.Linear(6, 6)

    def conditions(self, rows):
        return {"ids": torch.randint(5, (rows, 7))}

    def forward(self, x, t, ids):
        tokens = self.mix(self.table(ids).cumsum(1) + x[:, None])
        rows = torch.arange(ids.shape[0])
        mask = (ids > 0)[rows[:, None], torch.arange(7).flip(0)[None]]
        return tokens[rows, ids.to(torch.int).argmax(-1)] + (tokens * mask[..., None]).sum(1) + self.when(t, 0)


class Zipformer(Shaped):
    """Relative position scores by torch.gather, arctangent positions, BiasNorm, Swoosh and downsampling."""

    def __init__(self):
        super().__init__((9, 8), 8)
        self.project, self.position = nn.Linear(8, 24), nn.Linear(4, 8, bias=False)
        self.bias, self.pooling = nn.Parameter(torch.zeros(8)), nn.Parameter(torch.zeros(2))

    def forward(self, x, t):
        h = x.transpose(0, 1) + self.when(t, 0)
        length, batch, heads = h.shape[0], h.shape[1], 2
        offsets = torch.arange(1 - length, length).float()[:, None]
        angles = (offsets.sign() * (offsets.abs() / 2 + 1).log()).atan() * torch.arange(1, 3)
        positions = self.position(torch.cat([angles.cos(), angles.sin()], 1)).reshape(1, -1, heads, 4)
        q, k, p = (part.reshape(length, batch, heads, 4).permute(2, 1, 0, 3) for part in self.project(h).chunk(3, -1))
        relative = (p @ positions.permute(2, 0, 3, 1)).reshape(-1, 2 * length - 1)
        indices = torch.arange(length - 1, -1, -1).repeat(batch * heads)[:, None] + torch.arange(length)
        scores = q @ k.transpose(2, 3) + relative.gather(1, indices).reshape(heads, batch, length, length)
        h = h + (scores.softmax(-1) @ k).permute(2, 1, 0, 3).reshape(length, batch, -1)
        h = (h - 4).clamp(min=0) + (-(h - 4).abs()).exp().log1p() - 0.08 * h
        h = h * ((h - self.bias) ** 2).mean(-1, keepdim=True) ** -0.5
        pairs = torch.cat([h, h[-1:].expand(1, batch, 8)]).reshape(-1, 2, batch, 8)
        low = (pairs * self.pooling.softmax(0)[:, None, None]).sum(1)
        return (h + low[:, None].expand(-1, 2, batch, 8).reshape(-1, batch, 8)[:length]).transpose(0, 1)


class WindowedRelative(Shaped):
    """VITS's relative attention, which shifts its scores by padding and reshaping, under a mask of lengths."""

    def __init__(self):
        super().__init__((8, 7), 8)
        self.project, self.relative = nn.Conv1d(8, 24, 1), nn.Parameter(torch.randn(1, 5, 4))

    def conditions(self, rows):
        return {"padding": torch.randint(2, (rows,))}

    def forward(self, x, t, padding):
        batch, length = x.shape[0], x.shape[2]
        mask = torch.arange(length) < length - padding[:, None]
        parts = self.project(x + self.when(t, 1)).chunk(3, 1)
        q, k, v = (part.reshape(batch, 2, 4, length).transpose(2, 3) for part in parts)
        table = F.pad(self.relative, (0, 0, 4, 4))[None]
        flat = F.pad(q @ table.transpose(2, 3), (0, 1)).reshape(batch, 2, 2 * length * length)
        shifted = F.pad(flat, (0, length - 1)).reshape(batch, 2, length + 1, 2 * length - 1)[:, :, :length, length - 1:]
        weights = (q @ k.transpose(2, 3) + shifted).masked_fill(mask[:, None, None] == 0, -1e4).softmax(-1)
        flat = F.pad(weights, (0, length - 1)).reshape(batch, 2, -1)
        unshifted = F.pad(flat, (length, 0)).reshape(batch, 2, length, 2 * length)[..., 1:]
        return (weights @ v + unshifted @ table).transpose(2, 3).reshape(batch, 8, length)


class Upsampler(Shaped):
    """HiFi-GAN's transposed convolution, BigVGAN's filtered Snake, and a harmonic source."""

    exporters = ((True, 20),)

    def __init__(self):
        super().__init__((4, 6), 4)
        self.up = nn.utils.parametrizations.weight_norm(nn.ConvTranspose1d(4, 3, 8, 4, 2))
        self.last, self.alpha = nn.Conv1d(3, 1, 7, padding=3), nn.Parameter(torch.ones(1, 3, 1))
        self.low_pass = nn.Buffer(torch.hann_window(6)[None, None] / 3)

    def forward(self, x, t):
        phase = F.interpolate(x[:, :1].sigmoid(), scale_factor=4.0).cumsum(2) % 1
        h = self.up(F.leaky_relu(x + self.when(t, 1), 0.1)) + (2 * math.pi * phase).sin()
        kernel = self.low_pass.expand(3, -1, -1)
        h = F.conv_transpose1d(F.pad(h, (2, 2), mode="replicate"), kernel, stride=2, groups=3)[..., 6:-6]
        h = h + (h * self.alpha).sin() ** 2 / self.alpha
        h = F.conv1d(F.pad(h, (2, 3), mode="replicate"), kernel, stride=2, groups=3)
        return self.last(F.elu(h)).tanh().reshape(-1, 4, 6)


class InverseStft(Shaped):
    """Vocos's head: an inverse real FFT of each frame, and overlap-add by F.fold."""

    exporters = ((True, 18), (True, 20))

    def __init__(self):
        super().__init__((4, 5), 4)
        self.head, self.window = nn.Conv1d(4, 18, 1), nn.Buffer(torch.hann_window(16))

    def forward(self, x, t):
        magnitude, phase = self.head(x + self.when(t, 1)).chunk(2, 1)
        spectrum = torch.complex(magnitude.exp() * phase.cos(), magnitude.exp() * phase.sin())
        frames = torch.fft.irfft(spectrum, 16, dim=1) * self.window[:, None]
        return F.fold(frames, (1, 32), (1, 16), stride=(1, 4))[:, 0, 0, 6:-6].reshape(-1, 4, 5)


class Spectrogram(Shaped):
    """The magnitude and the phase of torch.stft."""

    exporters = ((False, 17),)

    def __init__(self):
        super().__init__((24,), 24)
        self.head, self.window = nn.Linear(70, 24), nn.Buffer(torch.hann_window(8))

    def forward(self, x, t):
        real, imaginary = torch.stft(x + self.when(t, 0), 8, 4, window=self.window, return_complex=False).unbind(-1)
        features = [(real**2 + imaginary**2 + 1e-3).sqrt(), torch.atan2(imaginary, real.abs() + 0.1)]
        return self.head(torch.cat(features, 1).flatten(1))


class SliceAssignment(Shaped):
    """Assignment to slices under an open batch, as in LeRobot's rotary embedding."""

    def __init__(self):
        super().__init__((3, 4), 4)

    def forward(self, x, t):
        rotated = torch.zeros_like(x)
        rotated[..., :2] = x[..., 2:].sin()
        rotated[:, 1:, 1::2] = x[:, :2, :2].cos()
        return rotated + self.when(t, 0)[:, None]


NETWORKS = (SliceAssignment, PooledText, Zipformer, WindowedRelative, Upsampler, InverseStft, Spectrogram)

if __name__ == "__main__":
    for network in NETWORKS:
        if network.__name__ in sys.argv[2:] or not sys.argv[2:]:
            for dynamo, version in network.exporters:
                file = Path(sys.argv[1]) / f"{network.__name__}-{'dynamo' if dynamo else 'legacy'}-{version}.onnx"
                export(build(network), file, dynamo, version)
                shorten_names(file)
