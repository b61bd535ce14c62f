"""Write ../resources/open-sizes.onnx: a convolution whose channels, height and width are open."""

from pathlib import Path

import torch
from torch import Tensor, nn


class Blur(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(3, 3, 3, padding=1)

    def forward(self, sample: Tensor, timestep: Tensor) -> Tensor:
        return self.convolution(sample) + timestep.view(-1, 1, 1, 1) / 1000


if __name__ == "__main__":
    torch.manual_seed(0)
    IMAGE = {0: "batch", 1: "channels", 2: "height", 3: "width"}
    torch.onnx.export(
        Blur(),
        (torch.zeros(2, 3, 8, 8), torch.zeros(2, dtype=torch.long)),
        Path(__file__).parent.parent / "resources" / "open-sizes.onnx",
        dynamo=False,
        input_names=["sample", "timestep"],
        output_names=["output"],
        dynamic_axes={"sample": IMAGE, "timestep": {0: "batch"}, "output": IMAGE},
    )
