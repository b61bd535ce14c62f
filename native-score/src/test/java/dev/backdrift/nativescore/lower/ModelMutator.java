package dev.backdrift.nativescore.lower;

import com.google.protobuf.ByteString;
import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.UnknownFieldSet;
import dev.backdrift.nativescore.onnx.Wire;
import java.util.Arrays;
import java.util.List;
import java.util.Random;

/** Damages models, by their bytes or by their structure. */
final class ModelMutator {
  private static final List<String> OPERATORS = DocumentedOperators.operators();
  private static final List<String> ATTRIBUTES =
      List.of(
          "axis",
          "keepdims",
          "transA",
          "transB",
          "allowzero",
          "to",
          "start",
          "num_groups",
          "group",
          "ceil_mode",
          "blocksize",
          "is_causal");
  private static final long[] EXTREMES = {
    100,
    4096,
    1 << 16,
    1 << 20,
    1 << 24,
    1 << 28,
    Integer.MAX_VALUE,
    Integer.MIN_VALUE,
    1L << 32,
    Long.MAX_VALUE,
    Long.MIN_VALUE
  };
  private static final float[] REALS = {0, -1, 1e-40f, 3e38f, Float.NaN, Float.NEGATIVE_INFINITY};

  private final Random random;
  private final boolean extreme;

  /** Without extreme numbers, another engine can be given the result safely. */
  ModelMutator(Random random, boolean extreme) {
    this.random = random;
    this.extreme = extreme;
  }

  byte[] mutateBytes(byte[] original) {
    byte[] bytes = original.clone();
    int at = random.nextInt(bytes.length);
    int from = random.nextInt(bytes.length);
    switch (random.nextInt(8)) {
      case 0 -> bytes = Arrays.copyOf(bytes, at + 1);
      case 1 ->
          System.arraycopy(
              original, from, bytes, at, Math.min(16, bytes.length - Math.max(at, from)));
      case 2 -> Arrays.fill(bytes, at, Math.min(bytes.length, at + 5), (byte) 0xff);
      case 3, 4 -> bytes[at] = (byte) random.nextInt();
      default -> bytes[at] ^= (byte) (1 << random.nextInt(8));
    }
    return bytes;
  }

  Wire.Model mutateStructure(Wire.Model model) throws InvalidProtocolBufferException {
    Wire.Graph.Builder graph = model.getGraph().toBuilder();
    int kind = random.nextInt(10);
    if (kind < 6) {
      int index = random.nextInt(graph.getNodeCount());
      Wire.Node.Builder node = Wire.Node.parseFrom(graph.getNode(index)).toBuilder();
      mutate(node, Wire.Node.parseFrom(graph.getNode(random.nextInt(index + 1))));
      graph.setNode(index, node.build().toByteString());
    } else if (kind < 9) {
      int index = random.nextInt(graph.getInitializerCount());
      graph.setInitializer(index, changed(graph.getInitializer(index)));
    } else if (extreme) {
      int index = random.nextInt(graph.getInputCount());
      Wire.ValueInfo.Builder input = graph.getInput(index).toBuilder();
      mutate(input.getTypeBuilder().getTensorTypeBuilder());
      graph.setInput(index, input);
    }
    return model.toBuilder().setGraph(graph).build();
  }

  private void mutate(Wire.Node.Builder node, Wire.Node earlier) {
    int kind = random.nextInt(7);
    if (kind < 3 && node.getAttributeCount() > 0) {
      int index = random.nextInt(node.getAttributeCount());
      node.setAttribute(index, changed(node.getAttribute(index)));
    } else if (kind < 4 && node.getInputCount() > 0) {
      ByteString name = earlier.getOutputCount() == 0 ? ByteString.EMPTY : earlier.getOutput(0);
      node.setInput(random.nextInt(node.getInputCount()), name);
    } else if (kind == 4) {
      node.setOpType(ByteString.copyFromUtf8(OPERATORS.get(random.nextInt(OPERATORS.size()))));
    } else if (kind == 5) {
      String name = ATTRIBUTES.get(random.nextInt(ATTRIBUTES.size()));
      node.addAttribute(GraphBuilder.with(name, 0).setI(integer()));
    } else {
      List<ByteString> inputs = List.copyOf(node.getInputList()).reversed();
      node.clearInput()
          .addAllInput(
              inputs.subList(
                  0, inputs.size() - (extreme && !inputs.isEmpty() ? random.nextInt(2) : 0)));
      if (extreme && random.nextInt(4) == 0) {
        node.clearOutput();
      }
    }
  }

  private Wire.Attribute.Builder changed(Wire.Attribute original) {
    Wire.Attribute.Builder attribute = original.toBuilder();
    if (original.hasT()) {
      return attribute.setT(changed(original.getT()));
    }
    if (original.getIntsCount() > 0) {
      int index = random.nextInt(original.getIntsCount());
      return random.nextBoolean()
          ? attribute.setInts(index, integer())
          : attribute.setInts(index, original.getInts(0)).setInts(0, original.getInts(index));
    }
    if (original.hasF() && extreme) {
      return attribute.setF(REALS[random.nextInt(REALS.length)]);
    }
    return original.hasI() ? attribute.setI(integer()) : attribute;
  }

  private Wire.Tensor.Builder changed(Wire.Tensor original) {
    Wire.Tensor.Builder tensor = original.toBuilder();
    long count = original.getDimsList().stream().reduce(1L, (a, b) -> a * b);
    int kind = random.nextInt(4);
    if (original.getDataType() == GraphBuilder.INT64 && count > 0 && count < 16 && kind > 0) {
      tensor.setUnknownFields(UnknownFieldSet.getDefaultInstance());
      while (tensor.getInt64DataCount() < count) {
        tensor.addInt64Data(integer());
      }
      return tensor.setInt64Data(random.nextInt((int) count), integer());
    }
    if (!extreme || kind == 0) {
      return tensor.addDims(1);
    }
    if (kind == 1 && tensor.getFloatDataCount() > 0) {
      return tensor.setFloatData(0, REALS[random.nextInt(REALS.length)]);
    }
    return kind == 2 && tensor.getDimsCount() > 0
        ? tensor.setDims(random.nextInt(tensor.getDimsCount()), integer())
        : tensor.setDataType(random.nextInt(13));
  }

  private void mutate(Wire.TensorType.Builder type) {
    Wire.Shape.Builder shape = type.getShapeBuilder();
    Wire.Dimension.Builder size = Wire.Dimension.newBuilder().setDimValue(integer());
    switch (random.nextInt(shape.getDimCount() == 0 ? 2 : 5)) {
      case 0 -> type.setElemType(random.nextInt(13));
      case 1 -> shape.addDim(size);
      case 2 -> shape.removeDim(0);
      default -> shape.setDim(random.nextInt(shape.getDimCount()), size);
    }
  }

  private long integer() {
    return extreme && random.nextInt(3) == 0
        ? EXTREMES[random.nextInt(EXTREMES.length)]
        : random.nextInt(-2, 4);
  }
}
