package dev.backdrift.pipeline;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class ClosedFormsTest {
  private static float[] sample(String text, int rows) {
    try (Pipeline model = Pipeline.load(text, LoadOptions.DEFAULT)) {
      return model.sampler().steps(20).build().request().seed(1).sample(rows);
    }
  }

  @Test
  void readsEachKind(@TempDir Path folder) throws IOException {
    assertThat(sample("gaussian:k=1,d=3", 1)).hasSize(3).endsWith(0, 0);
    assertThat(sample("Mixture:k=2, d=5,components=3,distance=0", 2)).hasSize(10).doesNotContain(0);
    Path points = Files.writeString(folder.resolve("points.csv"), "x,y\n3,400\n");
    assertThat(sample("points:" + points, 2))
        .containsExactly(new float[] {3, 400, 3, 400}, within(1e-4f));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "gaussian:k=8|d is missing",
        "gaussian:|k=8,d=1024",
        "gaussian:k=9,d=8|k must be from 0 to d",
        "gaussian:k=1,d=1e9|16777216",
        "gaussian:k=1.5,d=4|k must be an integer",
        "gaussian:k=1,k=2,d=4|twice",
        "mixture:k=1,d=4,component=2|did you mean 'components'",
        "points:absent.npy|absent.npy"
      })
  void namesTheMistake(String text, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> sample(text, 1))
        .withMessageContaining(message);
  }
}
