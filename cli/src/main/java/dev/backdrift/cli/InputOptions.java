package dev.backdrift.cli;

import static java.util.stream.Collectors.joining;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowFormats;
import dev.backdrift.pipeline.job.Inputs;
import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.model.Signature;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** The model's conditions. */
public final class InputOptions {
  private static final Pattern NUMBER =
      Pattern.compile("\\s*[-+]?(\\d+\\.?\\d*|\\.\\d+)([eE][-+]?\\d+)?\\s*");
  private static final int MAX_LABELS_SHOWN = 8;

  @Option(
      names = "--input",
      paramLabel = "NAME=VALUE[,VALUE...]|FILE",
      order = 10,
      description = "A condition: one value for all rows, or a .npy or CSV file with a row each.")
  private List<String> assignments = new ArrayList<>();

  @Option(
      names = "--repeat",
      paramLabel = "K",
      order = 11,
      description = "Use each row of the files for K consecutive samples.")
  private long repeat = 1;

  /** Returns the inputs, or throws if a condition of the model has none. */
  public Inputs parse(Pipeline model) {
    return parse(model, null);
  }

  /** Does the same, but an input that is not given may be a column of this table. */
  Inputs parse(Pipeline model, @Nullable Path table) {
    Inputs inputs = new Inputs().repeat(repeat);

    for (String assignment : assignments) {
      String[] parts = assignment.split("=", 2);
      if (parts.length < 2 || parts[1].isBlank()) {
        throw new IllegalArgumentException(
            "--input " + assignment + ": write NAME=VALUE[,VALUE...] or NAME=FILE");
      }

      bindCondition(inputs, model.inputLayout(parts[0]), parts[1]);
    }
    for (Signature.Condition condition :
        inputs.bindings().findUnboundConditions(model.denoiser())) {
      Layout layout = model.inputLayout(condition.name());
      if (table != null && RowFormats.getForInput(table).hasAnyColumn(table, layout)) {
        inputs.file(condition.name(), table);
      } else {
        throw new IllegalArgumentException(
            "the model takes input '%1$s' (%2$s); add --input %1$s=%3$s or --input %1$s=FILE"
                .formatted(
                    condition.name(),
                    describe(model, condition),
                    condition.width() == 1 ? "VALUE" : "VALUE,VALUE,..."));
      }
    }
    return inputs;
  }

  private static void bindCondition(Inputs inputs, Layout layout, String value) {
    String name = layout.name();
    Classes labels = layout.classes().get(0);
    if (labels != null
        && (labels.find(value) != Classes.NONE || RowFormats.findForInput(value).isEmpty())) {
      inputs.value(name, layout.row(Map.of(name, value)));
      return;
    }
    if (value.matches("(?s).*\\.[A-Za-z]+")) {
      inputs.file(name, Path.of(value));
      return;
    }
    String[] cells = value.split(",", -1);
    double[] row = new double[cells.length];
    for (int i = 0; i < row.length; i++) {
      if (!NUMBER.matcher(cells[i]).matches()) {
        throw new IllegalArgumentException(
            "--input %s: '%s' is neither a number nor a .npy or .csv file"
                .formatted(name, cells[i]));
      }
      row[i] =
          layout.doubleColumns().isEmpty()
              ? Float.parseFloat(cells[i])
              : Double.parseDouble(cells[i]);
    }
    inputs.value(name, row);
  }

  static String describe(Pipeline model, Signature.Condition condition) {
    Classes labels = model.inputLayout(condition.name()).classes().get(0);
    if (labels != null) {
      int hiddenCount = labels.size() - MAX_LABELS_SHOWN;
      return labels.names().stream()
              .limit(MAX_LABELS_SHOWN)
              .collect(joining("', '", "one of '", "'"))
          + (hiddenCount > 0 ? " and " + hiddenCount + " more" : "");
    }
    String kind = condition.whole() ? "whole number" : "number";
    return (condition.width() == 1 ? "a " + kind : condition.shape() + " " + kind + "s")
        + (condition.categories() > 0 ? " " + condition.range() : "");
  }
}
