package dev.backdrift.analysis.timing;

import dev.backdrift.sampler.model.Signature;
import java.util.SplittableRandom;

/** Synthetic conditions that differ from row to row and from call to call. For one thread. */
public final class SyntheticConditions {
  private static final int MAX_SETS = 16;
  private static final int MAX_VALUES = 1 << 22;

  private final float[][][] sets;
  private int setIndex;

  /** Makes conditions for calls of this many rows. */
  public SyntheticConditions(Signature signature, int rows) {
    long values =
        (long) rows * signature.conditions().stream().mapToInt(Signature.Condition::width).sum();
    sets = new float[Math.clamp(MAX_VALUES / Math.max(1, values), 1, MAX_SETS)][][];
    SplittableRandom random = new SplittableRandom(0);
    for (int i = 0; i < sets.length; i++) {
      sets[i] =
          signature.conditions().stream()
              .map(condition -> condition.createSyntheticRows(rows, random))
              .toArray(float[][]::new);
    }
  }

  /** Returns the next call's rows for each condition, in the signature's order. */
  public float[][] next() {
    setIndex = (setIndex + 1) % sets.length;
    return sets[setIndex];
  }
}
