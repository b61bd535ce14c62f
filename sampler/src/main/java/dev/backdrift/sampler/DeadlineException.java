package dev.backdrift.sampler;

import java.util.concurrent.CancellationException;

/** A call ran past its timeout, and stopped between two steps. */
public final class DeadlineException extends CancellationException {
  DeadlineException() {
    super("sampling ran past its timeout");
  }
}
