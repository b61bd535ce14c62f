package dev.backdrift.onnxscore;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import ai.onnxruntime.OrtEnvironment;
import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtLoggingLevel;
import ai.onnxruntime.OrtSession.RunOptions;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.Optional;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * ONNX Runtime's process-wide state: started without telemetry, and kept alive until the last call
 * has returned. The process's exit runs the library's destructors, which would crash a running
 * call.
 */
final class OrtLibrary {

  /** The index of {@code CreateEnv} in {@code OrtApi}, a table that only ever grows at its end. */
  private static final int CREATE_ENV_INDEX = 3;

  private static @Nullable OrtLibrary instance;

  final OrtEnvironment environment;

  /** Shared by all runs that the watchdog does not poll, so that one flag terminates them. */
  final RunOptions runOptions;

  private final AtomicInteger activeCallCount = new AtomicInteger();
  private volatile boolean exiting;

  /** Work inside the native library. */
  @FunctionalInterface
  interface Call<T> {
    T run() throws OrtException;
  }

  private OrtLibrary() throws OrtException {
    disableTelemetry();
    environment = OrtEnvironment.getEnvironment();
    environment.setTelemetry(false);
    retainEnvironment();
    runOptions = createRunOptions();
  }

  /** The caller must {@link #releaseResource} the result. */
  static RunOptions createRunOptions() throws OrtException {
    RunOptions options = new RunOptions();
    options.setLogLevel(OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL);
    return options;
  }

  /** Makes every run that uses {@code options} fail at its next node. */
  static void terminateRuns(RunOptions options) {
    try {
      options.setTerminate(true);
    } catch (OrtException e) {
      System.getLogger(OrtLibrary.class.getName())
          .log(System.Logger.Level.DEBUG, "RunOptions.setTerminate failed, so runs complete", e);
    }
  }

  static synchronized OrtLibrary getInstance() {
    if (instance == null) {
      try {
        OrtLibrary library = new OrtLibrary();
        Runtime.getRuntime()
            .addShutdownHook(new Thread(library::awaitActiveCalls, "backdrift-onnx-exit"));
        instance = library;
      } catch (OrtException | LinkageError e) {
        throw new IllegalStateException(
            "ONNX Runtime cannot start (" + e + "). " + describeLikelyCause(), e);
      }
    }
    return instance;
  }

  private static String describeLikelyCause() {
    return System.getProperty("os.name").startsWith("Mac")
            && !System.getProperty("os.arch").equals("aarch64")
        ? "It has no build for Intel Macs, nor for an Intel JDK on an Arm Mac"
        : "If the temporary directory forbids execution, move it with -Djava.io.tmpdir=DIR";
  }

  /** Runs native work, or throws once the JVM is exiting. */
  <T> T callNative(Call<T> call) throws OrtException {
    activeCallCount.incrementAndGet();
    try {
      if (!exiting) {
        return call.run();
      }
    } catch (OrtException e) {
      if (!exiting) {
        throw e;
      }
    } finally {
      activeCallCount.decrementAndGet();
    }
    throw createExitException();
  }

  /** Throws once the JVM is exiting. */
  void requireRunning() {
    if (exiting) {
      throw createExitException();
    }
  }

  private static IllegalStateException createExitException() {
    return new IllegalStateException("ONNX Runtime has stopped, because the JVM is exiting");
  }

  /** Frees a native object, or leaves that to the exit if it has begun. */
  void releaseResource(AutoCloseable resource) {
    activeCallCount.incrementAndGet();
    try {
      if (!exiting) {
        resource.close();
      }
    } catch (Exception e) {
      throw new IllegalStateException("ONNX Runtime could not free " + resource, e);
    } finally {
      activeCallCount.decrementAndGet();
    }
  }

  private void awaitActiveCalls() {
    exiting = true;
    terminateRuns(runOptions);
    while (activeCallCount.get() > 0) {
      LockSupport.parkNanos(1_000_000);
    }
  }

  /** Only this variable stops the upload at start-up; the API's switch comes too late for it. */
  private static void disableTelemetry() {
    String variable = "ORT_DISABLE_TELEMETRY";
    SymbolLookup c = Linker.nativeLinker().defaultLookup();
    if (System.getenv(variable) == null) {
      // Windows has the second name. The environment keeps the string itself, so it is never freed.
      invokeFunction(
          c.find("putenv").orElseGet(() -> c.findOrThrow("_putenv")),
          FunctionDescriptor.of(JAVA_INT, ADDRESS),
          Arena.global().allocateFrom(variable + "=1"));
    }
  }

  /**
   * The Java binding frees the environment in a shutdown hook of its own, concurrently with running
   * calls. The environment is reference-counted, so a second reference that is never released
   * neutralizes that hook.
   */
  private static void retainEnvironment() {
    Optional<MemorySegment> getApiBase = SymbolLookup.loaderLookup().find("OrtGetApiBase");
    if (getApiBase.isEmpty()) {
      System.getLogger(OrtLibrary.class.getName())
          .log(
              System.Logger.Level.WARNING,
              "ONNX Runtime belongs to another class loader: stop sampling before the JVM exits");
      return;
    }
    try (Arena arena = Arena.ofConfined()) {
      Object base = invokeFunction(getApiBase.get(), FunctionDescriptor.of(ADDRESS));
      Object api =
          invokeFunction(readTableEntry(base, 0), FunctionDescriptor.of(ADDRESS, JAVA_INT), 1);
      invokeFunction(
          readTableEntry(api, CREATE_ENV_INDEX),
          FunctionDescriptor.of(ADDRESS, JAVA_INT, ADDRESS, ADDRESS),
          OrtLoggingLevel.ORT_LOGGING_LEVEL_WARNING.getValue(),
          arena.allocateFrom("backdrift"),
          arena.allocate(ADDRESS));
    }
  }

  private static MemorySegment readTableEntry(Object table, int index) {
    return ((MemorySegment) table)
        .reinterpret((index + 1) * ADDRESS.byteSize())
        .getAtIndex(ADDRESS, index);
  }

  private static Object invokeFunction(
      MemorySegment function, FunctionDescriptor type, Object... values) {
    try {
      return Linker.nativeLinker().downcallHandle(function, type).invokeWithArguments(values);
    } catch (Throwable e) {
      throw new IllegalStateException("ONNX Runtime cannot start: " + e.getMessage(), e);
    }
  }
}
