package dev.backdrift.cli;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.format.npy.NpyFormat;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import javax.imageio.ImageIO;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PictureTest extends CommandTest {
  @ParameterizedTest
  @CsvSource({
    "30, COLUMNS",
    "1 1, COLUMNS",
    "20 3, SERIES",
    "3 20, SERIES",
    "24 1, SERIES",
    "35 48, SERIES",
    "1 20 3, SERIES",
    "28 28, IMAGES",
    "1 28 32, IMAGES",
    "3 32 32, IMAGES"
  })
  void theShapeSuggestsTheKind(String shape, SampleRenderer.Kind kind) {
    assertThat(
            SampleRenderer.Kind.inferFromShape(
                Stream.of(shape.split(" ")).map(Integer::valueOf).toList()))
        .isEqualTo(kind);
  }

  @Test
  void aSeriesLooksTheSameWhicheverAxisIsTime() throws IOException {
    float[] timeFirst = {0, 900, 1, 700, 4, 800};
    byte[] picture = draw(List.of(3, 2), timeFirst);
    assertThat(draw(List.of(2, 3), 0, 1, 4, 900, 700, 800)).isEqualTo(picture);
    assertThat(draw(SampleRenderer.TimeAxis.FIRST, List.of(3, 2), timeFirst)).isEqualTo(picture);
    assertThat(draw(List.of(2, 3), timeFirst)).isNotEqualTo(picture);
    assertThat(draw(SampleRenderer.TimeAxis.FIRST, List.of(2, 3), 0, 1, 4, 900, 700, 800))
        .isEqualTo(draw(SampleRenderer.TimeAxis.LAST, List.of(3, 2), timeFirst))
        .isNotEqualTo(picture);
  }

  @Test
  void theKindCanBeNamed() throws IOException {
    String job = "sample gaussian:k=8,d=8 --steps 2 -n 30 -o ~p.png ";
    assertThat(run(job)).as(err).isZero();
    int columns = ImageIO.read(folder.resolve("p.png").toFile()).getHeight();
    assertThat(run(job + "--picture series")).as(err).isZero();
    assertThat(ImageIO.read(folder.resolve("p.png").toFile()).getHeight()).isLessThan(columns);
    assertThat(run(job + "--picture images")).isEqualTo(2);
    assertThat(err).contains("need two axes");
    assertThat(run(job + "--time-axis last --picture columns")).isEqualTo(2);
    assertThat(err).contains("--time-axis needs --picture series");
  }

  @Test
  void aPathHoldsEachStepsEstimateAndEndsOnTheSample() {
    String job = "@flow-policy --input position=-1,0 --steps 4 --seed 3 -n 9 --batch 2 --threads 2";
    float[] plain = sample(job);
    assertThat(sample(job + " --path ~path.npy")).isEqualTo(plain);
    try (RowReader paths = RowReader.open(folder.resolve("path.npy"))) {
      assertThat(paths.shape()).containsExactly(4, 16, 2);
      float[] all = paths.readAll();
      for (int i = 0; i < plain.length; i++) {
        assertThat(all[i / 32 * 128 + 96 + i % 32]).isCloseTo(plain[i], within(1e-5f));
      }
      assertThat(all[31]).isNotEqualTo(all[127]);
    }
  }

  @Test
  void aPathOfImagesHasARowForEachSampleAndAColumnForEachStep() throws IOException {
    sample("@digits --input label=7 --steps 5 -n 30 --path ~path.png");
    var image = ImageIO.read(folder.resolve("path.png").toFile());
    assertThat(List.of(image.getWidth(), image.getHeight())).containsExactly(252, 602);
    for (String model :
        List.of("@flow-policy --input position=0,0", "@customers --input churned=no")) {
      sample(model + " --steps 2 -n 25 --path ~path.png");
      assertThat(err).contains("the paths of 25");
    }
  }

  @ParameterizedTest
  @CsvSource({"~path.csv, must end in", "~out.npy, name one file", "~no/p.npy, does not exist"})
  void refusesAPathBeforeSampling(String path, String message) {
    assertThat(run("sample @digits --input label=7 -n 1 -o ~out.npy --path " + path)).isEqualTo(2);
    assertThat(err).contains(message);
    assertThat(folder.resolve("out.npy")).doesNotExist();
  }

  private byte[] draw(List<Integer> shape, float... row) throws IOException {
    return draw(null, shape, row);
  }

  private byte[] draw(SampleRenderer.@Nullable TimeAxis timeAxis, List<Integer> shape, float... row)
      throws IOException {
    Layout layout = Layout.of("sample", shape);
    Path file = folder.resolve("rows.npy");
    try (var bytes = Files.newByteChannel(file, CREATE, WRITE)) {
      bytes.write(NpyFormat.encodeHeader(layout, 1));
      bytes.write(NpyFormat.encodeValues(row, layout.width()));
    }
    var png = new ByteArrayOutputStream();
    try (RowReader rows = RowReader.open(file)) {
      SampleRenderer.of(null, timeAxis, "title", layout).render(rows, png);
    }
    return png.toByteArray();
  }
}
