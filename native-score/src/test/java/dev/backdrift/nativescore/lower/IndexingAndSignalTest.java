package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.lower.GraphBuilder.FLOAT;
import static dev.backdrift.nativescore.lower.GraphBuilder.INT64;
import static dev.backdrift.nativescore.lower.GraphBuilder.OPEN;
import static dev.backdrift.nativescore.lower.GraphBuilder.with;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import ai.onnxruntime.OrtException;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.Stream;
import org.junit.jupiter.api.Named;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** The attributes of the indexing and signal operators that the exported fixtures do not use. */
class IndexingAndSignalTest {
  private static final String SAMPLE = "sample";
  private static final String X = "x";
  private static final int WIDTH = 96;

  @TempDir Path directory;

  /** Each graph reads X, of shape [batch, 4, 6, 2]. */
  static Stream<Named<Function<GraphBuilder, String>>> supportedGraphs() {
    return Stream.of(
        createCase("Atan", g -> g.op("Atan", g.op("Reciprocal", X))),
        createCase("Tan", g -> g.op("Tan", g.op("Tanh", X))),
        createCase(
            "ArgMax of ties",
            g -> g.cast(g.op("ArgMax", g.op("Round", X), with("axis", 2)), FLOAT)),
        createCase(
            "last ArgMin",
            g ->
                g.cast(
                    g.op(
                        "ArgMin",
                        g.op("Round", X),
                        with("axis", 1),
                        with("keepdims", 0),
                        with("select_last_index", 1)),
                    FLOAT)),
        createCase(
            "computed GatherElements",
            g ->
                g.op(
                    "GatherElements",
                    X,
                    g.op("Sub", g.op("ArgMax", X, with("axis", 2)), g.integer(3)),
                    with("axis", 2))),
        createCase(
            "GatherElements of integers",
            g ->
                g.cast(
                    g.op(
                        "GatherElements",
                        g.cast(X, INT64),
                        g.op("ArgMin", X, with("axis", 1)),
                        with("axis", 1)),
                    FLOAT)),
        createCase(
            "GatherND by row",
            g ->
                g.op(
                    "GatherND",
                    X,
                    g.op("ArgMax", X, with("axis", 1), with("keepdims", 0)),
                    with("batch_dims", 1))),
        createCase(
            "Mod of floats",
            g -> g.op("Mod", g.op("Mul", X, g.number(9)), g.number(2), with("fmod", 1))),
        createCase(
            "EyeLike",
            g -> g.op("Mul", X, g.op("EyeLike", g.floats(new float[12], 6, 2), with("k", -1)))),
        createCase(
            "ScatterElements",
            g ->
                g.op(
                    "ScatterElements",
                    X,
                    g.op("ArgMax", X, with("axis", 2)),
                    g.op("ReduceSum", X, g.integers(2)),
                    with("axis", 2))),
        createCase(
            "ScatterElements with duplicates",
            g ->
                g.op(
                    "ScatterElements",
                    X,
                    g.cast(g.op("Less", X, g.number(0)), INT64),
                    X,
                    with("axis", 1),
                    with("reduction", "add"))),
        createCase("complex DFT", g -> g.op("DFT", X)),
        createCase(
            "padded inverse DFT",
            g -> g.op("DFT", X, g.integer(7), g.integer(1), with("inverse", 1))),
        createCase(
            "cropped one-sided DFT",
            g -> g.op("DFT", reshape(g, 48, 1), g.integer(21), with("onesided", 1))),
        createCase(
            "inverse real DFT",
            g -> g.op("DFT", X, "", g.integer(2), with("onesided", 1), with("inverse", 1))),
        createCase(
            "two-sided STFT",
            g ->
                g.op(
                    "STFT",
                    reshape(g, 48, 1),
                    g.integer(5),
                    "",
                    g.integer(8),
                    with("onesided", 0))),
        createCase(
            "Col2Im",
            g ->
                g.op(
                    "Col2Im",
                    reshape(g, 8, 6),
                    g.integers(4, 4),
                    g.integers(2, 2),
                    with("strides", new long[] {2, 1}),
                    with("dilations", new long[] {1, 2}),
                    with("pads", new long[] {1, 0, 0, 1}))));
  }

