package dev.backdrift.pipeline.job;

import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.sampler.InputBindings;
import dev.backdrift.sampler.InputBindings.Target;
import dev.backdrift.sampler.InputBindings.Values;
import java.nio.file.Path;

/**
 * Builds the {@link InputBindings} of a job from values and from {@code .npy} or CSV files. For one
 * thread.
 *
 * <p>A file of one row serves every sample. A file with exactly the run's rows belongs to the run,
 * whatever its first row. A longer file belongs to the whole job, and a run reads the rows that
 * have its own indices, so that shards can share it.
 */
public final class Inputs {
  private InputBindings<Path> bindings = InputBindings.empty();

  /** Starts with no inputs. */
  public Inputs() {}

  /** Gives every sample this condition, in the user's units. */
  public Inputs value(String name, float... row) {
    return update(bindings.withConstant(requireUnbound(name), Values.of(row)));
  }

  /** Does the same, with all digits of the input's double columns. */
  public Inputs value(String name, double[] row) {
    return update(bindings.withConstant(requireUnbound(name), new Values(row)));
  }

  /** Reads a condition from a file, in the user's units. */
  public Inputs file(String name, Path file) {
    return update(bindings.withSource(requireUnbound(name), file));
  }

  /** Reads the initial states from a file, in the model's units. */
  public Inputs start(Path file) {
    return update(bindings.withSource(Target.START, file));
  }

  /**
   * Reads clean samples to start from, in the user's units; the sampler must have a start level.
   */
  public Inputs from(Path file) {
    return update(bindings.withSource(Target.FROM, file));
  }

  /** Reads the values to keep from a file; the sampler must impute. NaN or empty is unknown. */
  public Inputs known(Path file) {
    return update(bindings.withSource(Target.KNOWN, file));
  }

  /** Uses each row of the files for this many consecutive samples. */
  public Inputs repeat(long sampleCount) {
    return update(bindings.withRepeat(sampleCount));
  }

  /** Returns the inputs so far, whose constants are all {@link Values}. */
  public InputBindings<Path> bindings() {
    return bindings;
  }

  private Inputs update(InputBindings<Path> changed) {
    bindings = changed;
    return this;
  }

  private Target requireUnbound(String name) {
    Target target = Target.ofCondition(name);
    require(!bindings.isBound(target), "input '%s' is given twice; give it once", name);
    return target;
  }
}
