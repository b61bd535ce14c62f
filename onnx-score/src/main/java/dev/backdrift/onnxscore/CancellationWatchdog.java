package dev.backdrift.onnxscore;

import ai.onnxruntime.OrtException;
import ai.onnxruntime.OrtSession.RunOptions;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.LockSupport;
import org.jspecify.annotations.Nullable;

/**
 * Terminates a run of ONNX Runtime at its next node once its cancellation check throws. ONNX
 * Runtime has no callback between nodes, so a daemon thread polls the checks; it ends when idle.
 * Callers never block on it.
 */
final class CancellationWatchdog {
  private static final long POLL_INTERVAL_NANOS = 2_000_000;
  private static final int MAX_IDLE_POLLS = 50;

  private static final Queue<Registration> registrations = new ConcurrentLinkedQueue<>();
  private static final AtomicBoolean running = new AtomicBoolean();

  private CancellationWatchdog() {}

  /** One run, whose options are freed by the last of the caller and the watchdog to use them. */
  static final class Registration implements AutoCloseable {
    final RunOptions options;
    private final OrtLibrary library;
    private final Runnable cancellationCheck;
    private final AtomicInteger referenceCount = new AtomicInteger(1);
    private volatile @Nullable RuntimeException cancellation;

    private Registration(OrtLibrary library, Runnable cancellationCheck) throws OrtException {
      this.library = library;
      this.cancellationCheck = cancellationCheck;
      options = OrtLibrary.createRunOptions();
    }

    /** Throws the exception for which the run was terminated, if it was. */
    void throwIfCancelled() {
      RuntimeException cause = cancellation;
      if (cause != null) {
        // Replaces the watchdog's stack trace with the caller's.
        throw (RuntimeException) cause.fillInStackTrace();
      }
    }

    @Override
    public void close() {
      registrations.remove(this);
      releaseOptions();
    }

    private void poll() {
      try {
        library.requireRunning();
        cancellationCheck.run();
      } catch (RuntimeException e) {
        cancellation = e;
        registrations.remove(this);
        if (referenceCount.getAndUpdate(count -> count == 0 ? 0 : count + 1) > 0) {
          OrtLibrary.terminateRuns(options);
          releaseOptions();
        }
      }
    }

    private void releaseOptions() {
      if (referenceCount.decrementAndGet() == 0) {
        library.releaseResource(options);
      }
    }
  }

  /** Polls {@code cancellationCheck} until the result is closed. */
  static Registration register(OrtLibrary library, Runnable cancellationCheck) throws OrtException {
    Registration registration = new Registration(library, cancellationCheck);
    registrations.add(registration);
    if (running.compareAndSet(false, true)) {
      try {
        Thread.ofPlatform()
            .daemon()
            .name("backdrift-onnx-watchdog")
            .start(CancellationWatchdog::pollUntilIdle);
      } catch (RuntimeException | Error e) {
        running.set(false);
        registration.close();
        throw e;
      }
    }
    return registration;
  }

  private static void pollUntilIdle() {
    do {
      for (int idlePolls = 0; idlePolls < MAX_IDLE_POLLS; ) {
        LockSupport.parkNanos(POLL_INTERVAL_NANOS);
        idlePolls = registrations.isEmpty() ? idlePolls + 1 : 0;
        registrations.forEach(Registration::poll);
      }
      running.set(false);
      // A run that registered just before the flag was cleared has started no thread.
    } while (!registrations.isEmpty() && running.compareAndSet(false, true));
  }
}
