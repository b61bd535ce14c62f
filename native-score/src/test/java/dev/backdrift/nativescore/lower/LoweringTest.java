package dev.backdrift.nativescore.lower;

import static com.google.protobuf.ByteString.copyFromUtf8;
import static dev.backdrift.nativescore.lower.GraphBuilder.FLOAT;
import static dev.backdrift.nativescore.lower.GraphBuilder.INT64;
import static dev.backdrift.nativescore.lower.GraphBuilder.OPEN;
import static dev.backdrift.nativescore.lower.GraphBuilder.with;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import ai.onnxruntime.OrtException;
import dev.backdrift.nativescore.lower.op.Operators;
import dev.backdrift.nativescore.onnx.Wire;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Graphs at the edges of what is supported. */
class LoweringTest {
  private static final String X = "sample";

  @TempDir Path folder;
  private final GraphBuilder g = GraphBuilder.denoiser(4);

  static Stream<Arguments> refusals() {
    String across = "mixes rows";
    return Stream.of(
        refusal("Softmax", across, g -> g.op("Softmax", X, with("axis", 0))),
        refusal("ReduceMean", across, g -> g.op("Sub", X, g.op("ReduceMean", X))),
        refusal(
            "Concat",
            across,
            g -> g.op("Concat", X, g.floats(new float[4], 1, 4), with("axis", 0))),
        refusal("Split", across, g -> g.op(2, "Split", X, with("num_outputs", 2)).getFirst()),
        refusal("Relu", "attribute 'slope'", g -> g.op("Relu", X, with("slope", 2f))),
        refusal(
            "MatMul",
            "must be equal, got 4 and 5 \\(inputs: FLOAT \\[batch, 4], FLOAT \\[5, 2]\\)",
            g -> g.op("MatMul", X, g.floats(new float[10], 5, 2))),
        refusal(
            "Softmax",
            "axis must be from -2 to 1, got 2",
            g -> g.op("Softmax", X, with("axis", 2))),
        refusal("Relu", "input 1", g -> g.op("Relu", X, X)),
        refusal("Relu", "output 1", g -> g.op(2, "Relu", X).getFirst()),
        refusal("Dropout", "optional output 1", g -> g.op(2, "Dropout", X).getLast()),
        refusal("LpNormalization", "got 3", g -> g.op("LpNormalization", X, with("p", 3))),
        refusal(
            "ScatterND",
            across,
            g -> g.op("ScatterND", X, g.op("Unsqueeze", g.integers(0), g.integers(1)), X)),
        refusal("Gather", across, g -> g.op("Gather", X, g.integers(0))),
        refusal("Slice", across, g -> g.op("Slice", X, g.integers(0), g.integers(1))),
        refusal("CumSum", across, g -> g.op("CumSum", X, g.integer(0))),
        refusal("Reshape", across, g -> g.op("Reshape", g.op("Transpose", X), g.integers(-1, 4))),
        refusal("MatMul", across, g -> g.op("MatMul", X, g.op("Transpose", X))),
        refusal("Gemm", across, g -> g.op("Gemm", X, X, with("transA", 1))),
        refusal(
            "Cast",
            "depends on the batch size",
            g -> g.op("Cast", g.op("Size", X), with("to", FLOAT))),
        refusal("Cast", "float16", g -> g.op("Cast", X, with("to", 10))),
        refusal(
            "Mod",
            "too large for float32",
            g -> g.op("Mod", g.op("Mul", "timestep", g.integer(2654435761L)), g.integer(7))),
        refusal("Div", "by zero", g -> g.op("Div", g.integer(3), g.number(0.5))),
        refusal("ConstantOfShape", "too large", g -> g.op("ConstantOfShape", g.integers(1L << 31))),
        refusal("Tile", "too large", g -> g.op("Tile", X, g.integers(1, 1 << 29))),
        refusal("TopK", "operator is not supported", g -> g.op("TopK", X, g.integers(1))),
        refusal("other.Relu", "operator is not supported", g -> g.op("other.Relu", X)));
  }

