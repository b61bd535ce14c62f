/* Rounds each of `groups` vectors of `extent` floats, `pitch` apart, to 16-bit integers. Each gets
 * a scale that brings its Euclidean norm to alpha; the scale's inverse follows the last pair, and
 * the next vector starts `out_pitch` floats on. Inputs: the vectors, and [a factor for each
 * channel].
 *
 * A vector that holds NaN or infinity gets an inverse that is not finite, and so do its products.
 */
#ifndef BD_ROUNDING_H
#define BD_ROUNDING_H

#include "norm.h"

INLINE vec balanced(const float *from, const float *factors, ptrdiff_t at, ptrdiff_t count) {
  vec x = load_up_to(from + at, count);
  return factors ? x * load_up_to(factors + at, count) : x;
}

/* Takes up to LANES vectors, so that their norms are found in one. */
INLINE void round_vectors(const task *t, const float *from, const float *factors, float *to,
                          ptrdiff_t vectors) {
  const ptrdiff_t size = t->extent, whole = size / PARTIALS * PARTIALS;
  const ptrdiff_t stride = t->in[0].row_stride, out_stride = t->out.row_stride;
  vec sums[LANES];
  for (ptrdiff_t i = 0; i < vectors; i++) {
    vec partial[PARTS];
    UNROLL for (int part = 0; part < PARTS; part++) partial[part] = splat(0);
    for (ptrdiff_t at = 0; at < whole; at += PARTIALS) {
      UNROLL for (int part = 0; part < PARTS; part++) {
        vec x = balanced(from + i * stride, factors, at + part * LANES, LANES);
        partial[part] = fmadd(x, x, partial[part]);
      }
    }
    UNROLL for (int part = 0; part < PARTS; part++) {
      const ptrdiff_t at = whole + part * LANES;
      if (at >= size) break;
      vec x = balanced(from + i * stride, factors, at, size - at);
      partial[part] = fmadd(x, x, partial[part]);
    }
    sums[i] = join_parts(OF_VALUES, partial);
  }
  /* Squares too small for a float count as zero, so the floor stands for them. */
  const vec norms = square_root(sum_each(sums, vectors) + (float)size * 0x1p-125f);
  const vec scales = t->instruction->alpha / norms, inverses = norms / t->instruction->alpha;
  for (ptrdiff_t i = 0; i < vectors; i++) {
    const vec scale = splat(scales[i]);
    float *pairs = to + i * out_stride;
    ptrdiff_t at = 0;
    for (; at + 2 * LANES <= size; at += 2 * LANES) {
      store(pairs + at / 2,
            round_to_pairs(balanced(from + i * stride, factors, at, LANES) * scale,
                           balanced(from + i * stride, factors, at + LANES, LANES) * scale));
    }
    if (at < size) {
      vec low = balanced(from + i * stride, factors, at, size - at), high = splat(0);
      if (at + LANES < size)
        high = balanced(from + i * stride, factors, at + LANES, size - at - LANES);
      store_up_to(pairs + at / 2, round_to_pairs(low * scale, high * scale), (size - at + 1) / 2);
    }
    pairs[(size + 1) / 2] = inverses[i];
  }
}

OUTLINE int64_t run_rounding(task *t) {
  const bd_instruction *instruction = t->instruction;
  for (ptrdiff_t row = 0; row < t->rows; row += LANES) {
    for (ptrdiff_t group = 0; group < instruction->groups; group++) {
      const float *from = row_of(&t->in[0], row) + group * instruction->pitch;
      float *to = row_of(&t->out, row) + group * instruction->out_pitch;
      if (present(t, 1)) {
        round_vectors(t, from, t->in[1].data + group * t->extent, to,
                      smaller(LANES, t->rows - row));
      } else {
        round_vectors(t, from, NULL, to, smaller(LANES, t->rows - row));
      }
    }
  }
  return 0;
}

#endif
