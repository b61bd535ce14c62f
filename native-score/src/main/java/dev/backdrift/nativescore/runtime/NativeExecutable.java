package dev.backdrift.nativescore.runtime;

import dev.backdrift.nativescore.compile.CompiledProgram;
import dev.backdrift.nativescore.compile.MemorySpace;
import dev.backdrift.nativescore.compile.Phase;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.report.Int16Report;
import dev.backdrift.nativescore.weights.WeightStore;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkSignature;
import java.lang.foreign.Arena;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** A network at concrete sizes, which the C engine runs. */
public final class NativeExecutable implements Network.Executable {
  private static final long CACHED_STATE_FLOATS = 1 << 16;
  private static final long MAX_CONTEXT_FLOATS = 1 << 22;
  private static final long FLOATS_PER_CALL = 2048;
  private static final long WORK_PER_CALL = 1 << 22;

  private final NetworkSignature signature;
  private final CompiledProgram program;
  private final Arena arena;
  private final TableCache<PrecomputedTables> cache = new TableCache<>();
  private @Nullable Int16Report int16Report;

  private NativeExecutable(NetworkSignature signature, CompiledProgram program, Arena arena) {
    this.signature = signature;
    this.program = program;
    this.arena = arena;
  }

  /** Compiles a network, with some of its layers in 16-bit integers. */
  @SuppressWarnings("MustBeClosedChecker") // The executable owns the arena.
  public static NativeExecutable compile(
      Value output, NetworkSignature signature, Set<Value> int16Layers, WeightStore store) {
    Arena arena = Arena.ofShared();
    try {
      CompiledProgram compiled =
          CompiledProgram.compile(output, signature, int16Layers, store, arena);
      new MemoryBindings(compiled, 1).runOnce(compiled.getPhaseProgram(Phase.CONSTANT), 1, 1);
      return new NativeExecutable(signature, compiled, arena);
    } catch (RuntimeException | Error e) {
      arena.close();
      throw e;
    }
  }

  /** Returns the multiply-adds that depend on the state, for one row. */
  public long multiplyAdds() {
    return program.getPhaseProgram(Phase.STATE).multiplyAdds();
  }

  @Override
  public NetworkSignature signature() {
    return signature;
  }

  @Override
  public Network.Prepared prepare(List<List<Double>> steps) {
    List<List<Double>> times = steps.stream().<List<Double>>map(List::copyOf).toList();
    TableCache<PrecomputedTables>.Entry entry = acquireTables(times);
    if (entry != null) {
      entry.release();
    }
    return (buffers, memory) -> open(times, buffers, memory);
  }

  private TableCache<PrecomputedTables>.@Nullable Entry acquireTables(List<List<Double>> times) {
    program.requireOpen();
    return cache.tryAcquire(
        times,
        PrecomputedTables.bytes(program, times.size(), PrecomputedTables.MAX_BYTES),
        TableCache.MAX_BYTES,
        memory -> new PrecomputedTables(program, times, PrecomputedTables.MAX_BYTES, memory));
  }

  NativeSession open(List<List<Double>> times, Network.Buffers buffers, Arena memory) {
    TableCache<PrecomputedTables>.Entry entry = acquireTables(times);
    if (entry == null) {
      return openWithoutTables(times, buffers, memory);
    }
    try {
      return new NativeSession(signature, entry.getTable(), buffers, memory, entry::release);
    } catch (RuntimeException | Error e) {
      entry.release();
      throw e;
    }
  }

  NativeSession openWithoutTables(List<List<Double>> times, Network.Buffers buffers, Arena memory) {
    return new NativeSession(
        signature, new PrecomputedTables(program, times, 0, memory), buffers, memory, () -> {});
  }

  /** Returns what the trial found, if the model was compiled for 16-bit integers. */
  public Optional<Int16Report> int16Report() {
    return Optional.ofNullable(int16Report);
  }

  /** Called before the model is shared. */
  void setInt16Report(Int16Report report) {
    int16Report = report;
  }

  CompiledProgram program() {
    return program;
  }

  TableCache<PrecomputedTables> cache() {
    return cache;
  }

  @Override
  public int preferredRows() {
    long work = Math.max(1, multiplyAdds());
    long contextWidth =
        (long) program.stride(MemorySpace.CONDITION_INPUTS)
            + program.stride(MemorySpace.CONDITION_RESULTS)
            + program.stride(MemorySpace.JOINT_RESULTS);
    // Wide states should stay in cache between steps, unless the weights are larger still.
    long cachedRowCount =
        Math.min(
            Math.max(work, CACHED_STATE_FLOATS) / signature.evaluationWidth(),
            MAX_CONTEXT_FLOATS / Math.max(1, contextWidth));
    int block = Math.clamp(cachedRowCount, 1, program.getPhaseProgram(Phase.STATE).bestBlock());
    // A small network takes several blocks, since each call and update has a fixed cost.
    long amortizing =
        Math.min(
            FLOATS_PER_CALL / (signature.evaluationWidth() + contextWidth), WORK_PER_CALL / work);
    return block * (int) Math.max(1, amortizing / block);
  }

  @Override
  public void close() {
    if (arena.scope().isAlive()) {
      cache.close();
      arena.close();
    }
  }
}
