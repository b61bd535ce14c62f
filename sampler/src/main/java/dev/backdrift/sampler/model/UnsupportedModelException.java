package dev.backdrift.sampler.model;

/** An engine cannot run a valid model, though another may. The message names the cause. */
public final class UnsupportedModelException extends IllegalArgumentException {
  /** Creates the exception. */
  public UnsupportedModelException(String message) {
    super(message);
  }
}
