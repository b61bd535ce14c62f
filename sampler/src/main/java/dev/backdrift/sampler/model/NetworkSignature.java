package dev.backdrift.sampler.model;

import dev.backdrift.sampler.model.Network.Frequency;
import dev.backdrift.sampler.model.Signature.Condition;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/** One row of each input of an executable, by {@link Frequency}, and of each output. Immutable. */
public record NetworkSignature(
    List<Condition> perStep,
    List<Condition> perBind,
    List<Condition> perEvaluation,
    List<Condition> outputs) {
  /** Copies the lists. */
  public NetworkSignature {
    perStep = List.copyOf(perStep);
    perBind = List.copyOf(perBind);
    perEvaluation = List.copyOf(perEvaluation);
    outputs = List.copyOf(outputs);
  }

  /**
   * Groups a graph's inputs by frequency, in graph order, and resolves their shapes. The result has
   * no outputs and no label ranges, which an engine infers later.
   *
   * @throws IllegalArgumentException if a shape is open or invalid, or no input has a batch axis
   */
  public static NetworkSignature resolve(
      List<Network.Input> inputs, EngineOptions options, Map<String, List<Integer>> shapes) {
    List<Network.Input> batched = filterInputs(inputs, options, Frequency.PER_EVALUATION);
    if (batched.isEmpty() || batched.stream().anyMatch(input -> input.dims().isEmpty())) {
      throw new IllegalArgumentException(
          "frequency PER_EVALUATION needs one or more inputs, each with a batch axis, got "
              + batched);
    }
    long batchSize = batched.getFirst().dims().getFirst();
    Function<Frequency, List<Condition>> resolveGroup =
        frequency ->
            filterInputs(inputs, options, frequency).stream()
                .map(input -> {
                  boolean unbatched =
                      frequency == Frequency.PER_BIND && isUnbatched(input, shapes, batchSize);
                  List<Integer> shape = input.resolveShape(shapes, unbatched ? 0 : 1);
                  return new Condition(input.name(), shape, input.whole(), 0);
                })
                .toList();
    return new NetworkSignature(
        resolveGroup.apply(Frequency.PER_STEP),
        resolveGroup.apply(Frequency.PER_BIND),
        resolveGroup.apply(Frequency.PER_EVALUATION),
        List.of());
  }

  /** Returns a copy with these outputs. */
  public NetworkSignature withOutputs(List<Condition> tensors) {
    return new NetworkSignature(perStep, perBind, perEvaluation, tensors);
  }

  /** Returns a copy with these {@link Frequency#PER_BIND} inputs. */
  public NetworkSignature withPerBind(List<Condition> tensors) {
    return new NetworkSignature(perStep, tensors, perEvaluation, outputs);
  }

  /** Returns the number of values in one row of all {@link Frequency#PER_EVALUATION} inputs. */
  public int evaluationWidth() {
    return perEvaluation.stream().mapToInt(Condition::width).reduce(0, Math::addExact);
  }

  /** Returns the number of values in one row of all outputs. */
  public int outputWidth() {
    return outputs.stream().mapToInt(Condition::width).reduce(0, Math::addExact);
  }

  private static List<Network.Input> filterInputs(
      List<Network.Input> inputs, EngineOptions options, Frequency frequency) {
    return inputs.stream()
        .filter(input -> options.getFrequency(input.name()) == frequency)
        .toList();
  }

  /**
   * Returns whether an input has no batch axis, so that its whole shape is that of one row. A first
   * axis fixed at 1, beside an open batch, is a batch of one.
   */
  private static boolean isUnbatched(
      Network.Input input, Map<String, List<Integer>> shapes, long batchSize) {
    List<Integer> given = shapes.get(input.name());
    if (given != null || input.dims().isEmpty()) {
      return given == null || given.size() == input.dims().size();
    }
    long size = input.dims().getFirst();
    return size >= 0 && size != (batchSize < 0 ? 1 : batchSize);
  }
}
