package dev.backdrift.pipeline.job;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowFormat;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.format.RowWriter;
import dev.backdrift.pipeline.format.csv.CsvFormat;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** A format from outside the module, found as a service: CSV, with its size in a footer. */
public final class FooterFormat implements RowFormat {
  @Override
  public List<String> extensions() {
    return List.of("footer");
  }

  @Override
  public RowReader openReader(Path file, @Nullable Layout expected, boolean allowMissingValues) {
    throw new IllegalArgumentException(file + ": this format is only written");
  }

  @Override
  public RowWriter createWriter(Layout layout) {
    return new CsvFormat().createWriter(layout);
  }

  @Override
  public Optional<Transcoder> transcoder() {
    return Optional.of((encodedFile, _, out) ->
        out.write(Long.toString(Files.copy(encodedFile, out)).getBytes(UTF_8)));
  }
}