  @ParameterizedTest
  @MethodSource("supportedGraphs")
  void agreesWithOnnxRuntime(Function<GraphBuilder, String> body) throws IOException, OrtException {
    GraphBuilder g = createGraph();
    // A denoiser's output has the sample's shape, so the result is padded with zeros.
    String padded = g.op("Pad", g.op("Flatten", body.apply(g)), g.integers(0, 0, 0, WIDTH));
    String output = g.op("Slice", padded, g.integers(0), g.integers(WIDTH), g.integers(1));
    OnnxRuntimeReference.assertAgrees(g.write(output, directory), 0);
  }

  static Stream<Named<Function<GraphBuilder, String>>> rowMixingGraphs() {
    return Stream.of(
        createCase("the row index as a value", g -> g.cast(createRowIndices(g), FLOAT)),
        createCase(
            "every second row",
            g -> g.op("Gather", X, g.op("Mul", createRowIndices(g), g.integer(2)))),
        createCase(
            "the previous row",
            g -> g.op("Gather", X, g.op("Sub", createRowIndices(g), g.integer(1)))),
        createCase(
            "a clamped row",
            g -> g.op("Gather", X, g.op("Max", createRowIndices(g), g.integer(0)))),
        createCase("an inner axis", g -> g.op("Gather", X, createRowIndices(g), with("axis", 1))));
  }

  @ParameterizedTest
  @MethodSource("rowMixingGraphs")
  void refusesOtherUsesOfTheRowIndex(Function<GraphBuilder, String> body) throws IOException {
    GraphBuilder g = createGraph();
    Path onnx = g.write(body.apply(g), directory);
    assertThatThrownBy(() -> ModelInputs.load(onnx)).isInstanceOf(UnsupportedModelException.class);
  }

  @Test
  void computedGatherIgnoresOtherElementsAndChecksItsIndex() throws IOException {
    GraphBuilder g = GraphBuilder.denoiser(3).input("index", INT64, OPEN, 3);
    Path onnx = g.write(g.op("GatherElements", SAMPLE, "index", with("axis", 1)), directory);
    float[] sample = {Float.NaN, 5, Float.NEGATIVE_INFINITY};
    assertThat(
            new ModelInputs(1, 0, Map.of(SAMPLE, sample, "index", new float[] {1, 2, 1})).run(onnx))
        .containsExactly(5, Float.NEGATIVE_INFINITY, 5);
    ModelInputs outOfRange =
        new ModelInputs(1, 0, Map.of(SAMPLE, sample, "index", new float[] {1, 3, 1}));
    assertThatThrownBy(() -> outOfRange.run(onnx)).isInstanceOf(IllegalArgumentException.class);
  }

  private static GraphBuilder createGraph() {
    GraphBuilder g = GraphBuilder.denoiser(WIDTH);
    String half = g.op(2, "Split", SAMPLE, with("axis", 1), with("num_outputs", 2)).getFirst();
    g.graph.addNode(
        GraphBuilder.node("Reshape", List.of(X), half, g.integers(0, 4, 6, 2))
            .build()
            .toByteString());
    return g;
  }

  private static String reshape(GraphBuilder g, long rows, long columns) {
    return g.op("Reshape", X, g.integers(0, rows, columns));
  }

  private static String createRowIndices(GraphBuilder g) {
    return g.op(
        "Range", g.integer(0), g.op("Gather", g.op("Shape", X), g.integer(0)), g.integer(1));
  }

  private static Named<Function<GraphBuilder, String>> createCase(
      String name, Function<GraphBuilder, String> body) {
    return Named.of(name, body);
  }
}
