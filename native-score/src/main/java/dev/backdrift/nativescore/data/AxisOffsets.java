package dev.backdrift.nativescore.data;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The offset in memory of each index along an axis: a start, plus a term for each of the axis's
 * factors. A factor is a size with a stride or, for padding and irregular indices, with a table.
 * Immutable, and equal to any axis with the same start and factors.
 */
public final class AxisOffsets {
  /** The offset of an index that reads zero. */
  public static final int GAP = Integer.MIN_VALUE;

  /** One index, at offset 0. */
  public static final AxisOffsets UNIT = new AxisOffsets(0, List.of());

  private static final int[] NO_TABLE = {};

  private final int start;

  /** From the outermost. None has size 1, and no two could be merged. */
  private final List<Factor> factors;

  private final int size;

  @SuppressWarnings("ArrayRecordComponent")
  private record Factor(int size, int stride, int[] table) {
    boolean isTable() {
      return table.length > 0;
    }

    int at(int index) {
      return isTable() ? table[index] : index * stride;
    }

    long findExtremeOffset(boolean highest) {
      long found = 0;
      for (int offset : isTable() ? table : new int[] {at(size - 1)}) {
        found = offset == GAP ? found : highest ? Math.max(found, offset) : Math.min(found, offset);
      }
      return found;
    }
  }

  private AxisOffsets(int start, List<Factor> inputFactors) {
    this.start = start;
    factors = new ArrayList<>(inputFactors.size());
    int product = 1;
    for (Factor factor : inputFactors) {
      product = Math.multiplyExact(product, factor.size);
      Factor outer = factors.isEmpty() ? null : factors.getLast();
      if (factor.size == 1) {
        continue;
      }
      if (outer != null
          && !outer.isTable()
          && !factor.isTable()
          && outer.stride == (long) factor.stride * factor.size) {
        factors.set(
            factors.size() - 1, new Factor(outer.size * factor.size, factor.stride, NO_TABLE));
      } else {
        factors.add(factor);
      }
    }
    size = product;
  }

  /** Returns an axis of one or more indices, evenly spaced from 0. */
  public static AxisOffsets strided(int size, int stride) {
    Objects.checkIndex(0, size);
    return new AxisOffsets(0, List.of(new Factor(size, stride, NO_TABLE)));
  }

  /** Returns the offsets from 0 up. */
  public static AxisOffsets contiguous(int size) {
    return strided(size, 1);
  }

  /** Returns an axis with these offsets, as strides where they have them. Not all may be gaps. */
  public static AxisOffsets of(int[] offsets) {
    int first = 0;
    while (offsets[first] == GAP) {
      first++;
    }
    int[] rest = new int[offsets.length];
    for (int i = 0; i < rest.length; i++) {
      rest[i] = offsets[i] == GAP ? GAP : offsets[i] - offsets[first];
    }
    List<Factor> innermostFirst = new ArrayList<>();
    for (int run = findStridedRunLength(rest); run > 1; run = findStridedRunLength(rest)) {
      innermostFirst.add(new Factor(run, rest[1], NO_TABLE));
      int[] outer = new int[rest.length / run];
      for (int i = 0; i < outer.length; i++) {
        outer[i] = rest[i * run];
      }
      rest = outer;
    }
    innermostFirst.add(new Factor(rest.length, 0, rest));
    return new AxisOffsets(offsets[first], innermostFirst.reversed());
  }

  /** Returns the length of the evenly spaced runs that make up a table, or 1. */
  private static int findStridedRunLength(int[] table) {
    int run = table.length;
    for (int i = 0; i < table.length && run > 1; i++) {
      if (table[i] == GAP) {
        return 1;
      }
      if (i > 0 && (long) table[i] - table[i - 1] != table[1]) {
        run = gcd(run, i);
      }
    }
    return run;
  }

  /** Returns the axis that runs through all of these, the last one fastest. */
  public static AxisOffsets product(List<AxisOffsets> axes) {
    List<Factor> all = new ArrayList<>();
    int start = 0;
    for (AxisOffsets axis : axes) {
      all.addAll(axis.factors);
      start += axis.start;
    }
    return new AxisOffsets(start, all);
  }

  /** Returns the axis that runs through another one for each index of this one. */
  public AxisOffsets then(AxisOffsets inner) {
    return product(List.of(this, inner));
  }

  public int size() {
    return size;
  }

  /** Returns the offset of the first index that is no gap. */
  public int start() {
    return start;
  }

  public AxisOffsets startingAt(int offset) {
    return new AxisOffsets(offset, factors);
  }

