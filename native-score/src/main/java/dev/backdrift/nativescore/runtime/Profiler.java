package dev.backdrift.nativescore.runtime;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.compile.Phase;
import dev.backdrift.nativescore.compile.PhaseProgram;
import dev.backdrift.nativescore.report.StepCost;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.Function;

/** Times each instruction of a step. */
public final class Profiler {
  private static final long NANOSECONDS = 300_000_000;

  private Profiler() {}

  /** Runs {@code rows} synthetic rows for about 0.3 s, and returns each instruction's best time. */
  public static List<StepCost> profile(NativeExecutable model, int rows) {
    List<PhaseProgram.Step> steps = model.program().getPhaseProgram(Phase.STATE).steps();
    List<Double> time =
        new ArrayList<>(Collections.nCopies(model.signature().perStep().size(), 1.0));
    time.addAll(List.of(0.5, 0.5));
    try (Arena arena = Arena.ofConfined();
        NativeSession session =
            model.open(
                List.of(time), createSyntheticBuffers(model.signature(), rows, arena), arena)) {
      MemorySegment ticks = arena.allocate(JAVA_LONG, steps.size());
      session.countTicks(ticks);
      session.bind(rows);
      long[] best = new long[steps.size()];
      Arrays.fill(best, Long.MAX_VALUE);
      long nanos = 0;
      long allTicks = 1;
      for (int round = 0; round < 5 || nanos < NANOSECONDS; round++) {
        ticks.fill((byte) 0);
        long start = System.nanoTime();
        session.evaluate(0, rows);
        nanos += System.nanoTime() - start;
        for (int i = 0; i < best.length; i++) {
          allTicks += ticks.getAtIndex(JAVA_LONG, i);
          best[i] = Math.min(best[i], ticks.getAtIndex(JAVA_LONG, i));
        }
      }
      double secondsPerTick = nanos * 1e-9 / rows / allTicks;
      List<StepCost> costs = new ArrayList<>();
      for (PhaseProgram.Step step : steps) {
        double seconds = best[costs.size()] * secondsPerTick;
        costs.add(new StepCost(step.kind(), step.detail(), seconds, step.multiplyAdds()));
      }
      return costs;
    }
  }

  private static Network.Buffers createSyntheticBuffers(
      NetworkSignature signature, int rows, Arena arena) {
    Random random = new Random(1);
    Function<List<Signature.Condition>, List<MemorySegment>> allocate =
        tensors ->
            tensors.stream()
                .map(tensor -> MemorySegment.ofArray(tensor.createSyntheticRows(rows, random)))
                .map(values ->
                    NativeMemory.floats(values.byteSize() / Float.BYTES, arena).copyFrom(values))
                .toList();
    return new Network.Buffers(
        rows,
        allocate.apply(signature.perBind()),
        allocate.apply(signature.perEvaluation()),
        allocate.apply(signature.outputs()));
  }
}
