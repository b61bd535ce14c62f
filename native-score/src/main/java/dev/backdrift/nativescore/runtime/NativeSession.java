package dev.backdrift.nativescore.runtime;

import static dev.backdrift.sampler.text.Checks.require;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.binding.Structures;
import dev.backdrift.nativescore.compile.BufferAssignment;
import dev.backdrift.nativescore.compile.CompiledProgram;
import dev.backdrift.nativescore.compile.MemorySpace;
import dev.backdrift.nativescore.compile.Phase;
import dev.backdrift.nativescore.compile.PhaseProgram;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.WorkerPool;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** One workspace's passes. They are encoded once, so a step is a single call. */
public final class NativeSession implements ScoreModel.Session {
  private static final long PASS_BYTES = Structures.PASS.bytes();
  private static final long ROWS_OF_PASS = Structures.PASS.offset("rows");

  // The passes in memory. A bind runs the first, and a step the others; tabled ones stay empty.
  private static final int CONDITIONS = 0;
  private static final int TIME = 1;
  private static final int JOINT = 2;
  private static final int STATE = 3;

  private static final List<Phase> PHASES =
      List.of(Phase.CONDITIONS, Phase.TIME, Phase.JOINT, Phase.STATE);

  private final PrecomputedTables tables;
  private final CompiledProgram compiled;
  private final int maxRowCount;
  private final MemoryBindings memory;
  private final ConcatenatedRows state;
  private final ConcatenatedRows output;
  private final ContextMapper contexts;
  private final MemorySegment map;
  private final MemorySegment passes;

  private final Runnable release;

  /** Without helpers, it only runs long passes of the conditions in slices. */
  private @Nullable ParallelPassExecutor executor;

  private Runnable cancellationCheck = () -> {};
  private int contextCount;
  private boolean closed;

  /** Opens a session, which runs {@code release} when it no longer needs the tables. */
  NativeSession(
      NetworkSignature signature,
      PrecomputedTables tables,
      Network.Buffers buffers,
      Arena arena,
      Runnable release) {
    this.release = release;
    this.tables = tables;
    compiled = tables.compiled;
    maxRowCount = buffers.rows();
    checkBuffers(buffers);
    state =
        new ConcatenatedRows(
            signature.perEvaluation(), buffers.perEvaluation(), maxRowCount, arena);
    output = new ConcatenatedRows(signature.outputs(), buffers.outputs(), maxRowCount, arena);
    if (output.memory.isReadOnly() || output.memory.asOverlappingSlice(state.memory).isPresent()) {
      throw new IllegalArgumentException("the output must be writable, and apart from the state");
    }
    memory = bindMemory(arena);
    boolean tabled = tables.combinations > 0;
    List<MemorySegment> conditions = List.copyOf(buffers.perBind());
    contexts =
        tabled
            ? new LabelContextMapper(compiled.conditionInputs(), conditions)
            : new HashContextMapper(
                compiled,
                conditions,
                maxRowCount,
                memory.memory(MemorySpace.CONDITION_INPUTS).fill((byte) 0));
    map = NativeMemory.floats(maxRowCount, arena).fill((byte) 0);
    passes = encode(memory, arena);
    if (!tabled && ParallelPassExecutor.exceedsOneSlice(getProgram(CONDITIONS), maxRowCount)) {
      shareWith(new WorkerPool(0, Thread::new), ParallelPassExecutor.MIN_PARALLEL_NANOS, arena);
    }
  }

  @Override
  public void setCancellationCheck(Runnable check) {
    cancellationCheck = check;
  }

  @Override
  public void shareWith(WorkerPool workers, Arena arena) {
    if (ParallelPassExecutor.benefitsFromWorkers(getProgram(STATE), maxRowCount)) {
      shareWith(workers, ParallelPassExecutor.MIN_PARALLEL_NANOS, arena);
    }
  }

  void shareWith(WorkerPool workers, double minParallelNanos, Arena arena) {
    long[] addresses = new long[workers.size()];
    addresses[0] = passes.address();
    for (int helper = 1; helper < addresses.length; helper++) {
      MemoryBindings own =
          memory.withScratchSpace(MemorySpace.LOCAL, maxRowCount, arena, listPrograms());
      addresses[helper] = encode(own, arena).address();
    }
    executor =
        new ParallelPassExecutor(compiled.tier(), addresses, minParallelNanos, workers, arena);
  }

