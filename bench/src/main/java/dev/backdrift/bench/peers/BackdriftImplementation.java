package dev.backdrift.bench.peers;

import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.analysis.timing.Workloads;
import dev.backdrift.sampler.NoiseSource;
import dev.backdrift.sampler.Request;
import java.lang.foreign.MemorySegment;

/** Backdrift as an implementation. */
record BackdriftImplementation(SamplingTask task) implements SamplerImplementation {
  static final String NAME = "Backdrift";

  @Override
  public String name() {
    return NAME;
  }

  @Override
  public Trial createTrial(int rows) {
    return Trial.of(Workloads.call(task.sampler, rows));
  }

  @Override
  public float[] sample(int rows, float[][] conditions, float[][] draws) {
    NoiseSource noise =
        (draw, _, _, into) -> into.copyFrom(MemorySegment.ofArray(draws[(int) draw]));
    Request request =
        task.createBuilder().noise(noise).build().request().start(draws[0]).batch(rows);
    for (int i = 0; i < conditions.length; i++) {
      request.inputRows(task.signature.conditions().get(i).name(), conditions[i]);
    }
    return request.sample(rows);
  }
}
