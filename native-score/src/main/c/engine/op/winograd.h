/* The transforms of Winograd's 3 x 3 convolution (Lavin and Gray, 2016), for tiles of m x m
 * outputs, where m is `function`: 2 or 4. A position is a tile. Between the two transforms, each
 * of a tile's (m + 2)^2 values is one group of a dense layer, `pitch` floats from the next.
 *
 * For m = 4 the points are 0, +-NEAR, +-FAR and infinity, which round less than 1 and 2 do.
 * pack/Winograd.java transforms the weights. */
#ifndef BD_WINOGRAD_H
#define BD_WINOGRAD_H

#include "dense.h"

#define NEAR 0.625f
#define FAR 1.5f

enum { WIDEST_TILE = 6 };

INLINE vec plus_times(vec sum, float factor, vec x) { return fmadd(splat(factor), x, sum); }

/* In place, on values that lie a step apart. */
INLINE void transform_inputs(int m, vec *d, int step) {
  const vec d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step];
  if (m == 2) {
    d[0] = d0 - d2, d[step] = d1 + d2, d[2 * step] = d2 - d1, d[3 * step] = d3 - d1;
    return;
  }
  const vec d4 = d[4 * step], d5 = d[5 * step];
  const float near = NEAR * NEAR, far = FAR * FAR;
  const vec even = plus_times(d4, -far, d2), odd = plus_times(d3, -far, d1);
  const vec far_even = plus_times(d4, -near, d2), far_odd = plus_times(d3, -near, d1);
  d[0] = plus_times(plus_times(d4, -near - far, d2), near * far, d0);
  d[step] = plus_times(even, NEAR, odd);
  d[2 * step] = plus_times(even, -NEAR, odd);
  d[3 * step] = plus_times(far_even, FAR, far_odd);
  d[4 * step] = plus_times(far_even, -FAR, far_odd);
  d[5 * step] = plus_times(plus_times(d5, -near - far, d3), near * far, d1);
}

/* In place, leaving the m results first. */
INLINE void transform_outputs(int m, vec *d, int step) {
  const vec sum = d[step] + d[2 * step], difference = d[step] - d[2 * step];
  if (m == 2) {
    d[0] += sum, d[step] = difference + d[3 * step];
    return;
  }
  const vec far_sum = d[3 * step] + d[4 * step], far_difference = d[3 * step] - d[4 * step];
  d[0] = d[0] + sum + far_sum;
  d[step] = plus_times(difference * NEAR, FAR, far_difference);
  d[2 * step] = plus_times(sum * (NEAR * NEAR), FAR * FAR, far_sum);
  d[3 * step] = plus_times(plus_times(d[5 * step], NEAR * NEAR * NEAR, difference),
                           FAR * FAR * FAR, far_difference);
}

#define EACH_OF(i, count) UNROLL for (int i = 0; i < (count); i++)

INLINE void to_tile(int m, const float *const *from, ptrdiff_t channel, ptrdiff_t count, float *to,
                    ptrdiff_t pitch) {
  const int n = m + 2;
  vec d[WIDEST_TILE * WIDEST_TILE];
  EACH_OF(y, n) {
    EACH_OF(x, n) d[y * n + x] = load_part(from[y * n + x] + channel, count);
    transform_inputs(m, d + y * n, 1);
  }
  EACH_OF(x, n) {
    float *column = to + x * pitch + channel;
    transform_inputs(m, d + x, n);
    EACH_OF(y, n) store(column, d[y * n + x]), column = OPAQUE(column + n * pitch);
  }
}

/* Inputs: the image; for each tile and value an offset into its row, negative for padding; zeros.
 */
