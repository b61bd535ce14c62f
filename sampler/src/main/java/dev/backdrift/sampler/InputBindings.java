package dev.backdrift.sampler;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;
import static dev.backdrift.sampler.text.Checks.requireInRange;

import dev.backdrift.sampler.model.Signature;
import java.io.Serializable;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.BiFunction;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The inputs of a run: each is bound to a constant, or to a source with a row for each sample.
 * Immutable, and serializable if its sources are. The order of binding is kept.
 *
 * @param <S> identifies a source of rows, such as a file's path or a column's name
 * @param constants the inputs that all samples share
 * @param repeat the number of consecutive samples that use each row of the sources
 */
public record InputBindings<S>(Map<Target, Constant> constants, Map<Target, S> sources, long repeat)
    implements Serializable {

  /** The function of an input in a run. */
  public enum Role {
    /** An input of the network. */
    CONDITION,
    /** The initial state, in the model's units. */
    START,
    /** A clean sample, which is noised to the start level. */
    FROM,
    /** The values to keep, with NaN for those to impute. */
    KNOWN
  }

  /**
   * One input of a run.
   *
   * @param name a condition's name; empty for the other roles
   */
  public record Target(Role role, String name) implements Serializable {
    public static final Target START = new Target(Role.START, "");
    public static final Target FROM = new Target(Role.FROM, "");
    public static final Target KNOWN = new Target(Role.KNOWN, "");

    /** Returns the target of the condition with this name. */
    public static Target ofCondition(String name) {
      return new Target(Role.CONDITION, name);
    }

    /** Returns the workspace's input for this target, or throws if its sampler has none. */
    public Input getInput(Workspace workspace) {
      return switch (role) {
        case CONDITION -> workspace.input(name);
        case START -> workspace.start();
        case FROM -> workspace.from();
        case KNOWN -> workspace.known();
      };
    }

    /** Returns the name used in messages, and as a key in job records. */
    @Override
    public String toString() {
      return role == Role.CONDITION ? "input " + name : role.name().toLowerCase(Locale.ROOT);
    }
  }

  /** One row for all samples. */
  public sealed interface Constant extends Serializable {}

  /** A row of numbers, which is copied on the way in and out. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  public record Values(double[] row) implements Constant {
    /** Copies {@code row}. */
    public Values {
      row = row.clone();
    }

    /** Widens a row of floats. */
    public static Values of(float[] row) {
      return new Values(IntStream.range(0, row.length).mapToDouble(i -> row[i]).toArray());
    }

    @Override
    public double[] row() {
      return row.clone();
    }
  }

  /** The name of one of a condition's labels. */
  public record Label(String name) implements Constant {}

  /** Copies the maps, and validates what does not depend on the sampler. */
  public InputBindings {
    constants = Collections.unmodifiableMap(new LinkedHashMap<>(constants));
    sources = Collections.unmodifiableMap(new LinkedHashMap<>(sources));
    requireInRange("repeat", repeat, 1, Workspace.MAX_ROWS);
    if (!Collections.disjoint(constants.keySet(), sources.keySet())) {
      throw invalid(
          "constants %s and sources %s must bind different inputs",
          constants.keySet(), sources.keySet());
    }
  }

  /** Returns bindings of no input. */
  public static <S> InputBindings<S> empty() {
    return new InputBindings<>(Map.of(), Map.of(), 1);
  }

  /** Returns a copy in which {@code target} is bound to a constant, in place of any binding. */
  public InputBindings<S> withConstant(Target target, Constant constant) {
    return new InputBindings<>(
        copyWith(constants, target, constant), copyWith(sources, target, null), repeat);
  }

  /** Returns a copy in which {@code target} is bound to a source, in place of any binding. */
  public InputBindings<S> withSource(Target target, S source) {
    return new InputBindings<>(
        copyWith(constants, target, null), copyWith(sources, target, source), repeat);
  }

  private static <V> Map<Target, V> copyWith(Map<Target, V> map, Target key, @Nullable V value) {
    Map<Target, V> copy = new LinkedHashMap<>(map);
    copy.compute(key, (_, _) -> value);
    return copy;
  }

  /** Returns a copy in which each row of the sources serves {@code sampleCount} samples. */
  public InputBindings<S> withRepeat(long sampleCount) {
    return new InputBindings<>(constants, sources, sampleCount);
  }

  /** Returns a copy with each source converted. */
  public <T> InputBindings<T> mapSources(BiFunction<Target, S, T> converter) {
    Map<Target, T> converted = new LinkedHashMap<>();
    sources.forEach((target, source) -> converted.put(target, converter.apply(target, source)));
    return new InputBindings<>(constants, converted, repeat);
  }

  /** Returns whether {@code target} has a constant or a source. */
  public boolean isBound(Target target) {
    return constants.containsKey(target) || sources.containsKey(target);
  }

  /** Returns the model's conditions that have no binding. */
  public List<Signature.Condition> findUnboundConditions(Denoiser denoiser) {
    return denoiser.signature().conditions().stream()
        .filter(condition -> !isBound(Target.ofCondition(condition.name())))
        .toList();
  }

  /** Sets a workspace's constant inputs, which validates their values. */
  public void applyConstants(Workspace workspace) {
    constants.forEach((target, constant) -> {
      Input input = target.getInput(workspace);
      switch (constant) {
        case Values(double[] row) -> input.set(row);
        case Label(String name) -> input.set(name);
      }
    });
  }

  /**
   * Validates everything but the sources' rows, before a long or distributed run starts.
   *
   * @throws IllegalArgumentException naming the input that is missing, unused or out of range
   */
  public void validate(Sampler sampler) {
    Plan plan = sampler.plan();
    require(
        !plan.needsStart() || isBound(Target.START) != isBound(Target.FROM),
        "start level %s requires exactly one of the inputs start and from, got %s",
        plan.levels().getFirst().formatTime(),
        isBound(Target.START) ? "both" : "neither");
    require(
        plan.needsStart() || !isBound(Target.FROM),
        "the input from requires a start level to noise its samples to, got none");
    require(
        plan.passes() == 0 || isBound(Target.KNOWN),
        "imputation (probes, particles or resampling) requires known values, got none");
    require(
        repeat == 1 || !sources.isEmpty(),
        "repeat must be 1 unless an input has a row for each sample, got %d",
        repeat);
    try (Workspace workspace = sampler.workspace(1)) {
      applyConstants(workspace);
      sources.keySet().forEach(target -> target.getInput(workspace));
    }
    List<Signature.Condition> unbound = findUnboundConditions(sampler.denoiser());
    if (!unbound.isEmpty()) {
      throw invalid(
          "input '%s' requires a row of width %d, got none",
          unbound.getFirst().name(), unbound.getFirst().width());
    }
  }
}
