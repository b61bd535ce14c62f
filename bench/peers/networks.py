"""PyTorch networks for the comparison: the examples with their trained weights, and random ones."""

import json
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import full_size
import onnx
import torch
import train
from diffusers import DDPMScheduler
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

WIDTHS = "widths.json"


@dataclass
class Network:
    module: nn.Module
    broadcasts_time: bool


class Perceptron(nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        torch.manual_seed(0)
        self.body = train.chain([widths[0] + 16, *widths[1:], widths[0]], nn.SiLU)

    def forward(self, sample: Tensor, timestep: Tensor) -> Any:
        return self.body(torch.cat([sample, train.sinusoid(timestep, 16)], 1))


def has_architecture(folder: str) -> bool:
    return Path(folder).name in train.RECIPES


def probe_inputs(folder: Path) -> dict[str, Tensor]:
    probe = load_file(folder / "probe.safetensors")
    first = {name: probe.pop(name) for name in ("sample", "timestep")}
    return first | {name: value for name, value in probe.items() if name != "output"}


def stored_weights(file: Path) -> dict[str, Tensor]:
    graph = onnx.load(file).graph
    weights = {one.name: torch.tensor(onnx.numpy_helper.to_array(one)) for one in graph.initializer}
    # The exporter renames weights that it reshapes, but names their nodes after the modules.
    for node in graph.node:
        if node.op_type in ("Mul", "Add", "MatMul") and node.input[1] in weights:
            name = ".".join([*node.name.split("/")[1:-1], "bias" if node.op_type == "Add" else "weight"])
            value = weights[node.input[1]]
            weights.setdefault(name, value.T if node.op_type == "MatMul" else value.flatten())
    return weights


@cache
def trained(folder: Path) -> Network:
    module = train.RECIPES[folder.name][0]().eval()
    weights = stored_weights(folder / "model.onnx")
    module.load_state_dict({name: weights[name] for name in module.state_dict()})
    inputs = probe_inputs(folder)
    try:
        module(**{**inputs, "timestep": inputs["timestep"][:1]})
    except RuntimeError:
        return Network(module, broadcasts_time=False)
    return Network(module, broadcasts_time=True)


def source_of(folder: Path) -> nn.Module | None:
    """Returns the network of a model folder, with its weights, where we have its source."""
    if folder.name in full_size.NETWORKS:
        return full_size.build(folder.name, 1)[0]
    if (folder / WIDTHS).exists():
        return Perceptron(json.loads((folder / WIDTHS).read_text())).eval()
    return trained(folder).module if has_architecture(str(folder)) else None


def write_script(folder: str, file: str) -> None:
    """Saves a network as TorchScript, so that first_command.py need not import the training code."""
    inputs = tuple(probe_inputs(Path(folder)).values())
    torch.jit.trace(trained(Path(folder)).module, inputs).save(file)


def write_random(folder: str, widths: list[int]) -> None:
    """Writes the model folder of an untrained network: the state's width, then the hidden ones."""
    network = Perceptron(widths).eval()
    inputs = {"sample": torch.randn(3, widths[0]), "timestep": torch.tensor([0, 500, 999])}
    DDPMScheduler().save_config(folder)
    Path(folder, WIDTHS).write_text(json.dumps(widths))
    save_file({**inputs, "output": network(**inputs).detach()}, Path(folder, "probe.safetensors"))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            Path(folder, "model.onnx"),
            dynamo=False,
            input_names=["sample", "timestep"],
            output_names=["output"],
            dynamic_axes={name: {0: "batch"} for name in ("sample", "timestep", "output")},
        )
