package dev.backdrift.cli;

import dev.backdrift.analysis.chart.Figure;
import dev.backdrift.pipeline.format.RowFormats;
import dev.backdrift.pipeline.io.AtomicFiles;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import tools.jackson.jr.ob.JSON;

/** The forms in which the analysing commands report: tables, JSON and plots. */
final class ReportWriter {
  private ReportWriter() {}

  /** Prints rows in columns; the first is aligned left, and the others right. */
  static void printTable(PrintWriter out, List<List<String>> rows) {
    int[] widths = new int[rows.getFirst().size()];
    for (List<String> row : rows) {
      for (int i = 0; i < widths.length; i++) {
        widths[i] = Math.max(widths[i], row.get(i).length());
      }
    }
    for (List<String> row : rows) {
      StringBuilder line = new StringBuilder();
      for (int i = 0; i < widths.length; i++) {
        String padding = " ".repeat(widths[i] - row.get(i).length());
        line.append(i == 0 ? row.get(i) + padding : "  " + padding + row.get(i));
      }
      out.println(line.toString().stripTrailing());
    }
  }

  static String digits(int significant, double value) {
    return value == 0 ? "0" : String.format(Locale.ROOT, "%." + significant + "g", value);
  }

  static String fixed(double value) {
    return Math.abs(value) < 1000 ? String.format(Locale.ROOT, "%.3f", value) : digits(3, value);
  }

  /** Returns a JSON object from keys and values in turn. */
  static Map<String, @Nullable Object> object(@Nullable Object... keysAndValues) {
    Map<String, @Nullable Object> object = new LinkedHashMap<>();
    for (int i = 0; i < keysAndValues.length; i += 2) {
      Object value = keysAndValues[i + 1];
      boolean overflowed = value instanceof Double number && !Double.isFinite(number);
      object.put(String.valueOf(keysAndValues[i]), overflowed ? null : value);
    }
    return object;
  }

  static void printJson(PrintWriter out, Map<String, @Nullable Object> object) {
    JSON json =
        JSON.builder()
            .enable(JSON.Feature.PRETTY_PRINT_OUTPUT, JSON.Feature.WRITE_NULL_PROPERTIES)
            .build();
    out.println(json.asString(object));
  }

  /** Refuses a plot's name before the work that would be lost. */
  static void requirePlot(@Nullable Path file) {
    if (file != null) {
      if (!RowFormats.getExtension(file).equals("png")) {
        throw new IllegalArgumentException("--plot " + file + ": the name must end in .png");
      }
      AtomicFiles.resolveTarget(file);
    }
  }

  static void writePlot(Path file, Figure... figures) {
    ByteArrayOutputStream png = new ByteArrayOutputStream();
    try {
      Figure.writePng(List.of(figures), png);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    AtomicFiles.write(file, png.toByteArray());
  }
}
