package dev.backdrift.bench.kernel;

import dev.backdrift.kernel.Kernel;
import java.lang.foreign.Arena;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.BenchmarkMode;
import org.openjdk.jmh.annotations.Fork;
import org.openjdk.jmh.annotations.Measurement;
import org.openjdk.jmh.annotations.Mode;
import org.openjdk.jmh.annotations.OperationsPerInvocation;
import org.openjdk.jmh.annotations.OutputTimeUnit;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.Warmup;

/** The stochastic step in cache, for each value; {@link #oneRow} is for a whole row. */
@State(Scope.Thread)
@BenchmarkMode(Mode.AverageTime)
@OutputTimeUnit(TimeUnit.NANOSECONDS)
@OperationsPerInvocation(KernelComparison.IN_CACHE)
@Warmup(iterations = 2, time = 1)
@Measurement(iterations = 3, time = 1)
@Fork(value = 1, jvmArgsPrepend = "--add-modules=jdk.incubator.vector")
public class StepBenchmark {
  /** Must divide 16,384. */
  @Param({"2", "64"})
  public int width;

  private StepWorkload workload;

  @Setup
  public void setUp() {
    Kernel.warmUp();
    workload = new StepWorkload(Arena.ofAuto(), width, KernelComparison.IN_CACHE);
  }

  @Benchmark
  public boolean backdrift() {
    return workload.backdrift();
  }

  @Benchmark
  @OperationsPerInvocation(1)
  public boolean oneRow() {
    return workload.oneRow();
  }

  @Benchmark
  public void jdk() {
    workload.jdk();
  }

  @Benchmark
  public void commonsRng() {
    workload.commonsRng();
  }
}
