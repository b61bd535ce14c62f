package dev.backdrift.sampler.run;

import dev.backdrift.sampler.data.RowCodec;
import org.jspecify.annotations.Nullable;

/** Converts a tile's final states to samples in the user's units, allocating nothing. */
public final class SampleDecoder {
  /** The array of the states, if the codec decodes in place. */
  public final float[] samples;

  /** The same as doubles; null unless the samples have double columns. */
  public final double @Nullable [] doubleSamples;

  private final RowCodec codec;
  private final float[] states;
  private final @Nullable InputBuffer known;
  private final boolean returnsState;

  /**
   * Decodes from {@code states}, which it may overwrite.
   *
   * @param known values that replace the decoded ones exactly; null for none
   * @param returnsState whether the states are the output, so that nothing is converted
   */
  public SampleDecoder(
      RowCodec codec, float[] states, @Nullable InputBuffer known, boolean returnsState) {
    this.codec = codec;
    this.states = states;
    this.known = known;
    this.returnsState = returnsState;
    int capacity = states.length / codec.modelWidth();
    samples = codec.decodesInPlace() ? states : new float[capacity * codec.userWidth()];
    doubleSamples =
        returnsState || codec.doubleColumns().isEmpty() ? null : new double[samples.length];
  }

  /** Decodes the first rows, and returns the index of the first that overflowed, or -1. */
  public int decode(int rowCount) {
    if (returnsState) {
      return -1;
    }
    if (doubleSamples != null) {
      // This comes first, since the float32 samples may overwrite the states.
      codec.doubleColumns().decode(states, doubleSamples, rowCount);
    }
    int overflowedRow = codec.decode(states, samples, rowCount);
    if (known != null) {
      float[] given = known.given();
      for (int i = 0; i < rowCount * codec.userWidth(); i++) {
        if (!Float.isNaN(given[i])) {
          samples[i] = given[i];
        }
      }
    }
    if (doubleSamples != null) {
      double[] given = known == null ? null : known.givenDoubles();
      codec.doubleColumns().complete(doubleSamples, samples, given, rowCount);
    }
    return overflowedRow;
  }
}