  private static Arguments refusal(
      String operator, String reason, Function<GraphBuilder, String> body) {
    return Arguments.of(operator, reason, body);
  }

  @ParameterizedTest(name = "{0}: {1}")
  @MethodSource("refusals")
  void aRefusalNamesTheNode(String operator, String reason, Function<GraphBuilder, String> body)
      throws IOException {
    Path onnx = g.write(body.apply(g), folder);
    assertThatThrownBy(() -> ModelInputs.load(onnx))
        .isInstanceOf(UnsupportedModelException.class)
        .hasMessageMatching(
            "node 'value\\d+' \\(" + Pattern.quote(operator) + "\\): .*" + reason + ".*");
  }

  @Test
  void anOutputOrRowOfTheWrongSizeIsNoDenoiser() throws IOException {
    Path onnx = g.write(g.op("Tile", X, g.integers(1, 3)), folder);
    assertThatThrownBy(() -> ModelInputs.load(onnx))
        .isExactlyInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("does not fit the sample");
    GraphBuilder.denoiser((1 << 24) + 1).write(X, folder);
    assertThatThrownBy(() -> ModelInputs.load(onnx)).hasMessageContaining("16777216 values");
  }

  @Test
  void everyOperatorInTheManualIsKnown() throws IOException {
    assertThat(DocumentedOperators.operators()).hasSizeGreaterThan(100);
    for (String operator : DocumentedOperators.operators()) {
      GraphBuilder bare = GraphBuilder.denoiser(4);
      Path onnx = bare.write(bare.op(operator), folder);
      assertThatThrownBy(() -> ModelInputs.load(onnx))
          .hasMessageStartingWith("node ")
          .hasMessageNotContaining(Operators.UNKNOWN);
    }
  }

