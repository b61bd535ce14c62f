package dev.backdrift.nativescore.binding;

import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;

/**
 * The functions of {@code engine.h}. The library stays loaded, and addresses travel as numbers, so
 * a call touches no arena's counter.
 */
record NativeLibrary(
    MemorySegment run,
    MemorySegment runShare,
    MemorySegment describe,
    MemorySegment knownAnswer,
    MemorySegment spin) {
  static NativeLibrary load() {
    SymbolLookup symbols = LibraryLoader.load();
    return new NativeLibrary(
        find(symbols, "bd_run"),
        find(symbols, "bd_run_share"),
        find(symbols, "bd_describe"),
        find(symbols, "bd_known_answer"),
        find(symbols, "bd_spin"));
  }

  static long call(MemorySegment function, long a, long b, long c, long d) {
    try {
      return (long) Stub.HANDLE.invokeExact(function, a, b, c, d);
    } catch (RuntimeException | Error e) {
      throw e;
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }

  // The loader keeps the library for as long as this class lives, so the address needs no scope.
  private static MemorySegment find(SymbolLookup symbols, String name) {
    return MemorySegment.ofAddress(
        symbols.find(name).orElseThrow(NativeLibrary::foreignLibrary).address());
  }

  static IllegalStateException foreignLibrary() {
    return new IllegalStateException(
        "the native library is not this version's engine; check " + LibraryLoader.LIBRARY_PROPERTY);
  }

  /** Linked after loading, so that a JVM which denies native access says so at every attempt. */
  private static final class Stub {
    static final MethodHandle HANDLE =
        Linker.nativeLinker()
            .downcallHandle(
                FunctionDescriptor.of(JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));
  }
}
