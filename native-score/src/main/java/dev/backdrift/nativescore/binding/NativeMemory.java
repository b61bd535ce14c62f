package dev.backdrift.nativescore.binding;

import java.lang.foreign.Arena;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;

/** Zeroed memory for the engine, on huge pages where it is large and Linux offers them. */
public final class NativeMemory {
  /** The floats in a cache line, which is also the widest vector. */
  public static final int LINE = 16;

  private static final long HUGE_PAGE = 2 << 20;
  private static final int ADVISE_UNNEEDED = 4;
  private static final int ADVISE_HUGE_PAGES = 14;

  private NativeMemory() {}

  /** Returns floats that are freed with the arena. */
  public static MemorySegment floats(long count, Arena arena) {
    long bytes = count * Float.BYTES;
    if (bytes < 2 * HUGE_PAGE || !System.getProperty("os.name").equals("Linux")) {
      return arena.allocate(bytes, LINE * Float.BYTES);
    }
    // An arena would write its zeros, and so take small pages, before we could ask for large ones.
    long block = NativeLibrary.call(C.CALLOC, bytes + HUGE_PAGE, 1, 0, 0);
    if (block == 0) {
      throw new OutOfMemoryError("cannot allocate " + (bytes >> 20) + " MB for the native engine");
    }
    long start = roundUp(block, HUGE_PAGE);
    NativeLibrary.call(C.MADVISE, start, bytes - bytes % HUGE_PAGE, ADVISE_HUGE_PAGES, 0);
    try {
      return MemorySegment.ofAddress(start)
          .reinterpret(bytes, arena, _ -> free(block, start, bytes));
    } catch (RuntimeException e) {
      free(block, start, bytes);
      throw e;
    }
  }

  /** The C library may keep a freed block for itself, so its pages go back to the system first. */
  private static void free(long block, long start, long bytes) {
    NativeLibrary.call(C.MADVISE, start, bytes - bytes % HUGE_PAGE, ADVISE_UNNEEDED, 0);
    NativeLibrary.call(C.FREE, block, 0, 0, 0);
  }

  public static long roundUp(long value, long multiple) {
    return Math.ceilDiv(value, multiple) * multiple;
  }

  private static final class C {
    static final MemorySegment CALLOC = find("calloc");
    static final MemorySegment FREE = find("free");
    static final MemorySegment MADVISE = find("madvise");

    private static MemorySegment find(String name) {
      return Linker.nativeLinker().defaultLookup().findOrThrow(name);
    }
  }
}
