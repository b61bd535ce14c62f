package dev.backdrift.cli;

import static dev.backdrift.sampler.options.SamplingOption.STEPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.internal.FilePermissions;
import dev.backdrift.pipeline.job.Inputs;
import dev.backdrift.pipeline.job.Job;
import dev.backdrift.sampler.options.SamplingOptions;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Replaced files keep their permissions. */
class FilePermissionsTest extends CommandTest {
  private static String readModeAndGroup(Path file) {
    try {
      return PosixFilePermissions.toString(Files.getPosixFilePermissions(file))
          + " "
          + Files.getAttribute(file, "unix:gid");
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Test
  void replacedAndPartialFilesKeepTheirModeAndGroup() throws IOException {
    assumeTrue(FilePermissions.isPosix(folder));
    Path directory = copyModel("table", "{}");
    assertThat(run("sample ~model --input label=1 -n 2 --steps 2 -o ~out.csv")).as(err).isZero();
    Path output = folder.resolve("out.csv");
    List<Path> files =
        List.of(output, folder.resolve("out.csv.json"), directory.resolve("backdrift.json"));
    for (Path file : files) {
      Files.setPosixFilePermissions(file, PosixFilePermissions.fromString("rw-r-----"));
      if (Files.getAttribute(file, "unix:uid").equals(0)) {
        Files.setAttribute(file, "unix:gid", 4321);
      }
    }
    String expected = readModeAndGroup(output);
    List<String> observed = new ArrayList<>();
    try (Pipeline model = Pipeline.load(directory)) {
      new Job(model, model.sampler().steps(2).build())
          .inputs(new Inputs().value("label", 0))
          .rows(1)
          .listener(_ ->
              Stream.of("backdrift.output", "backdrift.job")
                  .forEach(name ->
                      observed.add(readModeAndGroup(folder.resolve("out.csv.partial", name)))))
          .writeTo(output);
      model.saveDefaults(SamplingOptions.NONE.with(STEPS, 5));
    }
    files.forEach(file -> observed.add(readModeAndGroup(file)));
    assertThat(observed).hasSize(5).containsOnly(expected);
  }
}
