"""Write ../resources/int16: models that predict the clean sample, for the int16 trial. Needs onnx."""

from pathlib import Path

import onnx
from onnx import parser

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "resources" / "int16"


def create_weights(name: str, row_count: int, scale: float) -> str:
    """Return nodes that compute a pseudo-random matrix of 128 columns, to keep the file small."""
    return f"""{name}_end = Constant <value = float {{{row_count * 128}}}> ()
        {name}_index = Range(zero, {name}_end, one)
        {name}_phase = Mul({name}_index, {name}_index)
        {name}_sine = Sin({name}_phase)
        {name}_scale = Constant <value = float {{{scale}}}> ()
        {name}_flat = Mul({name}_sine, {name}_scale)
        {name}_shape = Constant <value = int64[2] {{{row_count}, 128}}> ()
        {name} = Reshape({name}_flat, {name}_shape)"""


def create_model(width: int, condition: str, body: str) -> onnx.ModelProto:
    return parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17]>
        denoiser (float[B, {width}] sample, int64[B] timestep, {condition}) => (float[B, {width}] clean) {{
          zero = Constant <value = float {{0}}> ()
          one = Constant <value = float {{1}}> ()
          {body}
        }}""")


def create_masked(mask_type: str) -> onnx.ModelProto:
    """Attend over two tokens; the output is NaN where both are masked."""
    return create_model(
        128,
        f"{mask_type}[B, 2] key_padding_mask",
        f"""{create_weights("weights", 128, 0.1)}
        masked = Cast <to = 9> (key_padding_mask)
        infinity = Log(zero)
        logits = Where(masked, infinity, zero)
        attention = Softmax(logits)
        gain = ReduceMax <axes = [1]> (attention)
        hidden = MatMul(sample, weights)
        clean = Mul(hidden, gain)""",
    )


def create_offset() -> onnx.ModelProto:
    """The condition sets one column, over a wide range. The others need a layer in float32."""
    return create_model(
        129,
        "float[B, 1] level",
        f"""{create_weights("half", 64, 0.2)}
        negated = Neg(half)
        weights = Concat <axis = 0> (half, negated)
        sizes = Constant <value = int64[2] {{1, 128}}> ()
        ignored, rest = Split <axis = 1> (sample, sizes)
        activated = Tanh(rest)
        offset = Constant <value = float {{500}}> ()
        shifted = Add(activated, offset)
        rectified = Abs(shifted)
        others = MatMul(rectified, weights)
        gain = Constant <value = float {{100000}}> ()
        first = Mul(level, gain)
        clean = Concat <axis = 1> (first, others)""",
    )


if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for file, model in {
        "mask-bool": create_masked("bool"),
        "mask-int64": create_masked("int64"),
        "offset": create_offset(),
    }.items():
        onnx.save(model, OUTPUT_DIRECTORY / f"{file}.onnx")
