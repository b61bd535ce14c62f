package dev.backdrift.nativescore.compile;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.compile.Instruction.Opcode;
import dev.backdrift.nativescore.compile.Instruction.Operand;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Set;

/** One phase's stages, with the memory that they need. Immutable. */
public final class PhaseProgram {
  /** Weights beyond this come from memory at each block, and not from the L3 cache. */
  private static final long L3_BYTES = 16 << 20;

  private static final long MAX_BLOCK_FLOATS = 1 << 24;

  private final Phase phase;
  private final List<Stage> stages;
  private final int[] spans;
  private final ScratchLayout scratch;
  private final Set<MemorySpace> spaces = EnumSet.noneOf(MemorySpace.class);
  private final List<Step> steps = new ArrayList<>();
  private final int bestBlock;
  private long multiplyAdds;
  private long weightBytes;
  private boolean hasInt16Layers;

  /**
   * An instruction, as those who schedule or time it see it. Its counts are for one row.
   *
   * @param kind what it does, in a user's words
   */
  public record Step(
      int stage,
      int index,
      String kind,
      String detail,
      long multiplyAdds,
      long values,
      long weightBytes) {}

  PhaseProgram(Phase phase, List<Instruction> code) {
    this.phase = phase;
    List<Set<BufferSlice.Buffer>> shared = new ArrayList<>();
    stages = Stage.splitIntoStages(code, shared);
    scratch = new ScratchLayout(shared, true);
    spans = new int[stages.size()];
    for (int stage = 0; stage < spans.length; stage++) {
      spans[stage] = stages.get(stage).bestSpan();
      int index = 0;
      for (Instruction instruction : stages.get(stage).code()) {
        multiplyAdds += instruction.multiplyAdds;
        weightBytes += instruction.weightBytes();
        hasInt16Layers |= instruction.opcode == Opcode.ROUND_TO_INT16;
        for (Operand operand : instruction.operands()) {
          spaces.add(spaceOf(operand.slice().buffer()));
        }
        BufferSlice out = instruction.out.slice();
        steps.add(
            new Step(
                stage,
                index++,
                instruction.name,
                instruction.positions
                    + " x "
                    + instruction.width
                    + (instruction.multiplyAdds > 0 ? " from " + instruction.extent : ""),
                instruction.multiplyAdds,
                instruction.opcode == Opcode.MOMENTS
                    ? (long) instruction.taps * instruction.width
                    : (long) out.positions() * out.channels(),
                instruction.weightBytes()));
      }
    }
    bestBlock = isRowWise() ? spans[0] : blockOfShapedRows();
  }

  public Phase phase() {
    return phase;
  }

  /** Returns the number of stages. */
  public int length() {
    return stages.size();
  }

  public List<Step> steps() {
    return steps;
  }

  public int positions(int stage) {
    return stages.get(stage).positions();
  }

  /** Returns the most positions in a task of a stage. */
  public int span(int stage) {
    // Where there is nothing else, the block is the task.
    return isRowWise() ? Integer.MAX_VALUE : spans[stage];
  }

  public Set<MemorySpace> spaces() {
    return spaces;
  }

  /** Returns the multiply-adds of one row. */
  public long multiplyAdds() {
    return multiplyAdds;
  }

  /**
   * Returns the floats that a block of rows needs in {@link MemorySpace#SCRATCH} or {@link
   * MemorySpace#LOCAL}.
   */
  public long floats(MemorySpace space, int block) {
    long floats = space == MemorySpace.SCRATCH ? (long) scratch.width() * block : 0;
    for (int i = 0; space == MemorySpace.LOCAL && i < spans.length; i++) {
      Stage stage = stages.get(i);
      long capacity = Math.min(span(i), (long) block * stage.positions());
      floats = Math.max(floats, stage.workFloats() + capacity * stage.local().width());
    }
    return floats;
  }

  /** Returns how many rows should go through the stages together. */
  public int bestBlock() {
    return bestBlock;
  }

  /** Returns a block near the best that leaves no small remainder of this many rows. */
  public int blockFor(int rows) {
    long even = Math.ceilDiv(rows, Math.max(1, (rows + bestBlock / 2L) / bestBlock));
    boolean tiled = even >= Stage.TILE_ROWS && isRowWise();
    return Math.clamp(
        tiled ? NativeMemory.roundUp(even, Stage.TILE_ROWS) : even, 1, Math.max(1, rows));
  }

  List<Stage> stages() {
    return stages;
  }

  ScratchLayout scratch() {
    return scratch;
  }

  MemorySpace spaceOf(BufferSlice.Buffer buffer) {
    return buffer.space == MemorySpace.SCRATCH && !scratch.contains(buffer)
        ? MemorySpace.LOCAL
        : buffer.space;
  }

  /**
   * Streaming loads are faster from the L3 cache, but slower once weights fill much of that too.
   */
  boolean streams() {
    return weightBytes > Stage.L2_BYTES && weightBytes <= 4 * Stage.L2_BYTES;
  }

  private boolean isRowWise() {
    return stages.size() == 1
        && stages.getFirst().positions() == 1
        && !stages.getFirst().code().getFirst().needsOwnStage();
  }

  /** Enough rows that fetching the weights takes a fraction of the time to use them. */
  private int blockOfShapedRows() {

    long multiplyAddsPerByte =
        weightBytes <= Stage.L2_BYTES / 2 ? 4 : weightBytes <= L3_BYTES ? 16 : 32;
    long amortizingRowCount =
        Math.ceilDiv(
            weightBytes * multiplyAddsPerByte * (hasInt16Layers ? 2 : 1),
            Math.max(1, multiplyAdds));
    long cached = Stage.L2_BYTES / 4 / Math.max(1, (long) scratch.width() * Float.BYTES);
    long maxRowCount = MAX_BLOCK_FLOATS / Math.max(1, scratch.width());
    return Math.clamp(
        Math.min(Math.max(amortizingRowCount, Math.min(cached, 48)), maxRowCount), 1, 192);
  }
}
