"""Write ../resources/recurrent.onnx: a denoiser that only ONNX Runtime runs."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper, save

if __name__ == "__main__":
    random = np.random.default_rng(0)
    constants = [numpy_helper.from_array(random.normal(size=(1, 6, 2)).astype("f"), name) for name in "WR"]
    constants.append(numpy_helper.from_array(np.array([0]), "first"))
    nodes = [
        helper.make_node("Unsqueeze", ["sample", "first"], ["sequence"]),
        helper.make_node("GRU", ["sequence", "W", "R"], ["", "last"], hidden_size=2),
        helper.make_node("Squeeze", ["last", "first"], ["hidden"]),
        helper.make_node("Add", ["hidden", "timestep"], ["output"]),
    ]
    sample, timestep, output = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["batch", width])
        for name, width in [("sample", 2), ("timestep", 1), ("output", 2)]
    )
    graph = helper.make_graph(nodes, "recurrent", [sample, timestep], [output], constants)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    save(model, Path(__file__).parent.parent / "resources" / "recurrent.onnx")
