package dev.backdrift.cli;

import static dev.backdrift.cli.ReportWriter.fixed;
import static dev.backdrift.cli.ReportWriter.object;

import dev.backdrift.analysis.chart.Figure;
import dev.backdrift.analysis.table.TableColumn;
import dev.backdrift.analysis.table.TableReport;
import dev.backdrift.analysis.table.TableReport.Gap;
import dev.backdrift.analysis.table.TableReport.LostClass;
import dev.backdrift.analysis.table.TableReport.NeighborStatistics;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.job.PlanFormatter;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Sampler;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.DoubleFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What {@code compare --data} adds for a table: the default plan's samples against the data. */
final class TableSection {
  private static final int MAX_COLUMNS = 256;
  private static final int MIN_SAMPLES = 4000;
  private static final int MAX_SAMPLES = 30_000;
  private static final int COLUMNS_SHOWN = 20;
  private static final int PAIRS_SHOWN = 5;
  private static final int LOST_SHOWN = 10;

  private final String plan;
  private final long fileRows;
  private final TableReport report;

  TableSection(Pipeline model, Sampler sampler, DataSubsample data, RunOptions run) {
    plan = PlanFormatter.format(sampler.plan());
    fileRows = data.available;
    int count = Math.clamp(data.rows, MIN_SAMPLES, MAX_SAMPLES);
    // Each sample has the inputs of a random row of the data.
    int[] chosen = new SplittableRandom(run.seed).ints(count, 0, data.rows).toArray();
    DataSubsample selected = data.select(chosen);
    Request request = sampler.request().seed(run.seed).threads(run.threads);
    List<TableColumn> inputs = new ArrayList<>();
    selected.inputs.forEach((name, values) -> {
      Layout layout = model.inputLayout(name);
      if (values.length == layout.width()) {
        request.input(name, values);
      } else {
        request.inputRows(name, values);
        if (layout.width() == 1) {
          inputs.addAll(columns(layout, data.input(name), values));
        }
      }
    });
    List<TableColumn> table = columns(model.layout(), data.values(), request.sample(count));
    table.addAll(inputs);
    report = new TableReport(table, run.seed);
  }

  static boolean isApplicable(Layout layout) {
    return layout.shape().size() == 1 && layout.width() <= MAX_COLUMNS;
  }

  private static List<TableColumn> columns(Layout layout, float[] data, float[] samples) {
    List<TableColumn> columns = new ArrayList<>();
    for (int i = 0, width = layout.width(); i < width; i++) {
      columns.add(
          new TableColumn(
              layout.column(i),
              layout.classes().get(i),
              column(data, i, width),
              column(samples, i, width)));
    }
    return columns;
  }

  private static float[] column(float[] rows, int column, int width) {
    float[] values = new float[rows.length / width];
    for (int row = 0; row < values.length; row++) {
      values[row] = rows[row * width + column];
    }
    return values;
  }

  Figure figure() {
    return report.figure("Each column under " + plan);
  }