  @Test
  void everyOperatorRefusesAnUnknownAttribute() throws IOException {
    for (String operator : DocumentedOperators.operators()) {
      GraphBuilder bare = GraphBuilder.denoiser(4);
      Path onnx = bare.write(bare.op(operator, X, with("future_option", 1)), folder);
      assertThatThrownBy(() -> ModelInputs.load(onnx))
          .isInstanceOf(UnsupportedModelException.class)
          .hasMessageContainingAll("(" + operator + ")", "attribute 'future_option'");
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {26, 27, 28})
  void theNewestOpsetsAreNative(int opset) throws IOException {
    GraphBuilder b =
        new GraphBuilder(opset).input(X, FLOAT, OPEN, 2, 2, 2).input("timestep", INT64);
    // Opset 28 added the mode, under which each channel's pixels stay together.
    String deep =
        opset < 28 ? X : b.op("SpaceToDepth", X, with("blocksize", 2), with("mode", "CRD"));
    Path onnx = b.write(b.op("Reshape", deep, b.integers(-1, 2, 2, 2)), folder);
    try (ScoreModel model = ModelInputs.load(onnx)) {
      ModelInputs feed = ModelInputs.random(model.signature(), 2, 0, 1);
      assertThat(feed.run(model)).isEqualTo(feed.arrays().get(X));
    }
  }

  @Test
  void functionsTakeTheirCallersAttributesOrTheirOwn() throws IOException, OrtException {
    var slope = with("alpha", 0f).clearF().setRefAttrName(copyFromUtf8("slope"));
    define("Leak", GraphBuilder.node("LeakyRelu", List.of("out"), "in", slope))
        .addAttributeProto(with("slope", 0.5f));
    String output = g.op("local.Leak", g.op("local.Leak", X), with("slope", -2f));
    g.model.addOpsetImport(
        Wire.OperatorSet.newBuilder().setDomain(copyFromUtf8("local")).setVersion(1));
    OnnxRuntimeReference.assertAgrees(g.write(output, folder), 0);
  }

  @Test
  void functionsThatRecurOrMultiplyAreRefused() throws IOException {
    define("Again", GraphBuilder.node("local.Again", List.of("out"), "in"));
    Path onnx = g.write(g.op("local.Again", X), folder);
    assertThatThrownBy(() -> ModelInputs.load(onnx)).hasMessageContaining("nesting depth");

    define("Twice0", GraphBuilder.node("Identity", List.of("out"), "in"));
    for (int level = 1; level <= 30; level++) {
      String inner = "local.Twice" + (level - 1);
      define("Twice" + level, GraphBuilder.node(inner, List.of("half"), "in"))
          .addNode(GraphBuilder.node(inner, List.of("out"), "half").build().toByteString());
    }
    g.graph.clearNode().clearOutput();
    g.write(g.op("local.Twice30", X), folder);
    assertThatThrownBy(() -> ModelInputs.load(onnx)).hasMessageContaining("too large");
  }

  @Test
  void aBranchOnAFixedSizeIsFollowed() throws IOException, OrtException {
    String wide = g.op("Greater", g.op("Shape", X, with("start", 1)), g.integers(3));
    String output =
        g.op("If", wide, with("then_branch", branch("Tanh")), with("else_branch", branch("Neg")));
    OnnxRuntimeReference.assertAgrees(g.write(output, folder), 0);
  }

  @Test
  void loadingPrintsNoWarningAboutUnsafe() throws IOException, InterruptedException {
    define("Same", GraphBuilder.node("Identity", List.of("out"), "in"));
    String chosen = g.op("If", g.integer(1), with("then_branch", branch("Tanh")));
    Path onnx = g.write(g.op("MatMul", g.op("local.Same", chosen), weights(4, 4)), folder);
    Process java =
        new ProcessBuilder(
                Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                "--class-path=" + System.getProperty("java.class.path"),
                Loader.class.getName(),
                onnx.toString(),
                ExportsTest.FOLDER.resolve("Times-dynamo-external.onnx").toString())
            .redirectErrorStream(true)
            .start();
    assertThat(java.getInputStream()).asString(UTF_8).doesNotContain("Unsafe");
    assertThat(java.waitFor()).isZero();
  }

  static final class Loader {
    private Loader() {}

    static void main(String[] files) {
      for (String file : files) {
        GraphMetadata.of(Path.of(file), ModelInputs.OPTIONS, Map.of());
      }
    }
  }

  @Test
  void aChainAsLongAsTheLimitNeedsNoDeepStack() throws IOException {
    String value = X;
    for (int i = 0; i < 100_000; i++) {
      value = g.op("Neg", value);
    }
    try (ScoreModel model = ModelInputs.load(g.write(value, folder))) {
      ModelInputs feed = ModelInputs.random(model.signature(), 1, 0, 1);
      assertThat(feed.run(model)).isEqualTo(feed.arrays().get(X));
    }
  }

  @Test
  void labelsFromOneKeepTheirRangeAndAnIndexOutOfRangeFails() throws IOException, OrtException {
    g.input("label", INT64, OPEN);
    String table = weights(3, 4);
    String row = g.op("Gather", table, g.op("Sub", "label", g.integer(1)));
    Path onnx = g.write(g.op("Add", row, g.op("Gather", table, "timestep")), folder);
    OnnxRuntimeReference.assertAgrees(onnx, 2);
    try (ScoreModel model = ModelInputs.load(onnx)) {
      assertThat(model.signature().conditions())
          .containsExactly(new Signature.Condition("label", List.of(), true, 3, 1));
      ModelInputs zero = new ModelInputs(1, 0, Map.of(X, new float[4], "label", new float[1]));
      assertThatThrownBy(() -> zero.run(model)).hasMessageContaining("from 1 to 3");
      assertThatThrownBy(() -> ModelInputs.random(model.signature(), 1, 3, 1).run(model))
          .isInstanceOf(IllegalArgumentException.class);
    }
  }

  @ParameterizedTest
  @CsvSource({"false, 4", "true, 0"})
  void aSpelledOutOneHotCodeBoundsALabelThatHasNoOtherUse(boolean usedAgain, int categories)
      throws IOException, OrtException {
    g.input("label", INT64, OPEN, 1);
    String code = g.op("CastLike", g.op("Equal", "label", g.integers(0, 1, 2, 3)), X);
    String other = usedAgain ? g.op("Mul", X, g.op("CastLike", "label", X)) : X;
    Path onnx = g.write(g.op("Add", other, code), folder);
    OnnxRuntimeReference.assertAgrees(onnx, 0);
    try (ScoreModel model = ModelInputs.load(onnx)) {
      assertThat(model.signature().conditions().getFirst().categories()).isEqualTo(categories);
    }
  }

  @Test
  void aLabelOfMinusOneMayStandForNone() throws IOException, OrtException {
    g.input("label", INT64, OPEN);
    String index = g.op("Where", g.op("Less", "label", g.integer(0)), g.integer(2), "label");
    Path onnx = g.write(g.op("Add", X, g.op("Gather", weights(3, 4), index)), folder);
    OnnxRuntimeReference.assertAgrees(onnx, 0);
    assertThat(GraphMetadata.of(onnx, ModelInputs.OPTIONS, Map.of()).inputs().perBind())
        .containsExactly(new Signature.Condition("label", List.of(), true, 4, -1));
  }

  @Test
  void theRangeOfALabelIsLearnedPastANodeThatIsRefused() throws IOException {
    g.input("label", INT64, OPEN);
    String hard = g.op("Hardmax", X);
    String row = g.op("Gather", weights(3, 4), g.op("Add", "label", g.integer(1)));
    Path onnx = g.write(g.op("Add", hard, row), folder);
    assertThatThrownBy(() -> ModelInputs.load(onnx)).isInstanceOf(UnsupportedModelException.class);
    assertThat(GraphMetadata.of(onnx, ModelInputs.OPTIONS, Map.of()).inputs().perBind())
        .containsExactly(new Signature.Condition("label", List.of(), true, 3, -1));
  }

  static Stream<Arguments> forTraining() {
    return Stream.of(
        refusal("RandomNormalLike", "random", g -> g.op("RandomNormalLike", X)),
        refusal("Dropout", "random", g -> g.op("Dropout", g.op("Hardmax", X), "", g.integer(1))),
        refusal(
            "BatchNormalization",
            "batch statistics",
            g -> g.op("BatchNormalization", X, X, X, X, X, with("training_mode", 1))));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("forTraining")
  void noEngineMayRunAGraphForTraining(
      String operator, String reason, Function<GraphBuilder, String> body) throws IOException {
    Path onnx = g.write(body.apply(g), folder);
    assertThatThrownBy(() -> GraphMetadata.of(onnx, ModelInputs.OPTIONS, Map.of()))
        .isExactlyInstanceOf(IllegalArgumentException.class)
        .hasMessageContainingAll("(" + operator + ")", reason, "eval mode");
  }

  static Stream<Function<GraphBuilder, String>> integerArithmetic() {
    Function<GraphBuilder, String> stamp =
        g ->
            g.op(
                "Cast",
                g.op("Add", g.op("Mul", X, g.number(1000)), g.number(1.7e9)),
                with("to", INT64));
    return Stream.of(
        g ->
            g.op(
                "Sub",
                g.op("Mul", as(g, 2, g.op("Less", X, g.number(0))), as(g, 2, g.integer(2))),
                as(g, 2, g.integer(1))),
        g -> g.op("Sub", as(g, 2, g.integer(3)), as(g, 2, g.integer(128))),
        g -> g.op("Mul", as(g, 6, g.integer(50_000)), as(g, 6, g.integer(50_000))),
        g -> g.op("Mul", as(g, 6, g.op("Add", X, g.number(50_000))), as(g, 6, g.integer(50_000))),
        g -> g.op("Mod", stamp.apply(g), g.integer(7)),
        g -> g.op("Sub", stamp.apply(g), g.integer(1_700_000_001)),
        g ->
            g.op(
                "Sub",
                g.op(
                    "Gather",
                    g.integers(1_700_000_001, 1_700_000_003),
                    g.op("Unsqueeze", "timestep", g.integers(1))),
                g.integer(1_700_000_000)),
        g -> g.op("ReduceMin", as(g, 2, g.integers(5, 0))),
        g ->
            g.op(
                "Neg",
                as(
                    g,
                    3,
                    g.op("Where", g.op("Less", X, g.number(0)), g.integer(-128), g.integer(1)))),
        g ->
            g.op(
                "Div",
                g.integer(9_007_199_254_740_993L),
                g.integer(9_007_199_254_740_992L / 2 + 1)));
  }

  private static String as(GraphBuilder g, int type, String value) {
    return g.cast(value, type);
  }

  @ParameterizedTest
  @MethodSource("integerArithmetic")
  void integersAreRightOrNotNative(Function<GraphBuilder, String> body)
      throws IOException, OrtException {
    Path onnx = g.write(g.op("Add", g.op("Sub", X, X), as(g, FLOAT, body.apply(g))), folder);
    ModelInputs feed = new ModelInputs(1, 1, Map.of(X, new float[] {-1, 0.5f, 2, 3}));
    float[] expected = OnnxRuntimeReference.run(onnx, feed);
    try (ScoreModel model = ModelInputs.load(onnx)) {
      assertThat(feed.run(model)).isEqualTo(expected);
    } catch (UnsupportedModelException refused) {
      assertThat(refused).hasMessageContaining("integers");
    }
  }

  @Test
  void anUnknownOpsetIsNotNative() throws IOException {
    Path onnx =
        new GraphBuilder(99).input(X, FLOAT, OPEN, 4).input("timestep", INT64).write(X, folder);
    assertThatThrownBy(() -> ModelInputs.load(onnx))
        .isInstanceOf(UnsupportedModelException.class)
        .hasMessageContaining("99");
  }

  @ParameterizedTest
  @CsvSource({"8, 2, 2", "8, -1, 2", "2, 1, -1"})
  void aBatchThatTracingLeftInAReshapeIsAnyBatch(long rows, long height, long width)
      throws IOException {
    String apart = g.op("Tanh", g.op("Reshape", X, g.integers(rows, height, width)));
    try (ScoreModel model =
        ModelInputs.load(g.write(g.op("Reshape", apart, g.integers(rows, 4)), folder))) {
      ModelInputs feed = ModelInputs.random(model.signature(), 5, 0, 1);
      assertThat((double) feed.run(model)[17])
          .isCloseTo(Math.tanh(feed.arrays().get(X)[17]), within(1e-6));
    }
  }

  @Test
  void eachTokenMayHaveItsTime() throws IOException, OrtException {
    GraphBuilder tokens =
        new GraphBuilder(20).input(X, FLOAT, OPEN, 3, 2).input("timestep", FLOAT, OPEN, 3);
    String times = tokens.op("Unsqueeze", "timestep", tokens.integers(2));
    OnnxRuntimeReference.assertAgrees(tokens.write(tokens.op("Mul", X, times), folder), 3);
  }

  @Test
  void columnsCanBeAssignedTo() throws IOException, OrtException {
    String places = g.op("Unsqueeze", g.integers(-1, 1), g.integers(1));
    String updates = g.op("Transpose", g.op("MatMul", X, weights(4, 2)));
    String written = g.op("ScatterND", g.op("Transpose", X), places, updates);
    OnnxRuntimeReference.assertAgrees(g.write(g.op("Transpose", written), folder), 0);
  }

  @Test
  void valuesThatAreNotFiniteCanBeMaskedOut() throws IOException, OrtException {
    String quotient = g.op("Div", X, g.op("Relu", g.op("Tanh", X)));
    String root = g.op("Sqrt", X);
    String low = g.op("Where", g.op("IsInf", quotient), g.number(2), quotient);
    String high = g.op("Where", g.op("IsInf", quotient, with("detect_negative", 0)), X, low);
    String masked = g.op("Where", g.op("Xor", g.op("IsNaN", root), g.op("Less", X, X)), high, root);
    OnnxRuntimeReference.assertAgrees(g.write(g.op("MatMul", masked, weights(4, 4)), folder), 0);
  }

  @Test
  void theRarerOperatorsAgree() throws IOException, OrtException {
    String scaled = g.op("Mul", X, g.number(3));
    String rate = g.op("Range", g.integer(7), g.integer(-1), g.integer(-2));
    String steps = g.op("Sum", g.op("Round", scaled), g.op("Ceil", scaled), g.op("Floor", scaled));
    String whole = g.op("CastLike", g.op("Mul", g.op("CastLike", scaled, rate), rate), X);
    String either = g.op("Or", g.op("LessOrEqual", steps, whole), g.op("GreaterOrEqual", X, steps));
    String cut = g.op("ThresholdedRelu", g.op("Dropout", X), with("alpha", 0.5f));
    String product = g.op("ReduceProd", X, g.integers(1));
    String chosen = g.op("Where", either, g.op("Add", cut, steps), g.op("Sub", whole, product));
    OnnxRuntimeReference.assertAgrees(g.write(chosen, folder), 0);

    GraphBuilder newer = new GraphBuilder(24).input(X, FLOAT, OPEN, 4).input("timestep", INT64);
    OnnxRuntimeReference.assertAgrees(
        newer.write(newer.op("Swish", X, with("alpha", 1.5f)), folder), 0);
  }

  @Test
  void aLargeShiftIsNotFoldedIntoWeights() throws IOException, OrtException {
    String standardized = g.op("Div", g.op("Sub", X, g.number(100_000)), g.number(3));
    Path onnx = g.write(g.op("MatMul", standardized, weights(4, 4)), folder);
    ModelInputs feed =
        new ModelInputs(1, 0, Map.of(X, new float[] {100_001, 99_998.5f, 100_000, 100_002.25f}));
    try (ScoreModel model = ModelInputs.load(onnx)) {
      assertThat(ModelInputs.error(feed.run(model), OnnxRuntimeReference.run(onnx, feed)))
          .isLessThan(1e-6);
    }
  }

  @Test
  void aSpelledOutLayerNormBecomesOneOperation() throws IOException, OrtException {
    String last = g.integers(-1);
    String centered = g.op("Sub", X, g.op("ReduceMean", X, last));
    String variance = g.op("ReduceMean", g.op("Pow", centered, g.number(2)), last);
    String deviation = g.op("Sqrt", g.op("Add", variance, g.number(0.01)));
    Path onnx = g.write(g.op("Div", centered, deviation), folder);
    OnnxRuntimeReference.assertAgrees(onnx, 0);
    assertThat(ExportsTest.operationsInLoop(onnx)).containsExactly("State", "Normalize");
  }

  private String weights(int rows, int columns) {
    return g.floats(ModelInputs.gaussian(new Random(1), rows * columns), rows, columns);
  }

  private static Wire.Graph branch(String operator) {
    GraphBuilder branch = new GraphBuilder(20);
    branch.graph.addNode(GraphBuilder.node(operator, List.of(operator), X).build().toByteString());
    return branch.finish(operator);
  }

  private Wire.Function.Builder define(String name, Wire.Node.Builder first) {
    return g.model
        .addFunctionsBuilder()
        .setDomain(copyFromUtf8("local"))
        .setName(copyFromUtf8(name))
        .addOpsetImport(g.model.getOpsetImport(0))
        .addInput(copyFromUtf8("in"))
        .addOutput(copyFromUtf8("out"))
        .addNode(first.build().toByteString());
  }
}
