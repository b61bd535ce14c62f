package dev.backdrift.cli.bench;

import dev.backdrift.pipeline.Pipeline;
import java.util.OptionalLong;

/**
 * A model to time.
 *
 * @param multiplyAdds for one row and model call, where the engine counts them
 */
public record BenchmarkModel(Pipeline model, String engine, OptionalLong multiplyAdds) {
  public static BenchmarkModel of(Pipeline model) {
    return new BenchmarkModel(model, model.engine(), model.multiplyAdds());
  }
}
