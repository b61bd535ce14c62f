package dev.backdrift.nativescore.runtime;

import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.binding.Structures;
import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.compile.PhaseProgram;
import dev.backdrift.sampler.model.WorkerPool;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Runs a session's passes on a worker pool. A stage with many positions is shared by positions,
 * with one meeting at its end. One that has few is bound by its weights, so its layers are shared
 * by columns, with a barrier after each. No sum is ever split, so the bits stay the same.
 *
 * <p>A cancellable pass also splits each long job into slices of shares, and checks for
 * cancellation before each slice. A pool without helpers serves for that alone.
 */
final class ParallelPassExecutor implements WorkerPool.Task {
  /** In nanoseconds: below this, a barrier costs about what parallelism gains. */
  static final double MIN_PARALLEL_NANOS = 1500;

  /** With fewer positions for each worker, fetching the weights takes longer than using them. */
  private static final int FEW_POSITIONS = 64;

  /** The estimated time between two cancellation checks. */
  private static final double SLICE_NANOS = 500_000;

  private static final int WHOLE_STAGE = -1;

  /** The ints between two workers' {@code bd_share}, which lie on cache lines of their own. */
  private static final int SHARE_INTS = 32;

  private static final int FIRST_ROW = field("first_row");
  private static final int ROWS = field("rows");
  private static final int STAGE = field("stage");
  private static final int INSTRUCTION = field("instruction");
  private static final int SHARE = field("share");
  private static final int SHARES = field("shares");

  final WorkerPool workers;
  private final Tier tier;
  private final double minParallelNanos;
  private final MemorySegment shares;

  /** The address of each worker's passes, which differ in their local memory. */
  private final long[] passes;

  // The current job.
  private long passOffset;
  private int time;
  private int firstRow;
  private int rows;
  private int stage;
  private int instruction;
  private int sliceIndex;
  private int sliceCount;
  private @Nullable Runnable cancellationCheck;

  ParallelPassExecutor(
      Tier tier, long[] passes, double minParallelNanos, WorkerPool workers, Arena arena) {
    this.minParallelNanos = minParallelNanos;
    this.tier = tier;
    this.passes = passes.clone();
    // Helpers write their shares, so this view of the memory is not confined to one thread.
    MemorySegment own = NativeMemory.floats((long) passes.length * SHARE_INTS, arena);
    shares = MemorySegment.ofAddress(own.address()).reinterpret(own.byteSize());
    this.workers = workers;
  }

  /** Returns whether a step is long enough to amortize its barriers. */
  static boolean benefitsFromWorkers(PhaseProgram program, int rows) {
    double gain = 0;
    for (PhaseProgram.Step step : program.steps()) {
      gain += estimateNanos(step, rows) - MIN_PARALLEL_NANOS / 3;
    }
    return gain > 2 * MIN_PARALLEL_NANOS;
  }

  /** Returns whether a pass on this many rows is long enough to need cancellation checks. */
  static boolean exceedsOneSlice(PhaseProgram program, int rows) {
    return program.steps().stream().mapToDouble(step -> estimateNanos(step, rows)).sum()
        > SLICE_NANOS;
  }

  /**
   * Runs the pass at {@code offset} bytes in each worker's passes.
   *
   * @param check runs before each slice, and ends the pass by throwing; null for no slices
   */
  void run(
      PhaseProgram program,
      long offset,
      int block,
      int timeIndex,
      int allRows,
      @Nullable Runnable check) {
    cancellationCheck = check;
    passOffset = offset;
    time = timeIndex;
    List<PhaseProgram.Step> steps = program.steps();
    for (firstRow = 0; firstRow < allRows; firstRow += block) {
      rows = Math.min(block, allRows - firstRow);
      for (int first = 0, end = 0; first < steps.size(); first = end) {
        stage = steps.get(first).stage();
        double cost = 0;
        long weightBytes = 0;
        for (; end < steps.size() && steps.get(end).stage() == stage; end++) {
          cost += estimateNanos(steps.get(end), rows);
          weightBytes += steps.get(end).weightBytes();
        }
        long positions = (long) rows * program.positions(stage);
        if (cost >= minParallelNanos
            && weightBytes > 0
            && positions <= program.span(stage)
            && positions < (long) FEW_POSITIONS * workers.size()) {
          for (int i = first; i < end; i++) {
            runJob(steps.get(i).index(), estimateNanos(steps.get(i), rows), 1);
          }
        } else {
          runJob(WHOLE_STAGE, cost, positions / FEW_POSITIONS / workers.size());
        }
      }
    }
  }

  @Override
  public void run(int share, int worker) {
    run(sliceIndex * workers.size() + share, sliceCount * workers.size(), worker);
  }

  private void runJob(int index, double cost, long maxSliceCount) {
    instruction = index;
    if (cost < minParallelNanos) {
      run(0, 1, 0);
      return;
    }
    double idealSliceCount = cancellationCheck == null ? 1 : cost / SLICE_NANOS / workers.size();
    sliceCount = Math.max(1, (int) Math.min(idealSliceCount, (double) maxSliceCount));
    for (sliceIndex = 0; sliceIndex < sliceCount; sliceIndex++) {
      if (cancellationCheck != null) {
        cancellationCheck.run();
      }
      workers.run(this);
    }
  }

  private void run(int share, int count, int worker) {
    long at = (long) worker * SHARE_INTS;
    shares.setAtIndex(JAVA_INT, at + FIRST_ROW, firstRow);
    shares.setAtIndex(JAVA_INT, at + ROWS, rows);
    shares.setAtIndex(JAVA_INT, at + STAGE, stage);
    shares.setAtIndex(JAVA_INT, at + INSTRUCTION, instruction);
    shares.setAtIndex(JAVA_INT, at + SHARE, share);
    shares.setAtIndex(JAVA_INT, at + SHARES, count);
    long pass = passes[instruction == WHOLE_STAGE ? worker : 0] + passOffset;
    tier.runShare(pass, shares.address() + at * Integer.BYTES, time);
  }

  /** Roughly, in nanoseconds. */
  private static double estimateNanos(PhaseProgram.Step step, int rows) {
    return rows * (step.multiplyAdds() / 100.0 + step.values() / 10.0) + step.weightBytes() / 100.0;
  }

  private static int field(String name) {
    return Structures.SHARE.offset(name) / Integer.BYTES;
  }
}
