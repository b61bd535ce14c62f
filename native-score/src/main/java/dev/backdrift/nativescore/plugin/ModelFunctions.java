package dev.backdrift.nativescore.plugin;

import static dev.backdrift.sampler.text.Checks.invalid;
import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import dev.backdrift.nativescore.binding.Struct;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandle;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import org.jspecify.annotations.Nullable;

/**
 * Calls into one library's {@code backdrift_functions}, skipping those that it leaves out.
 *
 * <p>Pointers travel as longs, so that calls do not contend on a shared arena's counter. Callers
 * keep the memory alive.
 */
final class ModelFunctions {

  private static final long LOCK_POLL_MILLIS = 5;

  /** One fair lock for each library, since all of its models share its globals. */
  private static final Map<Long, Lock> TURNS = new ConcurrentHashMap<>();

  /** Serves every function: each 64-bit C ABI lets a callee ignore arguments beyond its own. */
  private static final MethodHandle HANDLE =
      Linker.nativeLinker()
          .downcallHandle(
              FunctionDescriptor.of(
                  JAVA_INT, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG, JAVA_LONG));

  /** The table's entries. */
  enum Phase {
    CREATE,
    PREPARE,
    OPEN,
    BIND,
    EVALUATE,
    CLOSE,
    DESTROY;

    String field() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  final Path library;
  private final Map<Phase, MemorySegment> defined = new EnumMap<>(Phase.class);
  private final @Nullable Lock turn;

  // Another version's table may be shorter, so nothing past the version is read before the check.
  ModelFunctions(Path library, MemorySegment pointer) {
    this.library = library;
    Struct.View table =
        ModelHeader.FUNCTIONS.at(pointer.reinterpret(ModelHeader.FUNCTIONS.bytes()), 0);
    int version = table.getInt("version");
    if (version != ModelHeader.VERSION) {
      throw new IllegalArgumentException(
          "%s implements version %d of backdrift_model.h, but this is version %d; rebuild it"
              .formatted(library, version, ModelHeader.VERSION));
    }
    for (Phase phase : Phase.values()) {
      MemorySegment address = table.slice(phase.field()).get(ADDRESS, 0);
      if (address.address() != 0) {
        defined.put(phase, address);
      } else if (phase == Phase.CREATE || phase == Phase.EVALUATE) {
        throw invalid("%s must define %s", library, phase.field());
      }
    }
    turn =
        table.getInt("thread_safe") != 0
            ? null
            : TURNS.computeIfAbsent(pointer.address(), _ -> new ReentrantLock(true));
  }

  /**
   * Calls a phase with those of the arguments that it takes before its error buffer, and throws the
   * text that it leaves in {@code error} if it fails.
   */
  void call(Phase phase, long first, long second, long third, MemorySegment error) {
    call(phase, first, second, third, 0, error, null);
  }

  /** Also runs {@code cancellationCheck} while it waits for a library that is not thread-safe. */
  void call(
      Phase phase,
      long first,
      long second,
      long third,
      long fourth,
      MemorySegment error,
      @Nullable Runnable cancellationCheck) {
    MemorySegment function = defined.get(phase);
    if (function == null) {
      return;
    }
    int status;
    if (turn != null) {
      acquireLock(turn, cancellationCheck);
    }
    try {
      long text = error.address();
      long thirdOrError = phase == Phase.OPEN ? text : third;
      long fourthOrError = phase == Phase.EVALUATE ? fourth : text;
      status = (int) HANDLE.invokeExact(function, first, second, thirdOrError, fourthOrError, text);
    } catch (Throwable e) {
      throw new IllegalStateException("cannot call " + library, e);
    } finally {
      if (turn != null) {
        turn.unlock();
      }
    }
    // These two return void, so their status is undefined.
    if (status != 0 && phase != Phase.CLOSE && phase != Phase.DESTROY) {
      throw failure(phase, status, error);
    }
  }

  private static void acquireLock(Lock lock, @Nullable Runnable cancellationCheck) {
    if (cancellationCheck == null) {
      lock.lock();
      return;
    }
    try {
      while (!lock.tryLock(LOCK_POLL_MILLIS, TimeUnit.MILLISECONDS)) {
        cancellationCheck.run();
      }
    } catch (InterruptedException _) {
      // The check decides whether an interrupt cancels the call.
      Thread.currentThread().interrupt();
      cancellationCheck.run();
      lock.lock();
    }
  }

  private RuntimeException failure(Phase phase, int status, MemorySegment error) {
    String text = ModelHeader.readText(error).strip();
    error.fill((byte) 0);
    String message =
        library + ": " + phase.field() + " failed: " + (text.isEmpty() ? "status " + status : text);
    return phase == Phase.CREATE
        ? new IllegalArgumentException(message)
        : new IllegalStateException(message);
  }
}
