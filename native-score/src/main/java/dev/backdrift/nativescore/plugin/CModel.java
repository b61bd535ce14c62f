package dev.backdrift.nativescore.plugin;

import static dev.backdrift.nativescore.plugin.ModelHeader.SIGNATURE;
import static dev.backdrift.nativescore.plugin.ModelHeader.TIME;
import static dev.backdrift.nativescore.plugin.ModelHeader.WORKSPACE;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_DOUBLE;

import dev.backdrift.nativescore.binding.Struct;
import dev.backdrift.nativescore.plugin.ModelFunctions.Phase;
import dev.backdrift.nativescore.runtime.TableCache;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;

/** A model that a user's library has created. */
final class CModel implements ScoreModel {
  private static final long MAX_PREPARED_BYTES = 1L << 30;
  private static final int ALIGNMENT = 64;

  private final ModelFunctions functions;
  private final long model;
  private final Signature signature;
  private final int preferredRows;
  private final int preparedFloats;
  private final TableCache<MemorySegment> tables = new TableCache<>();

  private CModel(ModelFunctions functions, long model, Struct.View declared) {
    this.functions = functions;
    this.model = model;
    signature = ModelHeader.readSignature(declared);
    preferredRows = ModelHeader.readCount(declared, "preferred_rows", 1 << 16);
    preparedFloats = ModelHeader.readCount(declared, "prepared_floats", Signature.MAX_WIDTH);
  }

  static CModel create(ModelFunctions functions, Path folder) {
    try (Arena arena = Arena.ofConfined()) {
      long path = arena.allocateFrom(folder.toAbsolutePath().toString()).address();
      MemorySegment declared = SIGNATURE.allocate(1, arena);
      MemorySegment result = arena.allocate(ADDRESS);
      MemorySegment error = arena.allocate(ModelHeader.ERROR_SIZE);
      functions.call(Phase.CREATE, path, declared.address(), result.address(), error);
      long model = result.get(ADDRESS, 0).address();
      try {
        return new CModel(functions, model, SIGNATURE.at(declared, 0));
      } catch (IllegalArgumentException e) {
        functions.call(Phase.DESTROY, model, 0, 0, error);
        throw new IllegalArgumentException(
            functions.library + " gave a bad signature: " + e.getMessage(), e);
      }
    }
  }

  @Override
  public Signature signature() {
    return signature;
  }

  @Override
  public int preferredRows() {
    return preferredRows > 0 ? preferredRows : ScoreModel.super.preferredRows();
  }

  @Override
  public Prepared prepare(List<Time> list) {
    List<Time> times = List.copyOf(list);
    long stride = Math.ceilDiv((long) preparedFloats * Float.BYTES, ALIGNMENT) * ALIGNMENT;
    if (stride * times.size() > MAX_PREPARED_BYTES) {
      throw new IllegalArgumentException(
          "%s prepares %d values for each of %d times, which is over 1 GB; take fewer steps"
              .formatted(functions.library, preparedFloats, times.size()));
    }
    long bytes = (stride + TIME.bytes()) * times.size();
    Supplier<TableCache<MemorySegment>.Entry> acquire =
        () -> tables.acquire(times, bytes, memory -> table(times, stride, memory));
    acquire.get().release();
    return (buffers, arena) -> {
      TableCache<MemorySegment>.Entry entry = acquire.get();
      try {
        return new CSession(entry.getTable(), buffers, arena, entry::release);
      } catch (RuntimeException | Error e) {
        entry.release();
        throw e;
      }
    };
  }

  private MemorySegment table(List<Time> times, long stride, Arena memory) {
    MemorySegment structs = TIME.allocate(times.size(), memory);
    MemorySegment values = memory.allocate(stride * times.size(), ALIGNMENT);
    MemorySegment error = memory.allocate(ModelHeader.ERROR_SIZE);
    for (int i = 0; i < times.size(); i++) {
      long prepared = values.address() + i * stride;
      Struct.View time = TIME.at(structs, i).setLong("prepared", prepared);
      time.slice("input").set(JAVA_DOUBLE, 0, times.get(i).input());
      time.slice("alpha_bar").set(JAVA_DOUBLE, 0, times.get(i).alphaBar());
      functions.call(Phase.PREPARE, model, time.memory().address(), prepared, error);
    }
    return structs;
  }

  @Override
  public void close() {
    functions.call(Phase.DESTROY, model, 0, 0, MemorySegment.NULL);
    tables.close();
  }

  private final class CSession implements Session {
    private final MemorySegment times;
    private final MemorySegment error;
    private final long workspace;
    private final Runnable release;
    private Runnable cancellationCheck = () -> {};

    CSession(MemorySegment times, Buffers buffers, Arena arena, Runnable release) {
      this.times = times;
      this.release = release;
      error = arena.allocate(ModelHeader.ERROR_SIZE);
      Struct.View struct = WORKSPACE.at(WORKSPACE.allocate(1, arena), 0);
      struct.setInt("max_rows", buffers.rows());
      struct.slice("state").set(ADDRESS, 0, buffers.state());
      struct.slice("output").set(ADDRESS, 0, buffers.output());
      for (int i = 0; i < buffers.conditions().size(); i++) {
        struct.slice("conditions").setAtIndex(ADDRESS, i, buffers.conditions().get(i));
      }
      workspace = struct.memory().address();
      functions.call(Phase.OPEN, model, workspace, 0, error);
    }

    @Override
    public void setCancellationCheck(Runnable check) {
      cancellationCheck = check;
    }

    @Override
    public void bind(int rows) {
      functions.call(Phase.BIND, model, workspace, rows, 0, error, cancellationCheck);
    }

    @Override
    public void evaluate(int time, int rows) {
      long address =
          times.address() + Objects.checkIndex((long) time * TIME.bytes(), times.byteSize());
      functions.call(Phase.EVALUATE, model, workspace, address, rows, error, cancellationCheck);
    }

    @Override
    public void close() {
      functions.call(Phase.CLOSE, model, workspace, 0, error);
      release.run();
    }
  }
}