  /** Returns the offset of an index, or {@link #GAP}. */
  public int at(int index) {
    int offset = start;
    int rest = index;
    for (int i = factors.size() - 1; i >= 0; i--) {
      Factor factor = factors.get(i);
      int term = factor.at(rest % factor.size);
      if (term == GAP) {
        return GAP;
      }
      offset += term;
      rest /= factor.size;
    }
    return offset;
  }

  /** Returns the offsets of a range of indices. */
  public int[] offsets(int from, int count) {
    int[] offsets = new int[count];
    Factor inner = factors.isEmpty() ? null : factors.getLast();
    for (int i = 0; i < count; ) {
      int offset = at(from + i);
      int end =
          inner == null || inner.isTable() || offset == GAP
              ? i + 1
              : Math.min(count, i + inner.size - (from + i) % inner.size);
      for (int stride = inner == null ? 0 : inner.stride; i < end; offset += stride) {
        offsets[i++] = offset;
      }
    }
    return offsets;
  }

  public long minOffset() {
    return findExtremeOffset(false);
  }

  public long maxOffset() {
    return findExtremeOffset(true);
  }

  private long findExtremeOffset(boolean highest) {
    long found = start;
    for (Factor factor : factors) {
      found += factor.findExtremeOffset(highest);
    }
    return found;
  }

  public boolean hasGaps() {
    for (Factor factor : factors) {
      for (int offset : factor.table) {
        if (offset == GAP) {
          return true;
        }
      }
    }
    return false;
  }

  /** Returns whether the offsets are evenly spaced. */
  public boolean isStrided() {
    return factors.isEmpty() || (factors.size() == 1 && !factors.getFirst().isTable());
  }

  /** Returns the distance between neighbours in the innermost factor; 0 for a table. */
  public int stride() {
    return factors.isEmpty() ? 0 : factors.getLast().stride;
  }

  /** Returns the size of the innermost factor. */
  public int innermostSize() {
    return factors.isEmpty() ? 1 : factors.getLast().size;
  }

  /** Returns whether the offsets follow each other without a gap. */
  public boolean isContiguous() {
    return size == 1 || (isStrided() && stride() == 1);
  }

  /** Returns whether all indices have one offset. */
  public boolean isBroadcast() {
    return isStrided() && stride() == 0;
  }

  /** Returns the largest number that divides every distance between two offsets. */
  public int strideGcd() {
    int grain = 0;
    for (Factor factor : factors) {
      grain = gcd(grain, factor.stride);
      for (int offset : factor.table) {
        grain = offset == GAP ? grain : gcd(grain, offset);
      }
    }
    return grain;
  }

  /**
   * Returns, in rising order, the inner sizes at which a factor ends, or passes from the channels
   * of one position to the next position.
   */
  public List<Integer> findSplitSizes(int channels) {
    List<Integer> cuts = new ArrayList<>();
    int inner = 1;
    for (Factor factor : factors.reversed()) {
      int within = countWithinPosition(factor, channels);
      if (within > 1 && within < factor.size) {
        cuts.add(inner * within);
      }
      inner *= factor.size;
      cuts.add(inner);
    }
    return cuts;
  }

  private static int countWithinPosition(Factor factor, int channels) {
    int step = Math.abs(factor.stride);
    return step > 0 && channels % step == 0 && factor.size % (channels / step) == 0
        ? channels / step
        : factor.size;
  }

  /** Returns the outer axis, which keeps the start, and the inner; or null if there are none. */
  public AxisOffsets @Nullable [] split(int innerSize) {
    List<Factor> outer = new ArrayList<>(factors);
    List<Factor> innermostFirst = new ArrayList<>();
    for (int rest = innerSize; rest > 1; ) {
      if (outer.isEmpty()) {
        return null;
      }
      Factor factor = outer.removeLast();
      if (rest % factor.size == 0) {
        innermostFirst.add(factor);
        rest /= factor.size;
      } else if (factor.size % rest == 0 && !factor.isTable()) {
        innermostFirst.add(new Factor(rest, factor.stride, NO_TABLE));
        outer.add(new Factor(factor.size / rest, factor.stride * rest, NO_TABLE));
        rest = 1;
      } else {
        return null;
      }
    }
    return new AxisOffsets[] {
      new AxisOffsets(start, outer), new AxisOffsets(0, innermostFirst.reversed())
    };
  }

