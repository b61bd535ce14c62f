package dev.backdrift.nativescore.lower;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatCode;

import ai.onnxruntime.OrtException;
import dev.backdrift.nativescore.onnx.Wire;
import dev.backdrift.sampler.model.ScoreModel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Seeded graphs against ONNX Runtime. {@code -Dbackdrift.graphs=N} draws more of them. */
class RandomGraphsTest {
  private static final int GRAPHS = Integer.getInteger("backdrift.graphs", 150);

  @TempDir Path folder;

  @Test
  void rowWiseGraphsRunAndAgree() throws IOException {
    for (int seed = 0; seed < GRAPHS; seed++) {
      Path onnx = write(RandomGraph.of(seed));
      double time = seed % 100;
      assertThatCode(() -> OnnxRuntimeReference.assertAgrees(onnx, time))
          .as("seed %d", seed)
          .doesNotThrowAnyException();
    }
  }

  @Test
  void shapedGraphsRunAndAgreeAndKeepTheirBits() throws IOException {
    for (int seed = 0; seed < GRAPHS; seed++) {
      Path onnx = write(RandomShapedGraph.of(seed));
      assertThatCode(
              () -> {
                OnnxRuntimeReference.assertAgrees(onnx, 7);
                BatchInvariance.assertSameBits(onnx, 5);
              })
          .as("seed %d", seed)
          .doesNotThrowAnyException();
    }
  }

  /** Changing an axis, a size or an edge often makes a graph mix its rows. */
  @Test
  void changedGraphsAreRefusedOrAgree() throws IOException {
    int compared = 0;
    for (int seed = 0; seed < 2 * GRAPHS; seed++) {
      Wire.Model sound = seed % 2 == 0 ? RandomGraph.of(seed) : RandomShapedGraph.of(seed);
      Path onnx = write(new ModelMutator(new Random(seed), false).mutateStructure(sound));
      Optional<Double> error = errorIfBothRun(onnx);
      if (error.isPresent()) {
        assertThat(error.get()).as("seed %d", seed).isLessThan(OnnxRuntimeReference.TOLERANCE);
        compared++;
      }
    }
    assertThat(compared).isGreaterThan(GRAPHS / 4);
  }

  private static Optional<Double> errorIfBothRun(Path onnx) {
    try (ScoreModel model = ModelInputs.load(onnx)) {
      ModelInputs feed = ModelInputs.random(model.signature(), 3, 37, 1);
      float[] actual = feed.run(model);
      float[] expected = OnnxRuntimeReference.run(onnx, feed);
      boolean finite = ModelInputs.error(expected, expected) == 0;
      return finite ? Optional.of(ModelInputs.error(actual, expected)) : Optional.empty();
    } catch (IllegalArgumentException | OrtException refused) {
      return Optional.empty();
    }
  }

  private Path write(Wire.Model model) throws IOException {
    return Files.write(folder.resolve("model.onnx"), model.toByteArray());
  }
}
