package dev.backdrift.pipeline;

import jdk.jfr.Category;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.Timespan;
import org.jspecify.annotations.Nullable;

/** The flight recorder's event for one attempt to load a model. */
@Name("dev.backdrift.Load")
@Label("Model Load")
@Category("Backdrift")
final class LoadEvent extends Event {
  @Label("Model")
  @Nullable String model;

  @Label("Engine")
  @Nullable String engine;

  @Label("Reason for the Engine")
  @Nullable String reason;

  @Label("Failure")
  @Nullable String failure;

  @Label("Elapsed")
  @Timespan
  long elapsed;

  static void emit(String model, @Nullable Pipeline loaded, @Nullable String failure, long nanos) {
    LoadEvent event = new LoadEvent();
    event.model = model;
    event.engine = loaded == null ? null : loaded.engine();
    event.reason = loaded == null ? null : loaded.engineReason();
    event.failure = failure;
    event.elapsed = nanos;
    event.commit();
  }
}
