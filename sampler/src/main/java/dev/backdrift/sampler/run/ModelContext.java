package dev.backdrift.sampler.run;

import static dev.backdrift.sampler.text.Checks.requireInRange;

import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.data.RowCodec;
import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.plan.ModelProperties;
import dev.backdrift.sampler.plan.Program;
import dev.backdrift.sampler.text.NameSuggestions;
import java.lang.foreign.Arena;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * A model with the settings that a run needs.
 *
 * @param codec for samples and known values
 * @param labels the names of the values of some conditions
 * @param unconditional the rows that mean no condition, in the model's units
 * @param limit the magnitude beyond which a row has diverged; infinite if none is known
 * @param unlimited the indices in a row to which the limit does not apply
 */
public record ModelContext(
    ScoreModel model,
    ModelLifecycle lifecycle,
    Signature signature,
    ModelProperties properties,
    RowCodec codec,
    Map<String, Scaling> inputScalings,
    Map<String, Classes> labels,
    Map<String, float[]> unconditional,
    double limit,
    BitSet unlimited) {
  /** The most values in any one of a worker's buffers. */
  private static final int MAX_BUFFER_VALUES = 1 << 28;

  public ScoreModel.Prepared prepare(List<ScoreModel.Time> times) {
    return lifecycle.whileOpen(() -> model.prepare(times));
  }

  ScoreModel.Prepared prepare(Program program, List<ScoreModel.Time> times) {
    if (program.cleanTokenTime().isEmpty()) {
      return prepare(times);
    }
    double cleanInput = program.cleanTokenTime().getAsDouble();
    return lifecycle.whileOpen(
        () -> model.tokenTimes().orElseThrow().prepareWithCleanTokens(times, cleanInput));
  }

  public int preferredRows() {
    return lifecycle.whileOpen(model::preferredRows);
  }

  /** Returns the index of a condition, or throws with the nearest valid name. */
  public static int indexOf(Signature signature, String name) {
    for (int i = 0; i < signature.conditions().size(); i++) {
      if (signature.conditions().get(i).name().equals(name)) {
        return i;
      }
    }
    throw NameSuggestions.unknown(
        "input", name, signature.conditions().stream().map(Signature.Condition::name).toList());
  }

  public Signature.Condition condition(String name) {
    return signature.conditions().get(indexOf(signature, name));
  }

  public List<InputBuffer> openConditions(
      ModelLifecycle.SessionLease lease, Arena arena, int rows) {
    return signature.conditions().stream()
        .map(input -> {
          var validator = new InputValidator("input '" + input.name() + "'", input);
          return new InputBuffer(lease, validator, codecOf(input), arena, rows);
        })
        .toList();
  }

  public RowCodec codecOf(Signature.Condition input) {
    Classes named = labels.get(input.name());
    return named == null
        ? new RowCodec(input.width(), inputScalings.get(input.name()))
        : RowCodec.ofLabel(named);
  }

  public ModelContext centered() {
    Map<String, Scaling> scalings = new HashMap<>(inputScalings);
    scalings.replaceAll((_, scaling) -> scaling.centered());
    return new ModelContext(
        model,
        lifecycle,
        signature,
        properties,
        codec.centered(),
        Map.copyOf(scalings),
        labels,
        unconditional,
        limit,
        unlimited);
  }

  public void validateTileRows(int rows) {
    int widest =
        signature.conditions().stream()
            .mapToInt(Signature.Condition::width)
            .reduce(signature.outputWidth(), Math::max);
    requireInRange("batch", rows, 1, MAX_BUFFER_VALUES / widest);
  }
}
