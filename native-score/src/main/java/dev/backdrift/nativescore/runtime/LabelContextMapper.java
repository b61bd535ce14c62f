package dev.backdrift.nativescore.runtime;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.backdrift.nativescore.compile.BufferAssignment;
import dev.backdrift.nativescore.compile.CompiledProgram;
import dev.backdrift.nativescore.compile.MemorySpace;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.MemorySegment;
import java.util.List;

/** Conditions that are all labels: each combination is a context, computed ahead. */
record LabelContextMapper(List<BufferAssignment.ConditionInput> inputs, List<MemorySegment> buffers)
    implements ContextMapper {
  private static final int MAX_COMBINATIONS = 1024;

  /** Returns how many combinations there are, or 0 unless the inputs are a few small labels. */
  static int countCombinations(List<BufferAssignment.ConditionInput> inputs) {
    long count = 1;
    for (BufferAssignment.ConditionInput input : inputs) {
      Signature.Condition label = input.condition();
      count *= label.categories();
      if (!label.whole() || label.width() != 1 || count < 1 || count > MAX_COMBINATIONS) {
        return 0;
      }
    }
    return (int) count;
  }

  /** Writes every combination as a row of condition inputs; the last label changes fastest. */
  static void enumerate(CompiledProgram executable, int combinations, MemorySegment rows) {
    long stride = executable.stride(MemorySpace.CONDITION_INPUTS);
    for (int row = 0; row < combinations; row++) {
      int rest = row;
      for (BufferAssignment.ConditionInput input : executable.conditionInputs().reversed()) {
        int categories = input.condition().categories();
        rows.setAtIndex(
            JAVA_FLOAT,
            row * stride + input.slice().start(),
            input.condition().lowest() + rest % categories);
        rest /= categories;
      }
    }
  }

  @Override
  public int assignContexts(int rows, MemorySegment map) {
    for (int row = 0; !inputs.isEmpty() && row < rows; row++) {
      int combination = 0;
      for (int i = 0; i < inputs.size(); i++) {
        Signature.Condition condition = inputs.get(i).condition();
        float value = buffers.get(inputs.get(i).index()).getAtIndex(JAVA_FLOAT, row);
        int lowest = condition.lowest();
        long label = (long) value - lowest;
        int categories = condition.categories();
        if ((float) (label + lowest) != value || label < 0 || label >= categories) {
          throw new IllegalArgumentException(
              "input '%s' is %s, but the model takes whole numbers %s"
                  .formatted(condition.name(), value, condition.range()));
        }
        combination = combination * categories + (int) label;
      }
      map.setAtIndex(JAVA_INT, row, combination);
    }
    return 0;
  }
}
