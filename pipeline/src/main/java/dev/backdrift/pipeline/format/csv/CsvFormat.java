package dev.backdrift.pipeline.format.csv;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowFormat;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.format.RowWriter;
import java.nio.file.Path;
import java.util.List;
import java.util.function.LongUnaryOperator;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Delimited text, read in the dialects that people save, and written with a header. */
public final class CsvFormat implements RowFormat {
  @Override
  public List<String> extensions() {
    return List.of("csv", "tsv", "txt", "csv.gz", "tsv.gz", "txt.gz");
  }

  @Override
  public RowReader openReader(Path file, @Nullable Layout expected, boolean allowMissingValues) {
    return new CsvRowReader(file, expected, allowMissingValues);
  }

  @Override
  public boolean hasAnyColumn(Path file, Layout layout) {
    CsvPreview preview = CsvPreview.read(file, new ColumnMatcher(layout));
    return preview.findHeader().map(preview::countNames).orElse(0L) > 0;
  }

  @Override
  public RowWriter createWriter(Layout layout) {
    return new CsvRowWriter(layout);
  }

  @Override
  public RowWriter createImputedWriter(
      Layout layout, Supplier<RowReader> knownRows, LongUnaryOperator knownRowIndex) {
    return new ImputedCsvWriter(knownRows.get(), knownRowIndex);
  }
}
