"""Peers as bare calls of a network, with no sampler around them, on one thread.

A variant is a peer with its settings, in words: "pytorch bfloat16 compiled".
"""

import copy
import logging
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import networks
import numpy as np
import onnx
import onnxruntime
import torch
import torch._inductor.config
from onnxruntime.quantization import QuantType, quant_pre_process, quantize_dynamic
from safetensors.numpy import load_file
from torch import nn

Arrays = dict[str, np.ndarray]
Run = Callable[[], np.ndarray]
TYPES = {"tensor(float)": np.float32, "tensor(int64)": np.int64, "tensor(int32)": np.int32}

# As an option of one compilation this comes too late: the weights have been traced as inputs.
torch._inductor.config.freezing = True


@dataclass
class Call:
    """Runs on its inputs as they are at the time."""

    inputs: Arrays
    run: Run


@cache
def session_of(file: Path, reuses_buffers: bool = True) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_reuse = reuses_buffers
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(file, options)


@cache
def int8_session_of(file: Path, convolutions: bool) -> onnxruntime.InferenceSession:
    operators = ["MatMul", "Gemm", *(["Conv"] if convolutions else [])]
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        folded, quantized = Path(folder, "folded.onnx"), Path(folder, "int8.onnx")
        quant_pre_process(file, folded, skip_symbolic_shape=True)
        # The quantizer transposes weights, and then trips over their recorded shapes.
        model = onnx.load(folded)
        model.graph.ClearField("value_info")
        quantize_dynamic(model, quantized, operators, weight_type=QuantType.QInt8)
        return session_of(quantized)


def input_types(session: onnxruntime.InferenceSession) -> dict[str, type]:
    return {port.name: TYPES[port.type] for port in session.get_inputs()}


def bind(session: onnxruntime.InferenceSession, inputs: Arrays, output: np.ndarray) -> Run:
    views = {name: onnxruntime.OrtValue.ortvalue_from_numpy(one) for name, one in inputs.items()}
    binding = session.io_binding()
    for name, view in views.items():
        binding.bind_ortvalue_input(name, view)
    binding.bind_ortvalue_output(session.get_outputs()[0].name, onnxruntime.OrtValue.ortvalue_from_numpy(output))

    # The binding holds bare pointers, so the function must keep the inputs alive.
    def run(_: Arrays = inputs) -> np.ndarray:
        session.run_with_iobinding(binding)
        return output

    return run


source_of = cache(networks.source_of)


@cache
def module_of(folder: Path, bfloat16: bool, channels_last: bool) -> nn.Module:
    module = copy.deepcopy(source_of(folder))
    assert module is not None
    module.requires_grad_(False)
    for weights in module.parameters():
        # Autocast would otherwise round them again at every call.
        if bfloat16 and weights.ndim > 1:
            weights.data = weights.data.bfloat16()
    return module.to(memory_format=torch.channels_last) if channels_last else module


def pytorch_run(folder: Path, words: list[str], inputs: Arrays) -> Run:
    module = module_of(folder, "bfloat16" in words, "channels-last" in words)
    network = torch.compile(module, dynamic=False) if "compiled" in words else module
    tensors = {name: torch.from_numpy(one) for name, one in inputs.items()}

    def run() -> np.ndarray:
        with torch.no_grad(), torch.autocast("cpu", enabled="bfloat16" in words):
            result: np.ndarray = network(**tensors).float().numpy()
        return result

    return run


def call_with(folder: Path, variant: str, rows: int, time_rows: int) -> Call:
    """Every row is the probe's first; no peer's speed depends on the values."""
    words, file = variant.split(), folder / "model.onnx"
    probe = load_file(folder / "probe.safetensors")
    output = probe.pop("output")[:1].repeat(rows, 0)
    inputs = {name: one[:1].repeat(time_rows if name == "timestep" else rows, 0) for name, one in probe.items()}
    if "pytorch" in words:
        return Call(inputs, pytorch_run(folder, words, inputs))
    session = int8_session_of(file, "convolutions" in words) if "int8" in words else session_of(file)
    inputs = {name: inputs[name].astype(kind) for name, kind in input_types(session).items()}
    return Call(inputs, bind(session, inputs, output))


@cache
def shares_time(folder: Path, library: str) -> bool:
    try:
        call_with(folder, library, 3, time_rows=1).run()
    except RuntimeError:
        return False
    return True


@cache
def call_of(folder: Path, variant: str, rows: int) -> Call:
    """Passes one time for the whole batch if the network lets it, so that less is computed."""
    return call_with(folder, variant, rows, 1 if shares_time(folder, variant.split()[0]) else rows)


def call_error(folder: str, variant: str, rows: int) -> float:
    """Returns the largest difference from the probe's outputs, as a share of the largest of them."""
    call, probe = call_of(Path(folder), variant, rows), load_file(Path(folder, "probe.safetensors"))
    gaps = []
    for row, expected in enumerate(probe["output"]):
        for name, values in call.inputs.items():
            values[:] = probe[name][row]
        gaps.append(np.abs(call.run() - expected).max())
    return float(np.max(gaps) / np.abs(probe["output"]).max())


def variants(folder: str) -> dict[str, list[str]]:
    """Returns the settings worth trying, for each peer that can run this model."""
    found = {"onnxruntime": ["onnxruntime"], "int8": ["onnxruntime int8"]}
    graph = onnx.load(Path(folder, "model.onnx"), load_external_data=False).graph
    if any(node.op_type == "Conv" for node in graph.node):
        found["int8"].append("onnxruntime int8 convolutions")
    module = source_of(Path(folder))
    if module is not None:
        layouts = ["", " channels-last"] if any(isinstance(one, nn.Conv2d) for one in module.modules()) else [""]
        found["eager"] = ["pytorch" + layout for layout in layouts]
        found["compiled"] = ["pytorch compiled" + layouts[-1]]
        found["bfloat16"] = [variant + " bfloat16" for variant in found["eager"] + found["compiled"]]
    return found


def forget() -> None:
    for cached in (session_of, int8_session_of, source_of, module_of, call_of):
        cached.cache_clear()
    torch.compiler.reset()
