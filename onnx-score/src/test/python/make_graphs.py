"""Write the tiny graphs of ../resources/graphs. Needs onnx.

Unless its name says otherwise, each computes 2 sample + timestep + label on rows of width 2.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

OUT = Path(__file__).parent.parent / "resources" / "graphs"
TABLE = "table = Constant <value = float[5] {0, 1, 2, 3, 4}> ()"
LOOK_UP = f"{TABLE} value = Gather(table, label)"
CAST = "value = Cast <to = 1> (label)"


def graph(
    *,
    sample: str = "float[B, 2]",
    time: str = "int64[B]",
    label: str = "int64[B]",
    value: str = LOOK_UP,
    times: str = "Reshape(t, column)",
    outputs: str = "float[B, 2] noise",
    last: str = "noise = Identity(sum)",
) -> onnx.ModelProto:
    return parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        denoiser ({sample} sample, {time} timestep, {label} label) => ({outputs}) {{
          column = Constant <value = int64[2] {{-1, 1}}> ()
          {value}
          values = Reshape(value, column)
          t = Cast <to = 1> (timestep)
          times = {times}
          x = Cast <to = 1> (sample)
          twice = Add(x, x)
          timed = Add(twice, times)
          sum = Add(timed, values)
          {last}
        }}""")


def fixed(batch: int) -> onnx.ModelProto:
    whole = f"int64[{batch}]"
    rows = f"float[{batch}, 2]"
    return graph(sample=rows, time=whole, label=whole, outputs=f"{rows} noise")


def retyped(name: str, code: int) -> onnx.ModelProto:
    rows = f"{name}[B, 2]"
    return graph(sample=rows, outputs=f"{rows} noise", last=f"noise = Cast <to = {code}> (sum)")


def repeated(times: int) -> onnx.ModelProto:
    copies = ", ".join(["sum"] * times)
    return graph(outputs="float[B, W] noise", last=f"noise = Concat <axis = 1> ({copies})")


def unbatched(batch: str, tokens: str, id_count: str) -> onnx.ModelProto:
    """sample + timestep + ids, where ids has a row for each token and no batch axis."""
    return parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        denoiser (float[{batch}, {tokens}, 2] sample, float timestep, float[{id_count}, 2] ids)
            => (float[{batch}, {tokens}, 2] noise) {{
          timed = Add(sample, timestep)
          noise = Add(timed, ids)
        }}""")


TIME_SHAPES = {"scalar": "", "one": "[1]", "rows": "[B]", "column": "[B, 1]"}
GRAPHS = {
    **{
        f"time-{kind}-{name}": graph(time=kind + shape)
        for kind in ("int64", "int32", "float")
        for name, shape in TIME_SHAPES.items()
    },
    **{
        f"number-{kind}": graph(label=f"{kind}[B]", value=CAST)
        for kind in ("int64", "int16", "int8", "uint8", "bool", "double", "float16")
    },
    "batch-1": fixed(1),
    "batch-4": fixed(4),
    "batch-baked": graph(
        last="row = Constant <value = int64[2] {1, 2}> () noise = Reshape(sum, row)",
        outputs="float[N, W] noise",
    ),
    "batch-baked-8": graph(
        last="rows = Constant <value = int64[2] {8, 2}> () noise = Reshape(sum, rows)",
        outputs="float[N, W] noise",
    ),
    "batch-declared-1": graph(outputs="float[1, 2] noise"),
    "batch-size-used": graph(
        last="""size = Shape <end = 1> (sum) count = Cast <to = 1> (size)
            noise = Div(sum, count)"""
    ),
    "time-tokens": graph(time="float[B, 2]", times="Identity(t)"),
    "period": graph(value="rest = Mod(timestep, label) value = Cast <to = 1> (rest)"),
    "quantized": graph(
        last="""codes, scale, zero = DynamicQuantizeLinear(sum)
            noise = DequantizeLinear(codes, scale, zero)"""
    ),
    "rows-mixed": graph(last="mean = ReduceMean <axes = [0]> (sum) noise = Sub(sum, mean)"),
    "random": graph(last="drawn = RandomNormalLike(sum) noise = Add(sum, drawn)"),
    "no-time": parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        loop (float[B, 2] sample) => (float[B, 2] result) { result = Neg(sample) }"""),
    "sample-double": retyped("double", 11),
    "sample-float16": retyped("float16", 10),
    "label-int32": graph(label="int32[B, 1]"),
    "label-scalar": graph(label="int64"),
    "label-one-hot": graph(
        value=f"""{TABLE} depth = Constant <value = int64 {{5}}> ()
            marks = Constant <value = float[2] {{0, 1}}> ()
            one = Constant <value = float {{1}}> () weights = Add(table, one)
            code = OneHot(label, depth, marks) layer = MatMul(code, weights)
            value = Sub(layer, one)"""
    ),
    "label-shifted": graph(
        value=f"""{TABLE} one = Constant <value = int64 {{1}}> ()
            index = Add(label, one) value = Gather(table, index)"""
    ),
    "label-clamped": graph(
        value=f"""{TABLE} top = Constant <value = int64 {{4}}> ()
            index = Min(label, top) value = Gather(table, index)"""
    ),
    "label-elements": graph(value=f"{TABLE} value = GatherElements(table, label)"),
    "never-runs": graph(
        last="row = Constant <value = int64[2] {-1, 7}> () noise = Reshape(sum, row)",
        outputs="float[N, W] noise",
    ),
    "label-unbatched": graph(label="int64[3]"),
    "ids-open-batch": unbatched("B", "3", "3"),
    "ids-batch-1": unbatched("1", "3", "3"),
    "ids-batch-2": unbatched("2", "3", "3"),
    "ids-batch-3": unbatched("3", "3", "3"),
    "ids-named-tokens": unbatched("B", "T", "T"),
    "ids-unnamed-tokens": unbatched("B", "3", "N"),
    "open-width": graph(sample="float[B, W]", outputs="float[B, W] noise"),
    "variance-head": repeated(2),
    "too-wide": repeated(3),
    "two-outputs": graph(outputs="float[B, 2] noise, float[B, 2] twice"),
}

if __name__ == "__main__":
    for file, model in GRAPHS.items():
        onnx.save(model, OUT / f"{file}.onnx")
    external = graph(value="value = Gather(table, label)")
    external.graph.initializer.append(numpy_helper.from_array(np.arange(5, dtype="f4"), "table"))
    (OUT / "external.data").unlink(missing_ok=True)
    onnx.save(
        external,
        OUT / "external.onnx",
        save_as_external_data=True,
        location="external.data",
        size_threshold=0,
    )
