package dev.backdrift.sampler.options;

import java.util.List;
import java.util.stream.DoubleStream;

/**
 * The levels and coefficients of rule {@code tuned}. Immutable. With the state x at scale 1, m the
 * clean estimate after any clip, m1 and m2 those of the two steps before, and z standard normal, a
 * step computes {@code x = a x + b m + b1 m1 + b2 m2 + c z}. The last step gives the sample.
 *
 * @param steps noisiest first
 */
public record StepTable(List<Step> steps) {
  /** The most steps in a table. */
  public static final int MAX_STEPS = 1000;

  private static final int COLUMN_COUNT = 7;

  /**
   * One model call and its update. In JSON it is an array of the components, in this order.
   *
   * @param level the time of the model call: a trained level, a flow's t, or EDM's sigma
   * @param guidance the weight of classifier-free guidance at this step; 1 in an unguided plan
   */
  public record Step(
      double level, double a, double b, double b1, double b2, double c, double guidance) {
    private List<Double> toJson() {
      return DoubleStream.of(level, a, b, b1, b2, c, guidance).boxed().toList();
    }
  }

  /** Copies and validates the steps. Planning checks the levels against the model. */
  public StepTable {
    steps = List.copyOf(steps);
    if (steps.isEmpty() || steps.size() > MAX_STEPS) {
      throw new IllegalArgumentException(
          "step_table must have 1 to %d steps, got %d".formatted(MAX_STEPS, steps.size()));
    }
    for (int index = 0; index < steps.size(); index++) {
      Step step = steps.get(index);
      String name = "step_table[" + index + "]";
      step.toJson().forEach(number -> JsonValues.toFiniteNumber(name, number));
      if (step.c < 0 || (index == steps.size() - 1 && step.c != 0)) {
        throw JsonValues.createError(name + ".c", "0 or more, and 0 in the last step", step.c);
      }
      if ((index < 1 && step.b1 != 0) || (index < 2 && step.b2 != 0)) {
        throw JsonValues.createError(
            name, "without weights on estimates from before the first step", step.toJson());
      }
    }
  }

  /** Returns the time of each model call. */
  public List<Double> levels() {
    return steps.stream().map(Step::level).toList();
  }

  static StepTable parse(String name, Object json) {
    if (!(json instanceof List<?> rows)) {
      throw JsonValues.createError(name, "a list of steps", json);
    }
    return new StepTable(
        rows.stream()
            .map(row -> JsonValues.toNumbers("a step of " + name, row, COLUMN_COUNT, COLUMN_COUNT))
            .map(
                n -> new Step(n.get(0), n.get(1), n.get(2), n.get(3), n.get(4), n.get(5), n.get(6)))
            .toList());
  }

  List<List<Double>> toJson() {
    return steps.stream().map(Step::toJson).toList();
  }
}
