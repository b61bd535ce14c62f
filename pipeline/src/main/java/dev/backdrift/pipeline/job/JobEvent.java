package dev.backdrift.pipeline.job;

import jdk.jfr.Category;
import jdk.jfr.Event;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.Timespan;
import org.jspecify.annotations.Nullable;

/** The flight recorder's account of one run of a job. */
@Name("dev.backdrift.Job")
@Label("Sampling Job")
@Category("Backdrift")
final class JobEvent extends Event {
  @Label("Model")
  @Nullable String model;

  @Label("Output")
  @Nullable String output;

  @Label("Seed")
  long seed;

  @Label("Rows Written by This Run")
  long rows;

  @Label("Failure")
  @Nullable String failure;

  @Label("Elapsed")
  @Timespan
  long elapsed;

  static void emit(String output, JobRecord from, JobRecord to, @Nullable String failure) {
    JobEvent event = new JobEvent();
    event.model = from.notes().get("model");
    event.output = output;
    event.seed = from.seed();
    event.rows = to.done().rows() - from.done().rows();
    event.failure = failure;
    event.elapsed = (long) (1e9 * (to.done().seconds() - from.done().seconds()));
    event.commit();
  }
}
