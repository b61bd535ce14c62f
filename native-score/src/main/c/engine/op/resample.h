/* Pooling, blending and depthwise convolution. Inputs: the image; for each position and each of
 * `taps` taps an offset into its row, negative for padding; and [weights], one for each entry of
 * that table or, for a filter, a row of channels for each tap. Taps are taken in rising order. */
#ifndef BD_RESAMPLE_H
#define BD_RESAMPLE_H

#include "../functions.h"
#include "../task.h"

enum { PLAIN_SUM = BD_FILTER + 1, MOST_VECTORS = 4 };

/* Computes m vectors of channels, of which the last has `count`, at each of n positions. */
INLINE void resample_tile(const task *t, int mode, int n, int m, const float *image,
                          ptrdiff_t entry, ptrdiff_t channel, ptrdiff_t count, float *to) {
  const ptrdiff_t taps = t->instruction->taps, width = t->width, stride = t->out.stride;
  const int32_t *offsets = table_of(&t->in[1]) + entry;
  const float *weights = mode == BD_FILTER         ? t->in[2].data + channel
                         : mode == BD_WEIGHTED_SUM ? t->in[2].data + entry
                                                   : NULL;
  vec sums[BUNDLE][MOST_VECTORS], filter[MOST_VECTORS];
#define EACH_VECTOR UNROLL for (int i = 0; i < m; i++)
#define COUNT (i == m - 1 ? count : LANES)
  image += channel;
  EACH EACH_VECTOR sums[v][i] = splat(mode == BD_WINDOW_MAXIMUM ? -INFINITE : 0);
  for (ptrdiff_t tap = 0; tap < taps; tap++) {
    if (mode == BD_FILTER)
      EACH_VECTOR filter[i] = load_part(weights + tap * width + i * LANES, COUNT);
    ptrdiff_t at = tap;
    EACH {
      const ptrdiff_t offset = offsets[at];
      if (__builtin_expect(offset >= 0, 1)) EACH_VECTOR {
        const vec x = load_part(image + offset + i * LANES, COUNT), sum = sums[v][i];
        sums[v][i] = mode == BD_FILTER         ? fmadd(x, filter[i], sum)
                     : mode == BD_WEIGHTED_SUM ? fmadd(x, splat(weights[at]), sum)
                     : mode == PLAIN_SUM       ? sum + x
                                               : maximum(sum, x);
      }
      at = OPAQUE(at + taps);
    }
  }
  EACH EACH_VECTOR store_part(to + channel + v * stride + i * LANES, sums[v][i], COUNT);
#undef EACH_VECTOR
#undef COUNT
}

/* Computes all channels at n positions, m vectors at a time while that fits. */
INLINE void resample_positions(const task *t, int mode, int n, int m, ptrdiff_t row,
                               ptrdiff_t first) {
  const float *image = row_of(&t->in[0], row);
  const ptrdiff_t entry = (t->first + first) * t->instruction->taps, width = t->width;
  float *to = row_of(&t->out, row) + first * t->out.stride;
  ptrdiff_t at = 0;
  for (; at + m * LANES <= width; at += m * LANES)
    resample_tile(t, mode, n, m, image, entry, at, LANES, to);
  for (; at < width; at += LANES) resample_tile(t, mode, n, 1, image, entry, at, width - at, to);
}

INLINE void resample(const task *t, int mode) {
  for (ptrdiff_t row = 0; row < t->rows; row++) {
    ptrdiff_t first = 0;
    for (; first + BUNDLE <= t->positions; first += BUNDLE)
      resample_positions(t, mode, BUNDLE, 2, row, first);
    for (; first < t->positions; first++) resample_positions(t, mode, 1, MOST_VECTORS, row, first);
  }
}

OUTLINE int64_t run_resample(const task *t) {
  switch (present(t, 2) || t->instruction->function ? t->instruction->function : PLAIN_SUM) {
    case BD_WEIGHTED_SUM: resample(t, BD_WEIGHTED_SUM); break;
    case BD_WINDOW_MAXIMUM: resample(t, BD_WINDOW_MAXIMUM); break;
    case BD_FILTER: resample(t, BD_FILTER); break;
    default: resample(t, PLAIN_SUM);
  }
  return 0;
}

#endif