  /** Returns evenly spaced indices if that takes no table, and otherwise null. */
  public @Nullable AxisOffsets slice(int from, int count, int step) {
    if (isStrided()) {
      return strided(count, count == 1 ? 0 : stride() * step).startingAt(at(from));
    }
    AxisOffsets[] parts = step == 1 ? split(gcd(gcd(from, count), size)) : null;
    if (parts == null || parts[1].size == 1) {
      return null;
    }
    AxisOffsets outer = parts[0].slice(from / parts[1].size, count / parts[1].size, 1);
    return outer == null ? null : outer.then(parts[1]);
  }

  /** Returns any indices, among which may be gaps; or null if all read zero. */
  public @Nullable AxisOffsets gather(int[] indices) {
    int[] offsets = new int[indices.length];
    boolean any = false;
    for (int i = 0; i < offsets.length; i++) {
      offsets[i] = indices[i] == GAP ? GAP : at(indices[i]);
      any |= offsets[i] != GAP;
    }
    return any ? of(offsets) : null;
  }

  /** Returns the axis without its broadcast factors, and the view that broadcasts them again. */
  public AxisOffsets[] removeBroadcasts() {
    List<Factor> kept = new ArrayList<>();
    List<Factor> view = new ArrayList<>();
    int stride = 1;
    for (Factor factor : factors.reversed()) {
      boolean repeats = !factor.isTable() && factor.stride == 0;
      view.add(new Factor(factor.size, repeats ? 0 : stride, NO_TABLE));
      if (!repeats) {
        kept.add(factor);
        stride *= factor.size;
      }
    }
    return new AxisOffsets[] {
      new AxisOffsets(start, kept.reversed()), new AxisOffsets(0, view.reversed())
    };
  }

  /**
   * Counts each whole position of so many channels as {@code positionWeight}, and each channel as
   * {@code channelWeight}. Sums of such axes are right only if no channel passes its position.
   */
  public AxisOffsets reweighted(int channels, int positionWeight, int channelWeight) {
    List<Factor> result = new ArrayList<>();
    for (Factor factor : factors) {
      if (factor.isTable()) {
        int[] table = factor.table.clone();
        for (int i = 0; i < table.length; i++) {
          table[i] = reweightOffset(table[i], channels, positionWeight, channelWeight);
        }
        result.add(new Factor(factor.size, 0, table));
      } else {
        int within = countWithinPosition(factor, channels);
        int outer = within == factor.size ? 0 : factor.stride * within;
        for (int[] part : new int[][] {{factor.size / within, outer}, {within, factor.stride}}) {
          int stride = reweightOffset(part[1], channels, positionWeight, channelWeight);
          result.add(new Factor(part[0], stride, NO_TABLE));
        }
      }
    }
    return new AxisOffsets(reweightOffset(start, channels, positionWeight, channelWeight), result);
  }

  private static int reweightOffset(
      int offset, int channels, int positionWeight, int channelWeight) {
    return offset == GAP
        ? GAP
        : offset / channels * positionWeight + offset % channels * channelWeight;
  }

  /**
   * Returns whether axes that are summed can be {@link #reweighted} for positions that lie further
   * apart: no sum carries from the channels into the position, and no stride is broken.
   */
  public static boolean canReweight(List<AxisOffsets> axes, int channels) {
    long lowest = 0;
    long highest = 0;
    for (AxisOffsets axis : axes) {
      AxisOffsets within = axis.reweighted(channels, 0, 1);
      lowest += within.minOffset();
      highest += within.maxOffset();
      if (axis.isStrided()
          && (within.factors.size() > 1 || (axis.isContiguous() && !within.isContiguous()))) {
        return false;
      }
    }
    return lowest >= 0 && highest < channels;
  }

  /** Returns the axis with every offset multiplied. */
  public AxisOffsets times(int factor) {
    return reweighted(1, factor, 0);
  }

  private static int gcd(int a, int b) {
    return b == 0 ? Math.abs(a) : gcd(b, a % b);
  }

  @Override
  public boolean equals(Object other) {
    if (!(other instanceof AxisOffsets that)
        || start != that.start
        || factors.size() != that.factors.size()) {
      return false;
    }
    for (int i = 0; i < factors.size(); i++) {
      Factor a = factors.get(i);
      Factor b = that.factors.get(i);
      if (a.size != b.size || a.stride != b.stride || !Arrays.equals(a.table, b.table)) {
        return false;
      }
    }
    return true;
  }

  @Override
  public int hashCode() {
    return (start * 31 + size) * 31 + stride();
  }

  @Override
  public String toString() {
    StringBuilder text = new StringBuilder().append(start);
    for (Factor factor : factors) {
      text.append(" + ").append(factor.size).append(factor.isTable() ? " listed" : " by ");
      text.append(factor.isTable() ? "" : factor.stride);
    }
    return text.toString();
  }
}
