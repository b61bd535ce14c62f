package dev.backdrift.kernel;

import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The arrays of one fused step: native segments of floats, all with the same indexing. The caller
 * owns them. The state and the estimate are written, so no other operand may overlap them, except
 * as stated.
 *
 * @param state read, then overwritten
 * @param output the model's output; may be the state itself
 * @param unconditional the output without the condition; null for no guidance
 * @param guidance the weight of the difference between the two outputs
 * @param estimate receives the clean estimate {@code m} when not null
 * @param earlier up to three earlier estimates, newest first; none is {@code estimate}
 * @param head the model's variance head
 * @param noise standard normal values to use in place of the generator's
 */
public record Operands(
    MemorySegment state,
    MemorySegment output,
    @Nullable MemorySegment unconditional,
    float guidance,
    @Nullable MemorySegment estimate,
    List<MemorySegment> earlier,
    @Nullable MemorySegment head,
    @Nullable MemorySegment noise) {

  static final int MAX_EARLIER_COUNT = 3;

  /** Copies the list, and rejects more than three earlier estimates. */
  public Operands {
    earlier = List.copyOf(earlier);
    if (earlier.size() > MAX_EARLIER_COUNT) {
      throw new IllegalArgumentException(
          "earlier must hold at most 3 estimates, got " + earlier.size());
    }
  }

  /** Returns the operands of a step with no guidance, history, head or supplied noise. */
  public static Operands of(MemorySegment state, MemorySegment output) {
    return new Operands(state, output, null, 0, null, List.of(), null, null);
  }
}