  @Override
  public void bind(int rows) {
    Objects.checkIndex(rows, maxRowCount + 1L);
    if (executor != null) {
      executor.workers.wake();
    }
    contextCount = contexts.assignContexts(rows, map);
    if (contextCount > 0) {
      passes.set(JAVA_INT, JOINT * PASS_BYTES + ROWS_OF_PASS, contextCount);
      run(CONDITIONS, 1, 0, contextCount);
    }
  }

  @Override
  public void evaluate(int time, int rows) {
    Objects.checkIndex(time, tables.times);
    Objects.checkIndex(rows, maxRowCount + 1L);
    state.gatherRows(rows);
    run(TIME, STATE - TIME + 1, time, rows);
    output.scatterRows(rows);
  }

  @Override
  public void close() {
    if (!closed) {
      closed = true;

      release.run();
    }
  }

  /** Has each instruction of a step add its running time to a count. */
  void countTicks(MemorySegment ticks) {
    MemoryBindings.requireFloats("ticks", ticks, 2L * getProgram(STATE).steps().size());
    Structures.PASS.at(passes, STATE).setLong("ticks", ticks.address());
  }

  private void run(int first, int count, int time, int rows) {
    compiled.requireOpen();
    if (closed || !passes.scope().isAlive()) {
      throw new IllegalStateException("the workspace is closed");
    }
    boolean binding = first == CONDITIONS;
    if (executor == null || (!binding && executor.workers.size() == 1)) {
      compiled.tier().run(passes.address() + first * PASS_BYTES, count, time, rows);
      return;
    }
    for (int pass = first; pass < first + count; pass++) {
      PhaseProgram program = getProgram(pass);
      int passRowCount = pass == TIME ? rowBound(pass) : pass == JOINT ? contextCount : rows;
      if (passRowCount > 0) {
        int block = program.blockFor(rowBound(pass));
        Runnable check = binding ? cancellationCheck : null;
        executor.run(program, pass * PASS_BYTES, block, time, passRowCount, check);
      }
    }
  }

  private void checkBuffers(Network.Buffers buffers) {
    require(maxRowCount >= 1, "a workspace needs at least one row, not %d", maxRowCount);
    for (BufferAssignment.ConditionInput input : compiled.conditionInputs()) {
      MemorySegment buffer =
          input.index() < buffers.perBind().size()
              ? buffers.perBind().get(input.index())
              : MemorySegment.NULL;
      MemoryBindings.requireFloats(
          input.condition().name(), buffer, (long) maxRowCount * input.slice().channels());
    }
  }

  private MemoryBindings bindMemory(Arena arena) {
    int rows = maxRowCount;
    MemoryBindings bindings =
        tables.memory.with(MemorySpace.STATE, state.memory).with(MemorySpace.OUTPUT, output.memory);

    if (!tables.timeTabled) {
      bindings = bindings.withRows(MemorySpace.TIME_RESULTS, 1, arena);
    }
    if (tables.combinations == 0) {
      bindings =
          bindings
              .withRows(MemorySpace.CONDITION_INPUTS, rows, arena)
              .withRows(MemorySpace.CONDITION_RESULTS, rows, arena)
              .withRows(MemorySpace.JOINT_RESULTS, rows, arena);
    }
    return bindings.withScratch(rows, arena, listPrograms());
  }

  private PhaseProgram getProgram(int pass) {
    return compiled.getPhaseProgram(PHASES.get(pass));
  }

  private List<PhaseProgram> listPrograms() {
    return IntStream.rangeClosed(0, STATE)
        .filter(pass -> rowBound(pass) > 0)
        .mapToObj(this::getProgram)
        .toList();
  }

  /** Returns the maximum row count of a pass, or 0 if its results are tabled. */
  private int rowBound(int pass) {
    if (pass == TIME) {
      return tables.timeTabled ? 0 : 1;
    }
    return pass != STATE && tables.combinations > 0 ? 0 : maxRowCount;
  }

  private MemorySegment encode(MemoryBindings memory, Arena arena) {
    MemorySegment all = Structures.PASS.allocate(PHASES.size(), arena);
    for (int pass = 0; pass <= STATE; pass++) {
      if (rowBound(pass) > 0) {
        memory.encode(
            all.asSlice(pass * PASS_BYTES),
            getProgram(pass),
            pass == TIME ? 1 : pass == JOINT ? 0 : MemoryBindings.ROWS_OF_CALL,
            rowBound(pass),
            tables.times,
            map.address(),
            tables.combinations > 0 ? tables.combinations : maxRowCount);
      }
    }
    return all;
  }
}
