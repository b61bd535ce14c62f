package dev.backdrift.cli.bench;

import dev.backdrift.analysis.timing.MeasurementFormatter;
import dev.backdrift.nativescore.report.StepCost;
import dev.backdrift.pipeline.Pipeline;
import java.io.PrintWriter;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What all operations of one kind and shape cost in a step, for each row. */
public record OperationTime(
    String kind, String shape, int count, double seconds, long multiplyAdds) {
  private static final int LINES = 15;

  /** Times a model's operations, and returns the slowest first. */
  public static List<OperationTime> of(Pipeline model, int rows) {
    Map<String, OperationTime> byName = new HashMap<>();
    for (StepCost cost : model.profile(rows)) {
      byName.merge(
          cost.kind() + cost.shape(),
          new OperationTime(cost.kind(), cost.shape(), 1, cost.seconds(), cost.multiplyAdds()),
          OperationTime::plus);
    }
    return byName.values().stream()
        .sorted(Comparator.comparingDouble(OperationTime::seconds).reversed())
        .toList();
  }

  /** Prints the slowest, and the rest as one line. */
  public static void print(List<OperationTime> all, int rows, PrintWriter out) {
    if (all.isEmpty()) {
      return;
    }
    double total = all.stream().mapToDouble(OperationTime::seconds).sum();
    String format = "%-18s %-24s %5s %9s %7s %14s%n";
    out.printf(
        "%nA step takes %s a row in a batch of %d:%n",
        MeasurementFormatter.formatDuration(total), rows);
    out.printf(
        format, "operation", "positions x channels", "count", "time", "share", "multiply-adds");
    all.stream().limit(LINES).forEach(one -> one.print(format, total, out));
    all.stream()
        .skip(LINES)
        .reduce(OperationTime::plus)
        .ifPresent(rest ->
            new OperationTime("all others", "", rest.count, rest.seconds, rest.multiplyAdds)
                .print(format, total, out));
  }

  private void print(String format, double total, PrintWriter out) {
    out.printf(
        format,
        kind,
        shape,
        count,
        MeasurementFormatter.formatDuration(seconds),
        MeasurementFormatter.formatPercent(seconds / total),
        multiplyAdds == 0 ? "" : MeasurementFormatter.formatNumber((double) multiplyAdds));
  }

  private OperationTime plus(OperationTime other) {
    return new OperationTime(
        kind,
        shape,
        count + other.count,
        seconds + other.seconds,
        multiplyAdds + other.multiplyAdds);
  }
}
