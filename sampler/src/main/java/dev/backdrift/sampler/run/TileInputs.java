package dev.backdrift.sampler.run;

import dev.backdrift.sampler.data.RowCodec;
import dev.backdrift.sampler.plan.ResolvedPlan;
import java.lang.foreign.Arena;
import java.util.List;
import java.util.stream.Stream;

/** The input buffers of one workspace. */
public final class TileInputs {
  public final List<InputBuffer> conditions;

  /** Initial states, in the model's units. */
  public final InputBuffer start;

  /** Clean samples to noise to the start level. Its capacity is 0 without a start level. */
  public final InputBuffer from;

  /** Known values, with NaN elsewhere. Its capacity is 0 unless the plan imputes. */
  public final InputBuffer known;

  public final boolean imputes;
  private final boolean needsStart;
  private final RowCodec codec;

  /** The conditions first. An array, because an iterator could allocate. */
  private final InputBuffer[] all;

  public TileInputs(
      ModelContext context,
      ResolvedPlan plan,
      ModelLifecycle.SessionLease lease,
      Arena arena,
      int capacity) {
    codec = context.codec();
    needsStart = plan.needsStart();
    imputes = plan.conditioning().passes() > 0;
    conditions = context.openConditions(lease, arena, capacity);
    var states = new InputValidator("the start", codec.modelWidth(), null, false);
    var samples = new InputValidator("the sample to start from", codec.userWidth(), null, false);
    var knownValues = new InputValidator("the known value", codec.userWidth(), null, true);
    start =
        new InputBuffer(lease, states, codec.ofStates(), arena, capacity)
            .withScaleCheck(new StartScaleCheck(context, plan));
    from = new InputBuffer(lease, samples, codec, arena, needsStart ? capacity : 0);
    known = new InputBuffer(lease, knownValues, codec, arena, imputes ? capacity : 0);
    all =
        Stream.concat(conditions.stream(), Stream.of(start, from, known))
            .toArray(InputBuffer[]::new);
  }

  /** Throws unless each input that the plan needs is set for {@code rowCount} rows. */
  public void requireRows(int rowCount) {
    for (int i = 0; i < conditions.size(); i++) {
      all[i].requireRows(rowCount);
    }
    if (from.isSet()) {
      if (start.isSet()) {
        throw new IllegalArgumentException("start and from are both set; set one, not both");
      }
      from.requireRows(rowCount);
    } else if (start.isSet() || needsStart) {
      start.requireRows(rowCount);
    }
    if (imputes) {
      known.requireRows(rowCount);
    }
  }

  /** Returns whether an index of the tile's states is a sampled number: not a class, not known. */
  public boolean isGenerated(int index) {
    return !codec.isClassIndex(index) && (!imputes || known.isMissing(index));
  }

  /** Swaps two rows in the model's buffer of each input. */
  public void swapRows(int first, int second) {
    for (InputBuffer input : all) {
      input.swapRows(first, second);
    }
  }
}