INLINE void to_tiles(const task *t, int m) {
  const int values = (m + 2) * (m + 2);
  const ptrdiff_t width = t->width, pitch = t->instruction->pitch;
  const float *zeros = t->in[2].data, *from[WIDEST_TILE * WIDEST_TILE];
  for (ptrdiff_t row = 0; row < t->rows; row++) {
    const float *image = row_of(&t->in[0], row);
    for (ptrdiff_t tile = 0; tile < t->positions; tile++) {
      const int32_t *offsets = table_of(&t->in[1]) + (t->first + tile) * values;
      float *to = row_of(&t->out, row) + tile * t->out.stride;
      EACH_OF(i, values / 4) find_four(image, offsets + 4 * i, zeros, from + 4 * i);
      ptrdiff_t channel = 0;
      for (; channel + LANES <= width; channel += LANES)
        to_tile(m, OPAQUE(&*from), channel, LANES, to, pitch);
      if (channel < width) to_tile(m, OPAQUE(&*from), channel, width - channel, to, pitch);
    }
  }
}

OUTLINE int64_t run_to_tiles(const task *t) {
  if (t->instruction->function == 2) {
    to_tiles(t, 2);
  } else {
    to_tiles(t, 4);
  }
  return 0;
}

/* One row's operands. */
typedef struct {
  float *out;
  const float *bias, *extras[EXTRAS];
  ptrdiff_t stride, strides[EXTRAS];
  int relu;
} ending;

INLINE void from_tile(int m, const float *from, ptrdiff_t pitch, const int32_t *positions,
                      const ending *e, ptrdiff_t channel, ptrdiff_t count) {
  const int n = m + 2;
  vec d[WIDEST_TILE * WIDEST_TILE];
  EACH_OF(x, n) {
    const float *column = from + x * pitch + channel;
    EACH_OF(y, n) d[y * n + x] = load_part(column, count), column = OPAQUE(column + n * pitch);
    transform_outputs(m, d + x, n);
  }
  const vec bias = load(e->bias + channel);
  EACH_OF(y, m) {
    transform_outputs(m, d + y * n, 1);
    EACH_OF(x, m) d[y * n + x] += bias;
  }
#define EACH_OUTPUT(list) EACH_OF(i, m * m) if (list[i] >= 0)
#define OUTPUT d[i / m * n + i % m]
  EACH_OF(kind, EXTRAS) {
    if (!e->extras[kind]) continue;
    const float *extra = e->extras[kind] + channel;
    const int32_t *list = OPAQUE(positions);
    const ptrdiff_t stride = e->strides[kind];
    EACH_OUTPUT(list) {
      const vec x = load_part(extra + list[i] * stride, count);
      OUTPUT = kind == GATE ? OUTPUT * x : OUTPUT + x;
    }
  }
  if (e->relu) EACH_OF(i, m * m) OUTPUT = relu(OUTPUT);
  float *out = e->out + channel;
  const int32_t *list = OPAQUE(positions);
  const ptrdiff_t stride = e->stride;
  EACH_OUTPUT(list) store_part(out + list[i] * stride, OUTPUT, count);
}

/* Inputs as for a dense layer, but in place of weights, for each tile and output its position,
 * negative beyond the image. `count` is 1 for a ReLU. */
INLINE void from_tiles(const task *t, int m) {
  const ptrdiff_t width = t->width, pitch = t->instruction->pitch;
  for (ptrdiff_t row = 0; row < t->rows; row++) {
    ending e = {row_of(&t->out, row), t->in[BIAS].data, {0}, t->out.stride, {0},
                t->instruction->count};
    EACH_OF(i, EXTRAS) {
      if (!present(t, FIRST_EXTRA + i)) continue;
      e.extras[i] = row_of(&t->in[FIRST_EXTRA + i], row);
      e.strides[i] = t->in[FIRST_EXTRA + i].stride;
    }
    for (ptrdiff_t tile = 0; tile < t->positions; tile++) {
      const int32_t *positions = table_of(&t->in[WEIGHTS]) + (t->first + tile) * m * m;
      const float *from = row_of(&t->in[INPUT], row) + tile * t->in[INPUT].stride;
      ptrdiff_t at = 0;
      for (; at + LANES <= width; at += LANES) from_tile(m, from, pitch, positions, &e, at, LANES);
      if (at < width) from_tile(m, from, pitch, positions, &e, at, width - at);
    }
  }
}

OUTLINE int64_t run_from_tiles(const task *t) {
  if (t->instruction->function == 2) {
    from_tiles(t, 2);
  } else {
    from_tiles(t, 4);
  }
  return 0;
}

#endif
