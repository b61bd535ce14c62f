package dev.backdrift.bench.kernel;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.backdrift.analysis.timing.Trial;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;

/** oneMKL and the plain C loops of {@code peers.c}. */
final class NativePeers {
  private final SymbolLookup library;

  /** Compiles the library in a temporary directory, against a conda prefix that holds mkl-devel. */
  NativePeers(Path prefix, Path scratch) throws IOException {
    Path source = scratch.resolve("peers.c");
    Path binary = scratch.resolve("libpeers.so");
    try (InputStream in = requireNonNull(NativePeers.class.getResourceAsStream("peers.c"))) {
      Files.copy(in, source, StandardCopyOption.REPLACE_EXISTING);
    }
    Path root = prefix.toAbsolutePath();
    Process compiler =
        new ProcessBuilder(
                "cc",
                "-O3",
                "-march=native",
                "-mprefer-vector-width=512",
                "-Wall",
                "-Wextra",
                "-Werror",
                "-shared",
                "-fPIC",
                "-isystem",
                root + "/include",
                source.toString(),
                "-L" + root + "/lib",
                "-Wl,-rpath," + root + "/lib",
                "-lmkl_rt",
                "-o",
                binary.toString())
            .redirectErrorStream(true)
            .start();
    String messages = new String(compiler.getInputStream().readAllBytes(), UTF_8);
    if (compiler.onExit().join().exitValue() != 0) {
      throw new IllegalStateException("Cannot compile against oneMKL in " + root + ": " + messages);
    }
    library = SymbolLookup.libraryLookup(binary, Arena.global());
  }

  /** Tries every generator, method and tile size on the workload, and returns the fastest. */
  int fastestSetting(StepWorkload workload) {
    int settings = (int) call(function("settings", FunctionDescriptor.of(JAVA_INT)));
    Map<Integer, Trial> trials = new HashMap<>();
    for (int setting = 0; setting < settings; setting++) {
      trials.put(setting, Trial.of(oneMkl(setting, workload)));
    }
    return Collections.min(
            Trial.interleave(trials, 4, 0.003).entrySet(), Map.Entry.comparingByValue())
        .getKey();
  }

  Runnable oneMkl(int setting, StepWorkload workload) {
    MethodHandle step =
        function(
            "stochastic", FunctionDescriptor.of(JAVA_INT, JAVA_INT, ADDRESS, ADDRESS, JAVA_LONG));
    return () -> {
      int status =
          (int) call(step, setting, workload.state, workload.output, (long) workload.count);
      if (status != 0) {
        throw new IllegalStateException("oneMKL returned status " + status);
      }
    };
  }

  /** Returns a call of one of the loops that take some arrays and then a count. */
  Runnable loop(String name, long count, MemorySegment... arrays) {
    MemoryLayout[] layouts = new MemoryLayout[arrays.length + 1];
    Arrays.fill(layouts, ADDRESS);
    layouts[arrays.length] = JAVA_LONG;
    Object[] arguments = Arrays.copyOf(arrays, layouts.length, Object[].class);
    arguments[arrays.length] = count;
    MethodHandle loop = function(name, FunctionDescriptor.ofVoid(layouts));
    return () -> call(loop, arguments);
  }

  private MethodHandle function(String name, FunctionDescriptor descriptor) {
    return Linker.nativeLinker().downcallHandle(library.findOrThrow(name), descriptor);
  }

  private static Object call(MethodHandle function, Object... arguments) {
    try {
      return function.invokeWithArguments(arguments);
    } catch (Throwable e) {
      throw new IllegalStateException(e);
    }
  }
}
