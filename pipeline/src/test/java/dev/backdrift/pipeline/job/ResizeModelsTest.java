package dev.backdrift.pipeline.job;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.backdrift.pipeline.LoadOptions;
import dev.backdrift.pipeline.Pipeline;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The models come from {@code src/test/python/make_resize_models.py}. */
class ResizeModelsTest {
  private static final Path MODELS = Path.of("src/test/resources/resize");

  private static Pipeline load(String name, String engine) {
    return Pipeline.load(MODELS.resolve(name), LoadOptions.DEFAULT.engine(engine));
  }

  /** Loading compares with the probe, which holds PyTorch's output. */
  @ParameterizedTest
  @ValueSource(strings = {"native", "onnxruntime"})
  void anAntialiasedResizeGivesPyTorchsResult(String engine) {
    try (Pipeline model = load("antialias", engine)) {
      assertThat(model.engine()).isEqualTo(engine);
    }
  }

  @Test
  void anAntialiasedResizeWithAlignedCornersIsRefused() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Pipeline.load(MODELS.resolve("align_corners")))
        .withMessageContainingAll("(Resize)", "align_corners=False");
  }

  @ParameterizedTest
  @CsvSource({"nearest, native", "antialias, native", "antialias, onnxruntime"})
  void anEarlierReleasesJobOnACorrectedGraphIsRefusedAndKept(
      String name, String engine, @TempDir Path directory) throws IOException {
    Path output = directory.resolve("out.npy");
    try (Pipeline model = load(name, engine)) {
      Job job = new Job(model, model.sampler().steps(2).build()).rows(50).batch(1).threads(1);
      job.listener(rows -> {
        if (rows == 2) {
          Thread.currentThread().interrupt();
        }
      });
      assertThatThrownBy(() -> job.writeTo(output)).isInstanceOf(UnfinishedJobException.class);
      assertThat(Thread.interrupted()).isTrue();
      job.listener(_ -> {}).resume(true);

      Path record = directory.resolve("out.npy.partial/backdrift.job");
      String current = Files.readString(record);
      String earlier = Version1Records.downgrade(record);
      assertThatIllegalArgumentException()
          .isThrownBy(() -> job.writeTo(output))
          .withMessageContainingAll("(Resize)", "run the job again");
      assertThat(record).hasContent(earlier);

      Files.writeString(record, current);
      assertThat(job.writeTo(output).done().finished()).isTrue();
    }
  }
}
