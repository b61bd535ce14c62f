package dev.backdrift.sampler;

import dev.backdrift.kernel.Kernel;
import dev.backdrift.kernel.Operands;
import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.run.ModelEvaluator;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;

/** The standard normal on the first k of d coordinates, and zero on the others. */
public record GaussianModel(int k, int d) implements ClosedFormModel {
  /** Below this width, a kernel call for each row costs more than a second pass. */
  private static final int NARROW = 128;

  /** Refuses a k outside 0 to d, and a d beyond the limit of a row. */
  public GaussianModel {
    if (k < 0 || k > Signature.of(d).width()) {
      throw new IllegalArgumentException("k must be from 0 to d = " + d + ", not " + k);
    }
  }

  @Override
  public Signature signature() {
    return Signature.of(d);
  }

  @Override
  public Prepared prepare(List<Time> times) {
    double[] signals = times.stream().mapToDouble(time -> Math.sqrt(time.alphaBar())).toArray();
    return (buffers, arena) ->
        d < NARROW || k == d ? byTile(buffers, arena, signals) : byRow(buffers, arena, signals);
  }

  /** Scales every column, then blends zeros in off the subspace. */
  private Session byTile(Buffers buffers, Arena arena, double[] signals) {
    Kernel kernel = new Kernel(arena);
    MemorySegment zeros = ModelEvaluator.allocateMatrix(arena, k < d ? buffers.rows() : 0, d);
    for (long i = 0; i < zeros.byteSize() / Float.BYTES; i++) {
      zeros.setAtIndex(ValueLayout.JAVA_FLOAT, i, i % d < k ? Float.NaN : 0);
    }
    Operands offSubspace = Operands.of(buffers.output(), zeros);
    return (time, rows) -> {
      kernel.scaleValues(
          buffers.output(), buffers.state(), 0, (long) rows * d, (float) signals[time]);
      if (k < d) {
        kernel.blendKnown(1, 0, offSubspace, 0, (long) rows * d, 0, 0, 0);
      }
    };
  }

  /** Touches the subspace alone, as the rest of the output is zero at every time. */
  private Session byRow(Buffers buffers, Arena arena, double[] signals) {
    Kernel kernel = new Kernel(arena);
    buffers.output().fill((byte) 0);
    return (time, rows) -> {
      for (long row = 0; row < rows; row++) {
        kernel.scaleValues(buffers.output(), buffers.state(), row * d, k, (float) signals[time]);
      }
    };
  }

  @Override
  public RowSource data(long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    return (into, rows) -> {
      Arrays.fill(into, 0, rows * d, 0);
      for (int row = 0; row < rows; row++) {
        for (int column = 0; column < k; column++) {
          into[row * d + column] = (float) random.nextGaussian();
        }
      }
    };
  }

  double uncertainty(Level level) {
    return level.noiseVariance() * k / d;
  }
}
