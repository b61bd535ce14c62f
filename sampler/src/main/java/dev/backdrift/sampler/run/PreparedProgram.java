package dev.backdrift.sampler.run;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.plan.Program;
import java.lang.foreign.MemorySegment;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A program, and a model that is prepared for it.
 *
 * @param noise null for the seeded generator
 * @param redraws whether an invalid row is drawn again
 * @param outlierTestLevel where {@link DivergenceDetector} evaluates the model, after the program's
 *     times; null if rows are not examined
 */
public record PreparedProgram(
    ModelContext context,
    Program program,
    ScoreModel.Prepared prepared,
    @Nullable Noise noise,
    boolean redraws,
    @Nullable Level outlierTestLevel) {
  /** Writes standard normal values for consecutive rows. */
  @FunctionalInterface
  public interface Noise {
    void fill(long draw, long firstRow, int rows, MemorySegment into);
  }

  public PreparedProgram(
      ModelContext context,
      Program program,
      @Nullable Noise noise,
      boolean redraws,
      @Nullable Level outlierTestLevel) {
    this(
        context,
        program,
        context.prepare(
            program,
            Stream.concat(
                    program.times().stream(),
                    Stream.ofNullable(outlierTestLevel)
                        .map(context.properties().timestepEncoder()::encode))
                .toList()),
        noise,
        redraws,
        outlierTestLevel);
  }

  public boolean redrawsOutliers() {
    return outlierTestLevel != null;
  }
}