  void print(PrintWriter out) {
    out.printf(
        Locale.ROOT,
        "%nThe table: %,d samples by the default plan (%s), against %,d%s rows of data.%nGaps are"
            + " total variations; \"held out\" is what real rows show, by chance alone.%n%n",
        report.sampleRows(),
        plan,
        report.dataRows(),
        fileRows > report.dataRows() ? String.format(Locale.ROOT, " of the %,d", fileRows) : "");
    Stream<Gap> columns =
        report.columns().stream()
            .sorted(Comparator.comparingDouble(g -> g.heldOut() - g.samples()));
    String title = report.columns().size() <= COLUMNS_SHOWN ? "column" : "worst columns";
    printGaps(out, title, columns.limit(COLUMNS_SHOWN), " by ", ReportWriter::fixed);
    if (!report.pairs().isEmpty()) {
      Stream<Gap> pairs = report.pairs().stream().limit(PAIRS_SHOWN);
      printGaps(out, "worst pairs", pairs, " by ", ReportWriter::fixed);
    }
    printViolations(
        out, "class pairs that the data never has", " with ", report.unseenClassPairs());
    printViolations(out, "broken orderings", " above ", report.brokenOrderings());
    NeighborStatistics sampled = report.samples();
    NeighborStatistics real = report.heldOut();
    ReportWriter.printTable(
        out,
        List.of(
            List.of("nearest training row", "samples", "held out"),
            List.of("copies", percent(sampled.copies()), percent(real.copies())),
            List.of(
                "within " + TableReport.NEAR,
                percent(sampled.nearCopies()),
                percent(real.nearCopies())),
            List.of(
                "median distance", fixed(sampled.medianDistance()), fixed(real.medianDistance()))));
    out.println("Few copies are no proof of privacy: samples can still reveal the training rows.");
    if (!report.lost().isEmpty()) {
      out.println();
      out.println(report.lost().size() + " lost, or nearly:");
      report.lost().stream().limit(LOST_SHOWN).map(TableSection::describe).forEach(out::println);
    } else if (report.hasClasses()) {
      out.println("No class is lost, of those common enough to judge.");
    }
  }

  private static void printViolations(
      PrintWriter out, String title, String separator, List<Gap> violations) {
    if (violations.isEmpty()) {
      out.printf("No %s.%n%n", title);
    } else {
      printGaps(
          out, title, violations.stream().limit(PAIRS_SHOWN), separator, TableSection::percent);
    }
  }

  private static void printGaps(
      PrintWriter out,
      String title,
      Stream<Gap> gaps,
      String separator,
      DoubleFunction<String> format) {
    Stream<List<String>> rows =
        gaps.map(gap ->
            List.of(
                escapeControlCharacters(String.join(separator, gap.columns())),
                format.apply(gap.samples()),
                format.apply(gap.heldOut())));
    ReportWriter.printTable(
        out, Stream.concat(Stream.of(List.of(title, "samples", "held out")), rows).toList());
    out.println();
  }

  private static String describe(LostClass lost) {
    return escapeControlCharacters(
        "  %s '%s': %s of the data, %s of the samples"
            .formatted(lost.column(), lost.name(), percent(lost.data()), percent(lost.samples())));
  }

  private static String escapeControlCharacters(String text) {
    return text.replaceAll("\\p{Cntrl}", "?");
  }

  private static String percent(double share) {
    return String.format(Locale.ROOT, "%.2f%%", 100 * share);
  }

  Map<String, @Nullable Object> toJson() {
    var all = object("plan", plan, "samples", report.sampleRows(), "data_rows", report.dataRows());
    all.put("columns", toJson(report.columns()));
    all.put("pairs", toJson(report.pairs()));
    all.put("unseen_class_pairs", toJson(report.unseenClassPairs()));
    all.put("broken_orderings", toJson(report.brokenOrderings()));
    all.put("lost", report.lost().stream().map(TableSection::toJson).toList());
    all.put(
        "nearest",
        object("samples", toJson(report.samples()), "held_out", toJson(report.heldOut())));
    return all;
  }

  private static List<?> toJson(List<Gap> gaps) {
    return gaps.stream()
        .map(gap ->
            object("columns", gap.columns(), "samples", gap.samples(), "held_out", gap.heldOut()))
        .toList();
  }

  private static Map<String, @Nullable Object> toJson(LostClass lost) {
    var all = object("column", lost.column(), "class", lost.name());
    all.putAll(object("data", lost.data(), "samples", lost.samples()));
    return all;
  }

  private static Map<String, @Nullable Object> toJson(NeighborStatistics rows) {
    var all = object("rows", rows.rows(), "copies", rows.copies());
    all.putAll(object("near_copies", rows.nearCopies(), "median_distance", rows.medianDistance()));
    return all;
  }
}
