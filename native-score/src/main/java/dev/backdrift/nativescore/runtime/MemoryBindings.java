package dev.backdrift.nativescore.runtime;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.binding.Struct;
import dev.backdrift.nativescore.binding.Structures;
import dev.backdrift.nativescore.compile.CompiledProgram;
import dev.backdrift.nativescore.compile.MemorySpace;
import dev.backdrift.nativescore.compile.PhaseProgram;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;

/** The memory behind the spaces. Immutable. */
record MemoryBindings(CompiledProgram compiled, int times, Map<MemorySpace, Region> regions) {
  /** Has a pass take its number of rows from each call. */
  static final int ROWS_OF_CALL = -1;

  record Region(MemorySegment memory, long perTime) {}

  MemoryBindings(CompiledProgram compiled, int times) {
    this(compiled, times, Map.of(MemorySpace.WEIGHTS, new Region(compiled.constants(), 0)));
  }

  /** Returns a copy in which this memory serves a space at every time. */
  MemoryBindings with(MemorySpace space, MemorySegment memory) {
    return with(space, new Region(memory, 0));
  }

  /** Returns a copy with new rows for a space, which serve at every time. */
  MemoryBindings withRows(MemorySpace space, int rows, Arena arena) {
    return with(space, NativeMemory.floats((long) rows * compiled.stride(space), arena));
  }

  /** Returns a copy with new rows for a space, {@code rows} for each time. */
  MemoryBindings withTable(MemorySpace space, int rows, Arena arena) {
    long perTime = (long) rows * compiled.stride(space);
    return with(space, new Region(NativeMemory.floats(perTime * times, arena), perTime));
  }

  /** Returns a copy with scratch memory for any of these programs on {@code rows} rows. */
  MemoryBindings withScratch(int rows, Arena arena, List<PhaseProgram> programs) {
    return withScratchSpace(MemorySpace.SCRATCH, rows, arena, programs)
        .withScratchSpace(MemorySpace.LOCAL, rows, arena, programs);
  }

  /** Returns a copy with new memory for one of the two scratch spaces. */
  MemoryBindings withScratchSpace(
      MemorySpace space, int rows, Arena arena, List<PhaseProgram> programs) {
    long floats = 0;
    for (PhaseProgram program : programs) {
      floats = Math.max(floats, program.floats(space, program.blockFor(rows)));
    }
    return with(space, NativeMemory.floats(floats, arena));
  }

  MemorySegment memory(MemorySpace space) {
    return region(space).memory();
  }

  /** Runs a program that needs no map on these rows, at each of the first few times. */
  void runOnce(PhaseProgram program, int rows, int timeCount) {
    if (program.length() > 0) {
      try (Arena arena = Arena.ofConfined()) {
        MemorySegment pass = Structures.PASS.allocate(1, arena);
        withScratch(rows, arena, List.of(program))
            .encode(pass, program, rows, rows, timeCount, 0, 0);
        for (int time = 0; time < timeCount; time++) {
          compiled.tier().run(pass.address(), 1, time, 0);
        }
      }
    }
  }

  /**
   * Encodes a {@code bd_pass}, having checked that all memory which it can reach is there.
   *
   * @param rows the pass's rows, or {@link #ROWS_OF_CALL}
   * @param maxRowCount a bound on the rows of every call
   * @param timeCount a bound above the time of every call
   * @param map the address of each row's context
   * @param contexts a bound above the map's values
   */
  @SuppressWarnings("EnumOrdinal")
  void encode(
      MemorySegment pass,
      PhaseProgram program,
      int rows,
      int maxRowCount,
      int timeCount,
      long map,
      int contexts) {
    int block = program.blockFor(maxRowCount);
    Struct.View writer =
        Structures.PASS
            .at(pass, 0)
            .setLong("stages", compiled.getStages(program.phase()).address())
            .setLong("map", map)
            .setInt("length", program.length())
            .setInt("tier", compiled.tier().id())
            .setInt("features", compiled.tier().features())
            .setInt("block", block)
            .setInt("rows", rows);
    for (MemorySpace space : program.spaces()) {
      Region region = region(space);
      long stride = compiled.stride(space);
      long floats =
          switch (space.accessIn(program.phase())) {
            case SHARED -> stride;
            case BY_BLOCK, BY_TASK -> program.floats(space, block);
            case BY_ROW -> maxRowCount * stride;
            case BY_MAP -> contexts * stride;
          };
      requireFloats(space.name(), region.memory(), (timeCount - 1) * region.perTime() + floats);
      Structures.SPACE
          .at(writer.slice("spaces"), space.ordinal())
          .setLong("base", region.memory().address())
          .setLong("per_time", region.perTime() * Float.BYTES);
    }
  }

  static void requireFloats(String name, MemorySegment memory, long floats) {
    if (!memory.isNative()
        || !memory.scope().isAlive()
        || memory.address() % Float.BYTES != 0
        || memory.byteSize() / Float.BYTES < floats) {
      throw new IllegalArgumentException(
          "buffer " + name + " must be live, aligned off-heap memory for " + floats + " floats");
    }
  }

  private MemoryBindings with(MemorySpace space, Region region) {
    Map<MemorySpace, Region> changed = new EnumMap<>(regions);
    changed.put(space, region);
    return new MemoryBindings(compiled, times, changed);
  }

  private Region region(MemorySpace space) {
    Region region = regions.get(space);
    if (region == null) {
      throw new IllegalStateException("no memory serves " + space);
    }
    return region;
  }
}
