package dev.backdrift.nativescore.compile;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.compile.Instruction.AccessPattern;
import dev.backdrift.nativescore.compile.Instruction.Operand;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Instructions that a span of positions goes through together, while it is in cache.
 *
 * @param local the buffers that no other stage sees, which need memory for one span only
 */
record Stage(List<Instruction> code, ScratchLayout local) {
  // Typical rather than measured: the rate changes little over a wide range of spans.
  static final long L2_BYTES = 1 << 20;
  private static final long MAX_SPAN_BYTES = 64 << 20;
  private static final int L1_FLOATS = 4096;

  /** So few floats that starting an instruction is a large part of its cost. */
  private static final int NARROW = 192;

  static final int TILE_ROWS = 6;

  /** Cuts a program into stages, and collects the buffers that each shares with others. */
  static List<Stage> splitIntoStages(
      List<Instruction> program, List<Set<BufferSlice.Buffer>> shared) {
    List<List<Instruction>> runs = groupInstructions(program);
    Map<BufferSlice.Buffer, List<Instruction>> firstRuns = new HashMap<>();
    Set<BufferSlice.Buffer> escaping = new HashSet<>();
    for (List<Instruction> run : runs) {
      for (Instruction instruction : run) {
        for (Operand operand : instruction.operands()) {
          BufferSlice.Buffer buffer = operand.slice().buffer();
          List<Instruction> first = firstRuns.putIfAbsent(buffer, run);
          if (!instruction.staysInTask(operand)
              || (first != null && !first.getFirst().equals(run.getFirst()))) {
            escaping.add(buffer);
          }
        }
      }
    }
    List<Stage> stages = new ArrayList<>();
    for (List<Instruction> run : runs) {
      List<Set<BufferSlice.Buffer>> local = new ArrayList<>();
      shared.add(new LinkedHashSet<>());
      for (Instruction instruction : run) {
        local.add(new LinkedHashSet<>());
        for (Operand operand : instruction.operands()) {
          BufferSlice.Buffer buffer = operand.slice().buffer();
          if (buffer.space == MemorySpace.SCRATCH) {
            (escaping.contains(buffer) ? shared : local).getLast().add(buffer);
          }
        }
      }
      stages.add(new Stage(run, new ScratchLayout(local, false)));
    }
    return stages;
  }

  /** A run ends where a task would need what another task writes, or would write over its input. */
  private static List<List<Instruction>> groupInstructions(List<Instruction> program) {
    List<List<Instruction>> runs = new ArrayList<>();
    Set<BufferSlice.Buffer> written = new HashSet<>();
    Set<BufferSlice.Buffer> accessed = new HashSet<>();
    Set<BufferSlice.Buffer> accessedAcrossTasks = new HashSet<>();
    for (Instruction instruction : program) {
      Instruction last = runs.isEmpty() ? null : runs.getLast().getLast();
      boolean joins =
          last != null
              && last.positions == instruction.positions
              && !last.needsOwnStage()
              && !instruction.needsOwnStage();
      for (Operand operand : instruction.operands()) {
        BufferSlice.Buffer buffer = operand.slice().buffer();
        boolean conflicts = (operand.equals(instruction.out) ? accessed : written).contains(buffer);
        joins &=
            !conflicts
                || instruction.positions == 1
                || (instruction.staysInTask(operand) && !accessedAcrossTasks.contains(buffer));
      }
      if (!joins) {
        runs.add(new ArrayList<>());
        written = new HashSet<>();
        accessed = new HashSet<>();
        accessedAcrossTasks = new HashSet<>();
      }
      runs.getLast().add(instruction);
      written.add(instruction.out.slice().buffer());
      for (Operand operand : instruction.operands()) {
        accessed.add(operand.slice().buffer());
        if (!instruction.staysInTask(operand)) {
          accessedAcrossTasks.add(operand.slice().buffer());
        }
      }
    }
    return runs;
  }

  int positions() {
    return code.getFirst().positions;
  }

  long weightBytes() {
    return code.stream().mapToLong(Instruction::weightBytes).sum();
  }

  /** Returns the floats of working memory that an instruction on its own needs. */
  long workFloats() {
    Operand last = code.getFirst().in.getLast();
    return last != null && last.access() == AccessPattern.WORK ? last.slice().span() : 0;
  }

  /**
   * Returns how many positions should go through the instructions together: few enough that their
   * values stay in cache, but where the weights do not, enough to amortize fetching them.
   */
  int bestSpan() {
    if (code.getFirst().needsOwnStage()) {
      return Integer.MAX_VALUE;
    }
    int widest = 1;
    for (Instruction instruction : code) {
      widest = Math.max(widest, instruction.out.slice().channels());
    }
    long weightBytes = weightBytes();
    if (weightBytes == 0) {
      // Resampling takes eight positions at a time.
      return (int) NativeMemory.roundUp(Math.ceilDiv(L1_FLOATS, widest), positions() == 1 ? 1 : 8);
    }

    long budget = Math.clamp(weightBytes / 4, L2_BYTES * 5 / 8, MAX_SPAN_BYTES);
    long fitting = budget / Math.max(1, (long) local.width() * Float.BYTES);
    int maxSpan;
    if (weightBytes <= L2_BYTES / 2) {
      maxSpan = local.width() <= NARROW ? 96 : 48;
    } else {
      boolean fitsLargerSpan =
          weightBytes > L2_BYTES && 192L * (local.width() + widest / 4) * Float.BYTES <= budget;
      maxSpan = fitsLargerSpan || weightBytes > 4 * L2_BYTES ? 192 : 96;
    }
    int span =
        Math.clamp(fitting < 2L * TILE_ROWS ? fitting : fitting - fitting % TILE_ROWS, 1, maxSpan);
    if (positions() == 1) {
      return span;
    }
    // Winograd's tiles overflow the cache at any useful span, and their weights are larger still.
    span = Math.max(span, weightBytes > L2_BYTES / 2 ? 96 : 24);
    return positions() > span && 2 * positions() <= 3 * span ? positions() : span;
  }
}
