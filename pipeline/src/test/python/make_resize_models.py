"""Write the model directories of ../resources/resize. Needs torch, onnx, onnxscript and safetensors."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch.nn.functional import interpolate

OUT = Path(__file__).parent.parent / "resources" / "resize"


class Resampler(torch.nn.Module):
    """Resizes a row of 14 pixels to `size`, and back."""

    def __init__(self, size: int, mode: str, antialias: bool, align_corners: bool | None = None) -> None:
        super().__init__()
        self.size, self.mode, self.antialias, self.align_corners = size, mode, antialias, align_corners

    def forward(self, sample: torch.Tensor, timestep: torch.Tensor) -> torch.Tensor:
        resized = interpolate(sample, (1, self.size), None, self.mode, self.align_corners, antialias=self.antialias)
        return interpolate(resized, (1, 14), mode=self.mode) + timestep / 1000


class AntialiasedResampler(torch.nn.Module):
    """Sums antialiased resizes in both modes: to one pixel, down and up, and back."""

    def forward(self, sample: torch.Tensor, timestep: torch.Tensor) -> torch.Tensor:
        total = timestep / 1000
        for mode in ("bilinear", "bicubic"):
            for size in (1, 5, 20):
                resized = interpolate(sample, (1, size), mode=mode, antialias=True)
                total = total + interpolate(resized, (1, 14), mode=mode, antialias=True)
        return total


if __name__ == "__main__":
    torch.manual_seed(0)
    inputs = {"sample": torch.randn(1, 1, 1, 14), "timestep": torch.tensor([900.0])}
    models = {
        "nearest": Resampler(16, "nearest", False),
        "antialias": AntialiasedResampler(),
        "align_corners": Resampler(5, "bilinear", True, align_corners=True),
    }
    for name, model in models.items():
        directory = OUT / name
        directory.mkdir(parents=True, exist_ok=True)
        program = torch.onnx.export(model.eval(), tuple(inputs.values()), input_names=list(inputs))
        # Node metadata holds stack traces with the paths of the exporting machine.
        for node in program.model.graph:
            node.metadata_props.clear()
        program.save(directory / "model.onnx")
        save_file({**inputs, "output": model(*inputs.values())}, directory / "probe.safetensors")
        (directory / "scheduler_config.json").write_text('{"_class_name": "DDIMScheduler"}\n')
