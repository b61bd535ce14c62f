package dev.backdrift.kernel;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import com.sun.management.ThreadMXBean;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.stream.LongStream;

/** What {@link FreshJvmTest} runs: every operation, in many shapes, on every kind of arena. */
final class KernelWorkload {
  private static final ThreadMXBean THREADS = (ThreadMXBean) ManagementFactory.getThreadMXBean();
  private static final int ROWS = 50;
  private static final int WIDTH = 80;
  private static final int PROBED_WIDTH = 37;
  private static final List<Categories.Column> COLUMNS =
      List.of(
          new Categories.Column(0, 2), new Categories.Column(3, 7), new Categories.Column(10, 70));

  private static final PosteriorCorrector.Parameters PROBE_PARAMETERS =
      new PosteriorCorrector.Parameters(0.5f, 2, 0.01f, 4, 1, 1);

  private final Kernel kernel = new Kernel(Arena.ofShared());
  private final StepTestCase[] scenarios;
  private final MemorySegment logits;
  private final MemorySegment code;
  private final Categories.Logits[] guidedLogits = new Categories.Logits[ROWS];
  private final Categories categories;
  private final PosteriorCorrector probes;

  KernelWorkload() {
    List<Arena> arenas =
        List.of(Arena.ofConfined(), Arena.ofShared(), Arena.ofAuto(), Arena.global());
    scenarios =
        LongStream.range(0, 200)
            .mapToObj(n -> StepTestCase.createRandom(n, arenas))
            .toArray(StepTestCase[]::new);
    Arena arena = Arena.ofConfined();
    logits = arena.allocate(JAVA_FLOAT, ROWS * WIDTH);
    kernel.fillGaussian(logits, 0, ROWS * WIDTH, 30, 0, 0, 0);
    code = arena.allocate(JAVA_FLOAT, ROWS * WIDTH);
    Arrays.setAll(guidedLogits, step -> new Categories.Logits(logits, code, 0.1f * step));
    probes = new PosteriorCorrector(kernel, arena, ROWS, PROBED_WIDTH, 2);
    categories =
        new Categories(kernel, arena, COLUMNS, new Categories.OneHotInput(code, WIDTH, 1, 0), ROWS);
  }

  /**
   * Takes the warm-up mode: {@code explicit}, {@code polluted}, {@code never} or {@code
   * background}.
   */
  public static void main(String[] args) throws IOException {
    KernelWorkload workload = new KernelWorkload();
    long threads = THREADS.getTotalStartedThreadCount();
    switch (args[0]) {
      case "explicit" -> Kernel.warmUp();
      case "polluted" -> {
        TypeProfilePolluter.polluteProfiles();
        Kernel.warmUp();
        mapFile();
      }
      case "never" -> workload.runUntilCompiled();
      default -> {
        Kernel.warmUpInBackground();
        workload.runAllOperations();
        System.out.println("short job compiled: " + (JitWarmUp.getCompiledPasses() != null));
        JitWarmUp.recordScalarWork(1L << 40);
        workload.runUntilCompiled();
      }
    }
    System.out.println("threads: " + (THREADS.getTotalStartedThreadCount() - threads));
    System.out.println("code: " + Kernel.describe());
    System.out.println("compiled: " + (JitWarmUp.getCompiledPasses() != null));
    System.out.println("digest: " + new KernelWorkload().computeDigest());
    System.out.println("classes: " + new KernelWorkload().computeClassDigest());
    System.out.println("probes: " + new KernelWorkload().computeProbeDigest());
    workload.reportAllocation(JitWarmUp.getCompiledPasses() == null ? 3 : 50);
  }

  /** The JVM itself allocates a little when it links a call or submits a method to its compiler. */
  private void reportAllocation(int runCount) {
    runAllOperations();
    long minAllocated = Long.MAX_VALUE;
    long maxAllocated = 0;
    for (int i = 0; i < runCount; i++) {
      long before = THREADS.getCurrentThreadAllocatedBytes();
      runAllOperations();
      long allocated = THREADS.getCurrentThreadAllocatedBytes() - before;
      minAllocated = Math.min(minAllocated, allocated);
      maxAllocated = Math.max(maxAllocated, allocated);
    }
    System.out.println("allocated: " + (maxAllocated < 4096 ? minAllocated : maxAllocated));
  }

