"""Write ../resources/workarounds: graphs that ONNX Runtime alone computes wrongly. Needs onnx."""

from pathlib import Path

import onnx
from onnx import parser

OUTPUT_DIRECTORY = Path(__file__).parent.parent / "resources" / "workarounds"
LOWEST = "-3.4028234663852886e38"
GROUP_NORM = """scale = Constant <value = float[2] {1, 1}> ()
    bias = Constant <value = float[2] {0, 0}> ()
    normalized = GroupNormalization <num_groups = 1> (sample, scale, bias)"""
# The native lowering does not know this operator, so it cannot infer the label's range.
OPAQUE_LABEL = "index = BitwiseOr(label, label)"


def create_graph(row_shape: str, body: str, inputs: str = "", functions: str = "") -> onnx.ModelProto:
    return parser.parse_model(f"""
        <ir_version: 10, opset_import: ["": 23, "local": 1]>
        denoiser (float[B, {row_shape}] sample, int64[B] timestep{inputs})
            => (float[B, {row_shape}] noise) {{ {body} }}
        {functions}""")


def create_attention(mask: str) -> onnx.ModelProto:
    return create_graph(
        "1, 2, 2",
        f"""mask = Constant <value = {mask}> ()
        noise = Attention(sample, sample, sample, mask)""",
    )


def create_resize(attributes: str, sizes: str = "sizes") -> onnx.ModelProto:
    """Resize 14 values to 16, and keep the first 14."""
    return create_graph(
        "1, 14",
        f"""leading = Shape <end = 2> (sample)
        length = Constant <value = int64[1] {{16}}> ()
        sizes = Concat <axis = 0> (leading, length)
        resized = Resize <{attributes}> (sample, "", "", {sizes})
        pads = Constant <value = int64[6] {{0, 0, 0, 0, 0, -2}}> ()
        noise = Pad(resized, pads)""",
    )


GRAPHS = {
    "attention-lowest": create_attention(f"float[2, 2] {{0, {LOWEST}, {LOWEST}, {LOWEST}}}"),
    "attention-boolean": create_attention("bool[2, 2] {1, 0, 0, 0}"),
    "group-norm": create_graph("2, 2", f"{GROUP_NORM} noise = Identity(normalized)"),
    "group-norm-branch": create_graph(
        "2, 2",
        f"""sum = ReduceSum <keepdims = 0> (timestep)
        condition = Cast <to = 9> (sum)
        noise = If (condition) <
            then_branch = first () => (float[B, 2, 2] normalized) {{ {GROUP_NORM} }},
            else_branch = second () => (float[B, 2, 2] negated) {{ negated = Neg(sample) }}>""",
    ),
    "group-norm-function": create_graph(
        "2, 2",
        "noise = local.Normalize(sample)",
        functions=f"""<domain: "local", opset_import: ["": 23]>
            Normalize (sample) => (normalized) {{ {GROUP_NORM} }}""",
    ),
    "nearest": create_resize('coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"'),
    "nearest-axes": create_resize(
        'coordinate_transformation_mode = "asymmetric", nearest_mode = "floor", axes = [2]', "length"
    ),
    "nearest-corners": create_resize('coordinate_transformation_mode = "align_corners", nearest_mode = "ceil"'),
    "nearest-pytorch": create_resize('coordinate_transformation_mode = "pytorch_half_pixel", nearest_mode = "floor"'),
    "crop": create_resize('coordinate_transformation_mode = "tf_crop_and_resize"'),
    "dilated-pool": create_graph(
        "1, 9",
        'noise = MaxPool <kernel_shape = [3], dilations = [2], auto_pad = "SAME_UPPER"> (sample)',
    ),
    "label-gather": create_graph(
        "3",
        f"""{OPAQUE_LABEL}
        table = Constant <value = float[3, 3] {{1, 0, 0, 0, 1, 0, 0, 0, 1}}> ()
        noise = Gather(table, index)""",
        ", int64[B] label",
    ),
    "label-one-hot": create_graph(
        "3",
        f"""{OPAQUE_LABEL}
        depth = Constant <value = int64[1] {{3}}> ()
        values = Constant <value = float[2] {{0, 1}}> ()
        noise = OneHot(index, depth, values)""",
        ", int64[B] label",
    ),
}

if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for name, model in GRAPHS.items():
        onnx.save(model, OUTPUT_DIRECTORY / f"{name}.onnx")
