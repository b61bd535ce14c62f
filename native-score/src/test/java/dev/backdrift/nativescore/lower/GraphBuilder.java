package dev.backdrift.nativescore.lower;

import static com.google.protobuf.ByteString.copyFromUtf8;

import com.google.protobuf.UnknownFieldSet;
import dev.backdrift.nativescore.onnx.Wire;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;

/** Writes ONNX models. Tensors are known by name. */
final class GraphBuilder {
  static final int FLOAT = 1;
  static final int INT64 = 7;
  static final int BOOL = 9;
  static final int DOUBLE = 11;
  static final long OPEN = -1;

  final Wire.Model.Builder model = Wire.Model.newBuilder();
  final Wire.Graph.Builder graph = Wire.Graph.newBuilder();
  private int names;

  GraphBuilder(int opset) {
    model.addOpsetImport(Wire.OperatorSet.newBuilder().setVersion(opset));
  }

  /** Starts a denoiser on rows of this width, with an integer time. */
  static GraphBuilder denoiser(int width) {
    return new GraphBuilder(20).input("sample", FLOAT, OPEN, width).input("timestep", INT64, OPEN);
  }

  GraphBuilder input(String name, int type, long... dims) {
    Wire.Shape.Builder shape = Wire.Shape.newBuilder();
    for (long size : dims) {
      Wire.Dimension.Builder dim = Wire.Dimension.newBuilder();
      shape.addDim(size == OPEN ? dim : dim.setDimValue(size));
    }
    graph.addInput(info(name, Wire.TensorType.newBuilder().setElemType(type).setShape(shape)));
    return this;
  }

  String floats(float[] values, long... dims) {
    Wire.Tensor.Builder tensor = tensor(FLOAT, dims);
    for (float value : values) {
      tensor.addFloatData(value);
    }
    return store(tensor);
  }

  String doubles(double[] values, long... dims) {
    return store(tensor(DOUBLE, dims).addAllDoubleData(Arrays.stream(values).boxed().toList()));
  }

  String cast(String value, int type) {
    return op("Cast", value, with("to", type));
  }

  String bools(boolean[] values, long... dims) {
    Wire.Tensor.Builder tensor = tensor(BOOL, dims);
    for (boolean value : values) {
      tensor.addInt32Data(value ? 1 : 0);
    }
    return store(tensor);
  }

  String number(double value) {
    return floats(new float[] {(float) value});
  }

  String integer(long value) {
    return store(tensor(INT64).addInt64Data(value));
  }

  String integers(long... values) {
    return store(tensor(INT64, values.length).addAllInt64Data(boxed(values)));
  }

  static Wire.Tensor.Builder tensor(int type, long... dims) {
    return Wire.Tensor.newBuilder().setDataType(type).addAllDims(boxed(dims));
  }

  String store(Wire.Tensor.Builder tensor) {
    String name = "stored" + names++;
    graph.addInitializer(tensor.setName(copyFromUtf8(name)));
    return name;
  }

  /** Adds a node whose arguments are input names and attributes, and returns its output's name. */
  String op(String operator, Object... arguments) {
    return op(1, operator, arguments).getFirst();
  }

  List<String> op(int outputs, String operator, Object... arguments) {
    String[] results = new String[outputs];
    Arrays.setAll(results, _ -> "value" + names++);
    graph.addNode(node(operator, List.of(results), arguments).build().toByteString());
    return List.of(results);
  }

  /** Makes a node. An operator's name may start with a domain and a dot. */
  static Wire.Node.Builder node(String operator, List<String> outputs, Object... arguments) {
    int dot = operator.indexOf('.');
    Wire.Node.Builder node =
        Wire.Node.newBuilder()
            .setDomain(copyFromUtf8(operator.substring(0, Math.max(dot, 0))))
            .setOpType(copyFromUtf8(operator.substring(dot + 1)));
    outputs.forEach(output -> node.addOutput(copyFromUtf8(output)));
    for (Object argument : arguments) {
      if (argument instanceof Wire.Attribute.Builder attribute) {
        node.addAttribute(attribute);
      } else {
        node.addInput(copyFromUtf8((String) argument));
      }
    }
    return node;
  }

  static Wire.Attribute.Builder with(String name, Object value) {
    Wire.Attribute.Builder attribute = Wire.Attribute.newBuilder().setName(copyFromUtf8(name));
    int typeField = 20;
    return switch (value) {
      case Float real -> attribute.setF(real).setUnknownFields(field(typeField, 1));
      case Integer whole -> attribute.setI(whole).setUnknownFields(field(typeField, 2));
      case String text -> attribute.setS(copyFromUtf8(text)).setUnknownFields(field(typeField, 3));
      case Wire.Tensor tensor -> attribute.setT(tensor).setUnknownFields(field(typeField, 4));
      case Wire.Graph body ->
          attribute.addG(body.toByteString()).setUnknownFields(field(typeField, 5));
      case long[] list -> attribute.addAllInts(boxed(list)).setUnknownFields(field(typeField, 7));
      default -> throw new IllegalArgumentException("no attribute holds " + value);
    };
  }

  /** Ends the graph, which may then serve as a branch. */
  Wire.Graph finish(String output) {
    UnknownFieldSet.Field name =
        UnknownFieldSet.Field.newBuilder().addLengthDelimited(copyFromUtf8("graph")).build();
    return graph
        .addOutput(info(output, Wire.TensorType.newBuilder().setElemType(FLOAT)))
        .setUnknownFields(UnknownFieldSet.newBuilder().addField(2, name).build())
        .build();
  }

  Wire.Model build(String output) {
    int irVersionField = 1;
    return model.setGraph(finish(output)).setUnknownFields(field(irVersionField, 10)).build();
  }

  Path write(String output, Path folder) throws IOException {
    return Files.write(folder.resolve("model.onnx"), build(output).toByteArray());
  }

  /** Sets a field that ONNX Runtime needs and that our schema leaves out. */
  private static UnknownFieldSet field(int number, long value) {
    UnknownFieldSet.Field field = UnknownFieldSet.Field.newBuilder().addVarint(value).build();
    return UnknownFieldSet.newBuilder().addField(number, field).build();
  }

  private static Wire.ValueInfo.Builder info(String name, Wire.TensorType.Builder type) {
    return Wire.ValueInfo.newBuilder()
        .setName(copyFromUtf8(name))
        .setType(Wire.Type.newBuilder().setTensorType(type));
  }

  private static List<Long> boxed(long[] values) {
    return Arrays.stream(values).boxed().toList();
  }
}
