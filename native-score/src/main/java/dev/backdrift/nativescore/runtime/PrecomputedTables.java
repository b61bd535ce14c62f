package dev.backdrift.nativescore.runtime;

import static dev.backdrift.sampler.text.Checks.require;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.nativescore.compile.BufferAssignment;
import dev.backdrift.nativescore.compile.CompiledProgram;
import dev.backdrift.nativescore.compile.MemorySpace;
import dev.backdrift.nativescore.compile.Phase;
import dev.backdrift.nativescore.compile.PhaseProgram;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;

/**
 * What is computed ahead for a list of times. A table that would be too large is left out, and its
 * rows are computed at each step, with the same bits. Immutable.
 */
final class PrecomputedTables {
  /** For the table of times, and again for those of labels. */
  static final long MAX_BYTES = 32 << 20;

  private static final long MAX_MULTIPLY_ADDS = 1L << 32;
  private static final long MAX_INPUT_BYTES = 1 << 30;

  final CompiledProgram compiled;
  final int times;
  final MemoryBindings memory;
  final boolean timeTabled;

  /** How many combinations of labels have their results tabled; 0 if the conditions are not. */
  final int combinations;

  PrecomputedTables(
      CompiledProgram compiled, List<List<Double>> steps, long maxBytes, Arena arena) {
    this.compiled = compiled;
    times = steps.size();

    MemoryBindings bindings = withTimeInputs(steps, arena);
    timeTabled = bytes(compiled, MemorySpace.TIME_RESULTS, times) <= maxBytes;
    if (timeTabled) {
      bindings = bindings.withTable(MemorySpace.TIME_RESULTS, 1, arena);
      bindings.runOnce(compiled.getPhaseProgram(Phase.TIME), times, Math.min(1, times));
    }
    int count = countTabledLabels(compiled, times, maxBytes);
    if (count > 0) {
      try {
        bindings = withLabels(bindings, count, arena);
      } catch (IllegalArgumentException _) {
        // A look-up refuses some label, which must fail only the calls that use it.
        count = 0;
      }
    }
    combinations = count;
    memory = bindings;
  }

  /** Returns the memory that tables for {@code times} steps take. */
  static long bytes(CompiledProgram compiled, int times, long maxBytes) {
    long ofTimes = bytes(compiled, MemorySpace.TIME_RESULTS, times);
    int count = countTabledLabels(compiled, times, maxBytes);
    return bytes(compiled, MemorySpace.TIME_INPUTS, times)
        + (ofTimes <= maxBytes ? ofTimes : 0)
        + countLabelBytes(compiled, times, count);
  }

  private static long bytes(CompiledProgram compiled, MemorySpace space, long rows) {
    return rows * compiled.stride(space) * Float.BYTES;
  }

  private static long countLabelBytes(CompiledProgram compiled, int times, int count) {
    return bytes(compiled, MemorySpace.JOINT_RESULTS, (long) times * count)
        + bytes(compiled, MemorySpace.CONDITION_RESULTS, count);
  }

  /** Returns the combinations of labels if they are worth tabling, and otherwise 0. */
  private static int countTabledLabels(CompiledProgram compiled, int times, long maxBytes) {
    int count = LabelContextMapper.countCombinations(compiled.conditionInputs());
    PhaseProgram joint = compiled.getPhaseProgram(Phase.JOINT);
    double work =
        (double) times * count * joint.multiplyAdds()
            + (double) count * compiled.getPhaseProgram(Phase.CONDITIONS).multiplyAdds();
    boolean beneficial =
        (bytes(compiled, MemorySpace.TIME_RESULTS, times) <= maxBytes || joint.length() == 0)
            && work <= MAX_MULTIPLY_ADDS
            && countLabelBytes(compiled, times, count) <= maxBytes;
    return beneficial ? count : 0;
  }

  private MemoryBindings withTimeInputs(List<List<Double>> steps, Arena arena) {
    if (bytes(compiled, MemorySpace.TIME_INPUTS, times) > MAX_INPUT_BYTES) {
      throw new IllegalArgumentException(
          "this model's inputs for " + times + " times would take over 1 GB; use fewer steps");
    }
    MemoryBindings bindings =
        new MemoryBindings(compiled, times).withTable(MemorySpace.TIME_INPUTS, 1, arena);
    MemorySegment table = bindings.memory(MemorySpace.TIME_INPUTS);
    for (int time = 0; time < times; time++) {
      for (BufferAssignment.TimeInput input : compiled.timeInputs()) {
        float[] row = input.source().function().apply(steps.get(time));
        int width = input.slice().channels();
        require(
            row.length == width,
            "a function of the time gave %d values, not %d",
            row.length,
            width);
        long at =
            bytes(compiled, MemorySpace.TIME_INPUTS, time) + input.slice().start() * Float.BYTES;
        MemorySegment.copy(row, 0, table, JAVA_FLOAT, at, row.length);
      }
    }
    return bindings;
  }

  private MemoryBindings withLabels(MemoryBindings timeBindings, int count, Arena arena) {
    MemoryBindings bindings =
        timeBindings
            .withRows(MemorySpace.CONDITION_INPUTS, count, arena)
            .withRows(MemorySpace.CONDITION_RESULTS, count, arena)
            .withTable(MemorySpace.JOINT_RESULTS, count, arena);
    LabelContextMapper.enumerate(compiled, count, bindings.memory(MemorySpace.CONDITION_INPUTS));
    bindings.runOnce(compiled.getPhaseProgram(Phase.CONDITIONS), count, 1);
    bindings.runOnce(compiled.getPhaseProgram(Phase.JOINT), count, times);
    return bindings;
  }
}
