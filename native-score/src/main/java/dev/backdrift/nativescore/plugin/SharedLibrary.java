package dev.backdrift.nativescore.plugin;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.io.IOException;
import java.io.OutputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.zip.CRC32C;
import java.util.zip.CheckedInputStream;

/** Opens a user's library, and finds its functions. */
final class SharedLibrary {
  private static final String ENTRY = "backdrift_model";
  private static final Linker LINKER = Linker.nativeLinker();

  /** The system's loader returns a loaded library for its path, whatever the file now holds. */
  private static final Map<Path, Long> LOADED_CHECKSUMS = new ConcurrentHashMap<>();

  private SharedLibrary() {}

  /** Loads the library for good: unloading one that has started threads would crash. */
  static MemorySegment functionTable(Path file) {
    require(Files.isRegularFile(file), "%s: no such library", file);
    Path absolute = file.toAbsolutePath();
    long checksum = computeChecksum(file);
    require(
        LOADED_CHECKSUMS.getOrDefault(absolute, checksum) == checksum,
        "library %s has changed since this process loaded it, and its old code would run; restart the process, or build it under another file name",
        file);
    boolean windows = System.getProperty("os.name").startsWith("Windows");
    MemorySegment entry = windows ? entryOnWindows(file) : Posix.entry(file);
    LOADED_CHECKSUMS.put(absolute, checksum);
    if (entry.address() == 0) {
      throw invalid(
          "%s has no function %s; define it as backdrift_model.h declares it", file, ENTRY);
    }
    MemorySegment table = call(LINKER.downcallHandle(entry, FunctionDescriptor.of(ADDRESS)));
    require(table.address() != 0, "%s: %s returned NULL", file, ENTRY);
    return table;
  }

  private static long computeChecksum(Path file) {
    try (var in = new CheckedInputStream(Files.newInputStream(file), new CRC32C())) {
      in.transferTo(OutputStream.nullOutputStream());
      return in.getChecksum().getValue();
    } catch (IOException e) {
      throw new IllegalArgumentException("cannot read the library " + file + ": " + e, e);
    }
  }

  private static MemorySegment entryOnWindows(Path file) {
    try {
      return SymbolLookup.libraryLookup(file, Arena.global())
          .find(ENTRY)
          .orElse(MemorySegment.NULL);
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "cannot load the library "
              + file
              + ": it must be a DLL for this CPU, and all DLLs that it needs must be on the PATH",
          e);
    }
  }

  /**
   * The JDK's own loader hides why a load failed, and here binds lazily, so that a function missing
   * from the library would end the process at its first use.
   */
  private static final class Posix {
    static final int RTLD_NOW = 2;
    static final MethodHandle DLOPEN =
        bind("dlopen", FunctionDescriptor.of(ADDRESS, ADDRESS, JAVA_INT));
    static final MethodHandle DLSYM =
        bind("dlsym", FunctionDescriptor.of(ADDRESS, ADDRESS, ADDRESS));
    static final MethodHandle DLERROR = bind("dlerror", FunctionDescriptor.of(ADDRESS));

    static MemorySegment entry(Path file) {
      try (Arena arena = Arena.ofConfined()) {
        // A handle's first call links code, which could itself replace the error text.
        call(DLERROR);
        MemorySegment handle =
            call(DLOPEN, arena.allocateFrom(file.toAbsolutePath().toString()), RTLD_NOW);
        if (handle.address() == 0) {
          MemorySegment text = call(DLERROR);
          throw new IllegalArgumentException(
              "cannot load the library "
                  + (text.address() == 0 ? file : text.reinterpret(Long.MAX_VALUE).getString(0)));
        }
        return call(DLSYM, handle, arena.allocateFrom(ENTRY));
      }
    }

    private static MethodHandle bind(String name, FunctionDescriptor type) {
      return LINKER.downcallHandle(LINKER.defaultLookup().findOrThrow(name), type);
    }
  }

  private static MemorySegment call(MethodHandle function, Object... arguments) {
    try {
      return (MemorySegment) function.invokeWithArguments(arguments);
    } catch (Throwable e) {
      throw new IllegalStateException("cannot call the system's library loader", e);
    }
  }
}
