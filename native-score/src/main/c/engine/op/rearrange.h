/* Instructions that only move values. */
#ifndef BD_REARRANGE_H
#define BD_REARRANGE_H

#include "../task.h"

/* Positions from `first` on lie side by side in the input, so a square at a time is transposed. */
INLINE void move_squares(const task *t, const float *from, ptrdiff_t count, float *to) {
  const int32_t *channels = table_of(&t->in[1]);
  const ptrdiff_t width = t->width, stride = t->out.stride;
  for (ptrdiff_t at = 0; at < width; at += LANES) {
    vec square[LANES];
    UNROLL for (int i = 0; i < LANES; i++) {
      int32_t offset = at + i < width ? channels[at + i] : -1;
      square[i] = offset < 0 ? splat(0) : load_up_to(from + offset, count);
    }
    transpose(square);
    UNROLL for (int i = 0; i < LANES; i++) {
      if (i < count) store_up_to(to + i * stride + at, square[i], width - at);
    }
  }
}

INLINE void move_channels(const task *t, const float *from, float *to) {
  const int32_t *channels = table_of(&t->in[1]);
  const ptrdiff_t width = t->width, run = t->extent;
  const int repeats = t->instruction->function == BD_REPEATS;
  if (run == 1) {
    for (ptrdiff_t at = 0; at < width; at++)
      to[at] = from && channels[at] >= 0 ? from[channels[at]] : 0;
    return;
  }
  for (ptrdiff_t start = 0; start < width; start += run, channels++) {
    const float *source = from && *channels >= 0 ? from + *channels : NULL;
    for (ptrdiff_t at = 0; at < run; at += LANES) {
      vec x = !source ? splat(0) : repeats ? splat(*source) : load_up_to(source + at, run - at);
      store_up_to(to + start + at, x, run - at);
    }
  }
}

/* Inputs: the values; an offset for each channel, or for each `extent` of them if those are runs
 * or repeats; and [an offset for each position]. A negative offset gives zeros. */
OUTLINE int64_t run_rearrange(const task *t) {
  const int32_t *positions = present(t, 2) ? table_of(&t->in[2]) + t->first : NULL;
  for (ptrdiff_t row = 0; row < t->rows; row++) {
    const float *from = row_of(&t->in[0], row);
    float *to = row_of(&t->out, row);
    for (ptrdiff_t at = 0, count = 1; at < t->positions; at += count) {
      const ptrdiff_t offset = positions ? positions[at] : at * t->in[0].stride;
      if (t->instruction->function == BD_POSITIONS) {
        count = smaller(smaller(LANES, t->positions - at), t->extent - (t->first + at) % t->extent);
        move_squares(t, from + offset, count, to + at * t->out.stride);
      } else {
        move_channels(t, offset < 0 ? NULL : from + offset, to + at * t->out.stride);
      }
    }
  }
  return 0;
}

/* Inputs: the index, and a table of `extent` rows. With `function` 1, -1 is the last row. */
OUTLINE int64_t run_lookup(task *t) {
  for (ptrdiff_t row = 0; row < t->rows; row++) {
    const float given = *row_of(&t->in[0], row), rows = (float)t->extent;
    const float index = given < 0 && t->instruction->function ? given + rows : given;
    if (!(index >= 0 && index < rows) || (float)(int32_t)given != given) {
      return (int64_t)t->extent << 32 | ((bits)splat(given))[0];
    }
    const float *from = t->in[1].data + (ptrdiff_t)index * t->width;
    float *to = row_of(&t->out, row);
    for (ptrdiff_t column = 0; column < t->width; column += LANES) {
      store_up_to(to + column, load_up_to(from + column, t->width - column), t->width - column);
    }
  }
  return 0;
}

#endif
