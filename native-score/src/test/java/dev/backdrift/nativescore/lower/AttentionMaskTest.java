package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.lower.GraphBuilder.FLOAT;
import static dev.backdrift.nativescore.lower.GraphBuilder.INT64;
import static dev.backdrift.nativescore.lower.GraphBuilder.OPEN;
import static dev.backdrift.nativescore.lower.GraphBuilder.with;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.rewrite.Graphs;
import java.io.IOException;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.BiPredicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Masked attention against its definition in double. */
class AttentionMaskTest {
  private static final String X = "sample";
  private static final int WIDTH = 4;

  @TempDir Path directory;

  @ParameterizedTest
  @CsvSource({
    "9, 9, 2, -1, 0",
    "9, 9, -1, 1, 0",
    "9, 9, 2, 3, 1",
    "9, 9, 0, 0, 0",
    "9, 9, 100, 100, 0",
    "9, 4, 1, 1, 0",
    "600, 600, 70, 5, 0"
  })
  void windowSizesLimitTheKeys(int queryCount, int keyCount, int left, int right, int causal)
      throws IOException {
    GraphBuilder g = createGraph(queryCount);
    String keys = g.op("Slice", X, g.integers(0), g.integers(keyCount), g.integers(2));
    String output =
        g.op(
            "Attention",
            X,
            keys,
            keys,
            with("left_window_size", left),
            with("right_window_size", right),
            with("is_causal", causal));
    assertAttends(
        g.write(output, directory),
        queryCount,
        keyCount,
        (q, k) ->
            (left < 0 || k >= q - left)
                && (right < 0 || k <= q + right)
                && (causal == 0 || k <= q));
  }

  /** Adding the lowest float absorbs every score, so the weights are equal. */
  @Test
  void aRowMaskedByTheLowestFloatAveragesTheValues() throws IOException {
    GraphBuilder g = createGraph(3);
    float[] mask = new float[9];
    Arrays.fill(mask, 0, 3, -Float.MAX_VALUE);
    float[] x = ModelInputs.gaussian(new Random(1), 3 * WIDTH);
    Path onnx = g.write(g.op("Attention", X, X, X, g.floats(mask, 3, 3)), directory);
    float[] actual = new ModelInputs(1, 0, Map.of(X, x)).run(onnx);
    for (int c = 0; c < WIDTH; c++) {
      assertThat(actual[c]).isCloseTo((x[c] + x[WIDTH + c] + x[2 * WIDTH + c]) / 3, within(1e-6f));
    }
  }

  @ParameterizedTest
  @CsvSource({"trilu, 4096", "transposed, 512", "indices, 512", "filled, 512", "stored, 512"})
  void aCausalMaskTakesMemoryLinearInTheTokens(String form, int tokenCount) throws IOException {
    GraphBuilder g = createGraph(tokenCount);
    String ones = g.op("Expand", g.number(1), g.integers(tokenCount, tokenCount));
    String indices = g.op("Range", g.integer(0), g.integer(tokenCount), g.integer(1));
    String masked =
        switch (form) {
          case "transposed" -> g.op("Equal", g.op("Transpose", g.op("Trilu", ones)), g.number(0));
          case "indices" -> g.op("Greater", indices, g.op("Unsqueeze", indices, g.integers(1)));
          case "stored" -> {
            boolean[] above = new boolean[tokenCount * tokenCount];
            IntStream.range(0, above.length)
                .forEach(i -> above[i] = i % tokenCount > i / tokenCount);
            yield g.bools(above, tokenCount, tokenCount);
          }
          default -> g.op("Equal", g.op("Trilu", ones, with("upper", 0)), g.number(0));
        };
    Path onnx = g.write(addAttention(g, masked, form.equals("filled")), directory);
    assertAttends(onnx, tokenCount, tokenCount, (q, k) -> k <= q);
    assertThat(
            ModelInputs.<List<Value>>withNetwork(
                onnx, network -> Graphs.sortTopologically(network.output())))
        .allMatch(value -> value.width() <= WIDTH * tokenCount);
  }

  @Test
  void aLargeBlockCausalMaskIsNative() throws IOException {
    int tokenCount = 3072;
    GraphBuilder g = createGraph(tokenCount);
    String frames =
        g.op(
            "Div", g.op("Range", g.integer(0), g.integer(tokenCount), g.integer(1)), g.integer(48));
    String masked = g.op("Greater", frames, g.op("Unsqueeze", frames, g.integers(1)));
    Path onnx = g.write(addAttention(g, masked, false), directory);
    assertAttends(onnx, tokenCount, tokenCount, (q, k) -> k / 48 <= q / 48);
  }

  /** Spells attention out as the legacy exporter does, with a bias or with {@code masked_fill}. */
  private static String addAttention(GraphBuilder g, String masked, boolean fills) {
    String keys = g.op("Transpose", X, with("perm", new long[] {0, 1, 3, 2}));
    String scores = g.op("Mul", g.op("MatMul", X, keys), g.number(0.5));
    String lowest = g.number(Double.NEGATIVE_INFINITY);
    String logits =
        fills
            ? g.op("Where", masked, lowest, scores)
            : g.op("Add", scores, g.op("Where", masked, lowest, g.number(0)));
    return g.op("MatMul", g.op("Softmax", logits), X);
  }

  private static GraphBuilder createGraph(int tokenCount) {
    return new GraphBuilder(25)
        .input(X, FLOAT, OPEN, 1, tokenCount, WIDTH)
        .input("timestep", INT64);
  }

  /** Checks every query of a short sequence, and about 50 of a long one. */
  private static void assertAttends(
      Path onnx, int queryCount, int keyCount, BiPredicate<Integer, Integer> attends) {
    float[] x = ModelInputs.gaussian(new Random(1), queryCount * WIDTH);
    float[] actual = new ModelInputs(1, 0, Map.of(X, x)).run(onnx);
    for (int q = 0; q < queryCount; q += 1 + queryCount / 50) {
      double total = 0;
      double[] sums = new double[WIDTH];
      for (int k = 0; k < keyCount; k++) {
        double score = 0;
        for (int c = 0; c < WIDTH; c++) {
          score += 0.5 * x[q * WIDTH + c] * x[k * WIDTH + c];
        }
        double weight = attends.test(q, k) ? Math.exp(score) : 0;
        total += weight;
        for (int c = 0; c < WIDTH; c++) {
          sums[c] += weight * x[k * WIDTH + c];
        }
      }
      for (int c = 0; c < WIDTH; c++) {
        assertThat((double) actual[q * WIDTH + c])
            .as("query %d", q)
            .isCloseTo(total == 0 ? 0 : sums[c] / total, within(1e-5));
      }
    }
  }
}