  private static void mapFile() throws IOException {
    try (FileChannel file = FileChannel.open(Path.of(System.getProperty("java.home"), "release"))) {
      file.map(FileChannel.MapMode.READ_ONLY, 0, 1, Arena.ofAuto()).load();
    }
  }

  int computeDigest() {
    int digest = 0;
    for (StepTestCase scenario : scenarios) {
      for (int operation = 0; operation < 5; operation++) {
        runOperation(scenario, operation);
        digest = 31 * digest + Arrays.hashCode(scenario.readState());
      }
    }
    return digest;
  }

  private int computeProbeDigest() {
    int digest = 0;
    for (StepTestCase scenario : scenarios) {
      for (int operation = 4; operation < 7; operation++) {
        runOperation(scenario, operation);
        digest = 31 * digest + Arrays.hashCode(scenario.readState());
      }
    }
    return digest;
  }

  private int computeClassDigest() {
    int digest = 0;
    for (int step = 0; step < ROWS; step++) {
      denoiseClasses(step);
      digest = 31 * digest + Arrays.hashCode(code.toArray(JAVA_FLOAT));
    }
    return digest;
  }

  private void denoiseClasses(int step) {
    categories.drawUniforms(0, ROWS, 3, step, 1000L * step);
    categories.denoiseClasses(ROWS - step, step / 50.0, (step + 1) / 50.0, guidedLogits[step]);
    categories.drawUniforms(0, ROWS, 4, step, 0);
    categories.randomizeClasses(ROWS, 0.8);
  }

  private void runUntilCompiled() {
    while (JitWarmUp.getCompiledPasses() == null) {
      runAllOperations();
    }
  }

  private void runAllOperations() {
    for (int step = 0; step < ROWS; step++) {
      denoiseClasses(step);
    }
    for (StepTestCase scenario : scenarios) {
      for (int operation = 0; operation < 7; operation++) {
        runOperation(scenario, operation);
      }
    }
  }

  private void runOperation(StepTestCase s, int operation) {
    MemorySegment state = s.operands().state();
    MemorySegment output = s.operands().output();
    switch (operation) {
      case 0 ->
          kernel.fillGaussian(
              state, s.offset(), s.count(), 2, s.seed(), ~s.draw() >>> 1, s.position());
      case 1 -> s.runStep(kernel);
      case 2 -> kernel.thresholdRows(state, 1, s.count() % 100 + 1, 0.9, 3);
      case 3 -> kernel.scaleValues(state, output, s.offset(), s.count(), 0.7f);
      case 5 ->
          kernel.computeEstimate(0.3f, 0.9f, s.update().clip(), s.operands(), state, s.count());
      case 6 -> runProbes(s);
      default -> {
        output.setAtIndex(JAVA_FLOAT, s.count() / 2, Float.NaN);
        kernel.blendKnown(
            0.5f,
            s.update().c(),
            s.operands(),
            s.offset(),
            s.count(),
            s.seed(),
            s.draw(),
            s.position());
      }
    }
  }

  /** The scenario's output, with NaNs, serves as the known values. */
  private void runProbes(StepTestCase s) {
    MemorySegment state = s.operands().state();
    for (int i = 0; i < s.count(); i += 3) {
      s.operands().output().setAtIndex(JAVA_FLOAT, i, Float.NaN);
    }
    probes.bind(s.operands().output(), Math.min(ROWS, s.count() / PROBED_WIDTH));
    probes.begin(state, logits);
    while (probes.perturbState(state, PROBE_PARAMETERS)) {
      probes.addBasisVector(state, PROBE_PARAMETERS);
    }
    probes.finish(state, state);
  }
}
