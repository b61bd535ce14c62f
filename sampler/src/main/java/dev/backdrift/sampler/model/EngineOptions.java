package dev.backdrift.sampler.model;

import dev.backdrift.sampler.model.Network.Frequency;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * How an {@link Engine} loads a graph. Immutable.
 *
 * @param frequencies by input name; {@link Frequency#PER_BIND} for an input that is not listed
 * @param oneHots hints that an engine may ignore
 * @param int16Trial returns rows as wide as the per-evaluation inputs; null for float32
 * @param baselineInt16Trial null for none
 */
public record EngineOptions(
    Map<String, Frequency> frequencies,
    List<OneHot> oneHots,
    @Nullable Function<Network.Executable, float[]> int16Trial,
    @Nullable Function<Network.Executable, float[]> baselineInt16Trial) {
  /** Float32, without hints. */
  public static final EngineOptions DEFAULT = new EngineOptions(Map.of(), List.of(), null, null);

  /** Copies the collections. */
  public EngineOptions {
    frequencies = Map.copyOf(frequencies);
    oneHots = List.copyOf(oneHots);
  }

  /** Returns how often an input changes. */
  public Frequency getFrequency(String inputName) {
    return frequencies.getOrDefault(inputName, Frequency.PER_BIND);
  }

  /** Returns these options with other frequencies. */
  public EngineOptions withFrequencies(Map<String, Frequency> byInputName) {
    return new EngineOptions(byInputName, oneHots, int16Trial, baselineInt16Trial);
  }

  /** Returns these options with the frequencies of a denoiser's inputs. */
  public EngineOptions withRoles(InputRoles roles) {
    Map<String, Frequency> byInputName =
        new HashMap<>(Map.of(roles.timestep(), Frequency.PER_STEP));
    byInputName.put(roles.sample(), Frequency.PER_EVALUATION);
    return withFrequencies(byInputName);
  }

  /** Returns these options for a sample that has one-hot codes. */
  public EngineOptions withOneHots(List<OneHot> codes) {
    return new EngineOptions(frequencies, codes, int16Trial, baselineInt16Trial);
  }

  /**
   * Returns these options with layers in 16-bit integers, except those that are no faster, and
   * those that move a trial's samples too far from float32's.
   *
   * @param trial samples rows from fixed inputs with a borrowed model, which it must not close
   * @param baselineTrial for a network with conditions, a trial whose selection of layers is kept
   *     unless {@code trial} finds it inaccurate; null for none
   */
  public EngineOptions withInt16(
      Function<ScoreModel, float[]> trial, @Nullable Function<ScoreModel, float[]> baselineTrial) {
    return new EngineOptions(
        frequencies,
        oneHots,
        trial.compose(NetworkScoreModel::new),
        baselineTrial == null ? null : baselineTrial.compose(NetworkScoreModel::new));
  }
}
