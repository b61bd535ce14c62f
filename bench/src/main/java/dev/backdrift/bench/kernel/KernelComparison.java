package dev.backdrift.bench.kernel;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.kernel.Kernel;
import dev.backdrift.kernel.Operands;
import dev.backdrift.kernel.Update;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** Times the fused step on one thread, in turns with its peers. */
public final class KernelComparison {
  public static final String BACKDRIFT = "Backdrift";
  public static final String ONE_MKL = "oneMKL";
  public static final String COMMONS_RNG = "Commons RNG";
  public static final String JDK = "JDK";
  public static final String PLAIN_C = "Plain C";

  public static final List<Integer> CACHED_WIDTHS = List.of(2, 7, 64, 1000, 65_536);
  public static final List<Integer> ONE_ROW_WIDTHS = List.of(2, 7, 16, 30, 64);
  public static final int LARGE_WIDTH = 64;

  static final int IN_CACHE = 1 << 14;
  private static final int IN_MEMORY = 1 << 24;
  private static final int ROWS_PER_TRIAL = 512;

  /** What is timed. */
  public enum Kind {
    /** The stochastic step on consecutive rows in cache. */
    IN_CACHE,
    /** The stochastic step on a single row; Backdrift alone. */
    ONE_ROW,
    /** The stochastic step on 64 MB arrays. */
    STOCHASTIC,
    /** This and the rest are steps without noise, on 64 MB arrays. */
    DETERMINISTIC,
    MULTISTEP,
    GUIDED
  }

  /** One trial. */
  public record TrialKey(Kind kind, int width, String implementation) {}

  private final NativePeers peers;
  private final Map<TrialKey, Trial> trials = new LinkedHashMap<>();

  private KernelComparison(NativePeers peers) {
    this.peers = peers;
  }

  /**
   * Returns each trial's best seconds for one value, in about 40 seconds, or under 10 if quick.
   *
   * @param prefix a conda prefix that holds mkl-devel
   * @param scratch an existing directory, for the compiled C
   */
  public static Map<TrialKey, Double> run(Path prefix, Path scratch, boolean quick)
      throws IOException {
    KernelComparison comparison = new KernelComparison(new NativePeers(prefix, scratch));
    Kernel.warmUp();
    try (Arena arena = Arena.ofConfined()) {
      comparison.addTrials(arena);
      return Trial.interleave(comparison.trials, quick ? 2 : 9, quick ? 0.03 : 0.1);
    }
  }

  private void addTrials(Arena arena) {
    int setting = peers.fastestSetting(new StepWorkload(arena, 1, IN_CACHE));
    for (int width : CACHED_WIDTHS) {
      addStochastic(Kind.IN_CACHE, width, new StepWorkload(arena, width, IN_CACHE), setting);
    }
    for (int width : ONE_ROW_WIDTHS) {
      StepWorkload row = new StepWorkload(arena, width, 1);
      Runnable steps =
          () -> {
            for (int i = 0; i < ROWS_PER_TRIAL; i++) {
              row.oneRow();
            }
          };
      add(Kind.ONE_ROW, width, BACKDRIFT, ROWS_PER_TRIAL * width, steps);
    }
    StepWorkload large = new StepWorkload(arena, LARGE_WIDTH, IN_MEMORY);
    addStochastic(Kind.STOCHASTIC, LARGE_WIDTH, large, setting);

    MemorySegment x = large.state;
    MemorySegment out = large.output;
    MemorySegment estimate = large.newArray();
    MemorySegment other = large.newArray();
    Update linear = Update.linear(0.9f, 0.1f, 0);
    float noClip = Float.POSITIVE_INFINITY;
    var secondOrder =
        new Update(1.1f, -0.5f, noClip, 0.5f, 0.3f, 0, -0.1f, 0, 0, 0, Update.Spread.FIXED, 0);
    var multistep = new Operands(x, out, null, 0, estimate, List.of(other), null, null);
    var guided = new Operands(x, out, other, 3, null, List.of(), null, null);
    addPlain(Kind.DETERMINISTIC, large, linear, Operands.of(x, out), x, out);
    addPlain(Kind.MULTISTEP, large, secondOrder, multistep, x, out, estimate, other);
    addPlain(Kind.GUIDED, large, linear, guided, x, out, other);
  }

  private void addStochastic(Kind kind, int width, StepWorkload workload, int setting) {
    add(kind, width, BACKDRIFT, workload.count, workload::backdrift);
    add(kind, width, ONE_MKL, workload.count, peers.oneMkl(setting, workload));
    add(kind, width, COMMONS_RNG, workload.count, workload::commonsRng);
    add(kind, width, JDK, workload.count, workload::jdk);
  }

  /** Adds a step without noise, and the C loop that is named after its kind. */
  private void addPlain(
      Kind kind, StepWorkload workload, Update update, Operands operands, MemorySegment... arrays) {
    Runnable loop = peers.loop(kind.name().toLowerCase(Locale.ROOT), workload.count, arrays);
    Runnable ours = () -> workload.step(update, operands);
    float[] expected = headAfter(loop, workload.state);
    float[] actual = headAfter(ours, workload.state);
    for (int i = 0; i < expected.length; i++) {
      if (!(Math.abs(expected[i] - actual[i]) < 1e-5)) {
        throw new IllegalStateException("The C loop computes another step than " + kind);
      }
    }
    add(kind, LARGE_WIDTH, BACKDRIFT, workload.count, ours);
    add(kind, LARGE_WIDTH, PLAIN_C, workload.count, loop);
  }

  /** Returns the first values of the state after a step, and puts the old ones back. */
  private static float[] headAfter(Runnable step, MemorySegment state) {
    MemorySegment head = state.asSlice(0, Float.BYTES * (long) IN_CACHE);
    float[] before = head.toArray(JAVA_FLOAT);
    step.run();
    float[] after = head.toArray(JAVA_FLOAT);
    head.copyFrom(MemorySegment.ofArray(before));
    return after;
  }

  private void add(Kind kind, int width, String implementation, int values, Runnable work) {
    trials.put(new TrialKey(kind, width, implementation), Trial.of(work).per(values));
  }
}
