package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.lower.GraphBuilder.FLOAT;
import static dev.backdrift.nativescore.lower.GraphBuilder.INT64;
import static dev.backdrift.nativescore.lower.GraphBuilder.OPEN;
import static dev.backdrift.nativescore.lower.GraphBuilder.with;
import static org.assertj.core.api.Assertions.assertThat;

import ai.onnxruntime.OrtException;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Graphs that put several batches on one axis and take them apart again. */
class BatchAxisTest {
  private static final String X = "sample";

  @TempDir Path directory;

  /** LeRobot's policy: an encoder for each of 3 cameras, over 2 observation steps. */
  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void camerasJoinedAlongTheBatchAreEncodedOutsideTheLoop(boolean infersBatch)
      throws IOException, OrtException {
    GraphBuilder g = GraphBuilder.denoiser(12).input("images", FLOAT, OPEN, 2, 3, 5);
    Random random = new Random(1);
    List<Object> features = new ArrayList<>();
    for (int camera = 0; camera < 3; camera++) {
      String images = g.op("Gather", "images", g.integer(camera), with("axis", 2));
      String weights = g.floats(ModelInputs.gaussian(random, 10), 5, 2);
      features.add(
          g.op("Tanh", g.op("MatMul", g.op("Reshape", images, g.integers(-1, 5)), weights)));
    }
    features.add(with("axis", 0));
    String batch = infersBatch ? g.integers(-1) : g.op("Shape", X, with("end", 1));
    String shape = g.op("Concat", g.integers(3), batch, g.integers(2, 2), with("axis", 0));
    String apart = g.op("Reshape", g.op("Concat", features.toArray()), shape);
    String rows = g.op("Flatten", g.op("Transpose", apart, with("perm", new long[] {1, 2, 0, 3})));
    Path onnx = g.write(g.op("Mul", X, rows), directory);
    OnnxRuntimeReference.assertAgrees(onnx, 0);
    assertThat(ExportsTest.operationsInLoop(onnx)).doesNotContain("Dense", "TANH");
  }

  @ParameterizedTest
  @CsvSource({"Split, -1", "Split, 5", "Slice, -1", "Slice, 5", "Tile, -1"})
  void twoBatchesOnOneAxisCanBeSeparated(String operator, long batch)
      throws IOException, OrtException {
    GraphBuilder g = new GraphBuilder(20).input(X, FLOAT, batch, 4).input("timestep", INT64);
    String both =
        operator.equals("Tile")
            ? g.op("Tile", X, g.integers(2, 1))
            : g.op("Concat", X, g.op("Neg", X), with("axis", 0));
    String hidden = g.op("Sigmoid", both);
    List<String> halves;
    if (operator.equals("Slice")) {
      // The legacy exporter's chunk(2).
      String size = g.op("Shape", hidden, with("end", 1));
      String half =
          batch == OPEN
              ? g.op("Div", g.op("Add", size, g.integers(1)), g.integers(2))
              : g.integers(batch);
      halves =
          List.of(g.op("Slice", hidden, g.integers(0), half), g.op("Slice", hidden, half, size));
    } else {
      halves = g.op(2, "Split", hidden, with("num_outputs", 2));
    }
    String output = g.op("Sub", halves.getFirst(), g.op("Exp", halves.getLast()));
    OnnxRuntimeReference.assertAgrees(g.write(output, directory), 0);
  }
}
