/* Instructions over groups of `extent` neighbouring columns. Whatever the vector width, column c of
 * a group goes to partial result c mod 16, and the sixteen are then halved four times. */
#ifndef BD_NORM_H
#define BD_NORM_H

#include "../functions.h"
#include "../task.h"

enum { PARTIALS = 16, PARTS = PARTIALS / LANES };

/* What is folded over a group, in terms of d = (x - origin) - mean. A peak is the largest
 * value too, found sooner because it need not keep NaN. */
enum fold { OF_VALUES, OF_DIFFERENCES, OF_SQUARES, OF_CENTERED_SQUARES, LARGEST, PEAK };

INLINE vec combine(enum fold fold, vec a, vec b) {
  return fold == LARGEST ? maximum(a, b) : fold == PEAK ? at_least(a, b) : a + b;
}

INLINE vec include(enum fold fold, vec partial, vec x, vec origin, vec mean) {
  if (fold == OF_DIFFERENCES || fold == OF_CENTERED_SQUARES) x -= origin;
  if (fold == OF_CENTERED_SQUARES) x -= mean;
  if (fold == OF_SQUARES || fold == OF_CENTERED_SQUARES) return fmadd(x, x, partial);
  return combine(fold, partial, x);
}

/* Halves the sixteen partial results as far as whole vectors do that. */
INLINE vec join_parts(enum fold fold, vec *partial) {
  UNROLL for (int half = PARTS / 2; half > 0; half /= 2) {
    UNROLL for (int i = 0; i < half; i++) partial[i] = combine(fold, partial[i], partial[i + half]);
  }
  return partial[0];
}

INLINE float join_lanes(enum fold fold, vec all) {
  if (LANES > 8) all = combine(fold, all, EXCHANGE(all, 8));
  if (LANES > 4) all = combine(fold, all, EXCHANGE(all, 4));
  all = combine(fold, all, EXCHANGE(all, 2));
  return combine(fold, all, EXCHANGE(all, 1))[0];
}

/* Does the same to each of 1 to LANES vectors, and returns the sums as lanes of one. */
INLINE vec sum_each(vec *sums, ptrdiff_t count) {
  if (count == 1) return splat(join_lanes(OF_VALUES, sums[0]));
  for (ptrdiff_t i = count; i < LANES; i++) sums[i] = splat(0);
  UNROLL for (int half = LANES / 2; half > 0; half /= 2) {
    UNROLL for (int i = 0; i < half; i++) {
      sums[i] = ZIP(sums[i], sums[i + half], 0) + ZIP(sums[i], sums[i + half], 1);
    }
  }
  return sums[0];
}

INLINE float fold_group(enum fold fold, const float *x, ptrdiff_t count, float mean) {
  vec partial[PARTS], origin = splat(*x);
  UNROLL for (int i = 0; i < PARTS; i++) partial[i] = splat(fold >= LARGEST ? -INFINITE : 0);
  for (; count >= PARTIALS; count -= PARTIALS, x += PARTIALS) {
    UNROLL for (int i = 0; i < PARTS; i++) {
      partial[i] = include(fold, partial[i], load(x + i * LANES), origin, splat(mean));
    }
  }
  UNROLL for (int i = 0; i < PARTS; i++) {
    ptrdiff_t left = count - i * LANES;
    if (left <= 0) break;
    vec grown = include(fold, partial[i], load_up_to(x + i * LANES, left), origin, splat(mean));
    partial[i] = choose(first_lanes(left), grown, partial[i]);
  }
  return join_lanes(fold, join_parts(fold, partial));
}

INLINE void reduce(const task *t, enum fold fold) {
  for (ptrdiff_t row = 0; row < t->rows; row++) {
    const float *from = row_of(&t->in[0], row);
    float *to = row_of(&t->out, row);
    for (ptrdiff_t group = 0; group < t->width; group++) {
      to[group] = fold_group(fold, from + group * t->extent, t->extent, 0);
    }
  }
}

OUTLINE int64_t run_sum(task *t) { return reduce(t, OF_VALUES), 0; }

OUTLINE int64_t run_largest(task *t) { return reduce(t, LARGEST), 0; }

/* Each stage of a group waits for the one before, so several rows take each stage together: as
 * many as stay in the L1 cache. */
enum { ROWS_IN_STEP = 16, FLOATS_IN_STEP = 2048 };

/* One group in each of up to ROWS_IN_STEP rows. */
typedef struct {
  ptrdiff_t first, rows, column;
  const float *from[ROWS_IN_STEP];
} stripe;

INLINE void softmax(const task *t, const stripe *s) {
  const ptrdiff_t count = t->extent;
  float found[ROWS_IN_STEP], *to[ROWS_IN_STEP];
  for (ptrdiff_t r = 0; r < s->rows; r++) found[r] = fold_group(PEAK, s->from[r], count, 0);
  for (ptrdiff_t r = 0; r < s->rows; r++) {
    to[r] = row_of(&t->out, s->first + r) + s->column;
    for (ptrdiff_t at = 0; at < count; at += LANES) {
      vec below = load_up_to(s->from[r] + at, count - at) - found[r];
      exp_of_bounded(1, &below);
      store_up_to(to[r] + at, below, count - at);
    }
  }
  for (ptrdiff_t r = 0; r < s->rows; r++) found[r] = 1 / fold_group(OF_VALUES, to[r], count, 0);
  for (ptrdiff_t r = 0; r < s->rows; r++) {
    for (ptrdiff_t at = 0; at < count; at += LANES) {
      store_up_to(to[r] + at, load_up_to(to[r] + at, count - at) * found[r], count - at);
    }
  }
}

/* Centering measures from the group's first value, so that a common offset costs no accuracy. */
INLINE void normalize(const task *t, const stripe *s, int centered) {
  const ptrdiff_t count = t->extent, rows = s->rows;
  const float share = 1 / (float)count, epsilon = t->instruction->alpha;
  float mean[ROWS_IN_STEP], gain[ROWS_IN_STEP];
  for (ptrdiff_t r = 0; r < rows; r++) {
    mean[r] = centered ? fold_group(OF_DIFFERENCES, s->from[r], count, 0) * share : 0;
  }
  for (ptrdiff_t r = 0; r < rows; r++) {
    float sum = fold_group(centered ? OF_CENTERED_SQUARES : OF_SQUARES, s->from[r], count, mean[r]);
    gain[r] = 1 / __builtin_sqrtf(sum * share + epsilon);
  }
  for (ptrdiff_t r = 0; r < rows; r++) {
    const float *from = s->from[r];
    const float *scale = present(t, 1) ? row_of(&t->in[1], s->first + r) + s->column : NULL;
    const float *shift = present(t, 2) ? row_of(&t->in[2], s->first + r) + s->column : NULL;
    float *to = row_of(&t->out, s->first + r) + s->column;
    vec origin = splat(*from), center = splat(mean[r]), factor = splat(gain[r]);
    ptrdiff_t at = 0;
    /* The usual case, since scales and shifts mostly move into the next layer. */
    for (; !scale && !shift && at + LANES <= count; at += LANES) {
      store(to + at, (centered ? (load(from + at) - origin) - center : load(from + at)) * factor);
    }
    for (; at < count; at += LANES) {
      vec x = load_up_to(from + at, count - at);
      x = (centered ? (x - origin) - center : x) * factor;
      if (scale) x *= load_up_to(scale + at, count - at);
      if (shift) x += load_up_to(shift + at, count - at);
      store_up_to(to + at, x, count - at);
    }
  }
}

INLINE void map_groups(const task *t, int opcode) {
  stripe s;
  const ptrdiff_t together = smaller(ROWS_IN_STEP, (FLOATS_IN_STEP - 1) / t->extent + 1);
  for (s.first = 0; s.first < t->rows; s.first += together) {
    s.rows = smaller(together, t->rows - s.first);
    for (s.column = 0; s.column < t->width; s.column += t->extent) {
      for (ptrdiff_t r = 0; r < s.rows; r++) s.from[r] = row_of(&t->in[0], s.first + r) + s.column;
      if (opcode == BD_SOFTMAX) {
        softmax(t, &s);
      } else {
        normalize(t, &s, opcode == BD_LAYER_NORM);
      }
    }
  }
}

OUTLINE int64_t run_softmax(task *t) { return map_groups(t, BD_SOFTMAX), 0; }

/* Inputs: the values, [scale], [shift]; alpha is epsilon. */
OUTLINE int64_t run_layer_norm(task *t) { return map_groups(t, BD_LAYER_NORM), 0; }

OUTLINE int64_t run_rms_norm(task *t) { return map_groups(t, BD_RMS_NORM), 0; }

/* Sums and sums of squares of one vector of channels over some positions, measured from `origin`.
 * Position p goes to partial result p mod 4. */
INLINE void add_moments(const float *from, ptrdiff_t stride, ptrdiff_t positions, vec origin,
                        ptrdiff_t count, vec *sum, vec *squares) {
  vec first[4], second[4];
  UNROLL for (int i = 0; i < 4; i++) first[i] = second[i] = splat(0);
  for (ptrdiff_t at = 0; at < positions; at += 4) {
    UNROLL for (int i = 0; i < 4; i++) {
      if (at + i >= positions) break;
      vec x = load_up_to(from + (at + i) * stride, count) - origin;
      first[i] += x;
      second[i] = fmadd(x, x, second[i]);
    }
  }
  *sum += (first[0] + first[1]) + (first[2] + first[3]);
  *squares += (second[0] + second[1]) + (second[2] + second[3]);
}

/* Of `taps` positions of `width` channels, writes for each channel minus its group's mean, and then
 * for each channel its group's gain; alpha is epsilon. A position here is `pitch` channels. */
OUTLINE int64_t run_moments(const task *t) {
  enum { BATCH = 32 }; /* positions summed apart, which keeps reading nearly in order */
  const ptrdiff_t length = t->instruction->taps, stride = t->in[0].stride, group = t->extent;
  const ptrdiff_t from = t->first * t->instruction->pitch;
  const ptrdiff_t to = smaller(t->width, from + t->positions * t->instruction->pitch);
  const float share = 1 / (float)length, group_share = 1 / (float)group;
  for (ptrdiff_t row = 0; row < t->rows; row++) {
    const float *x = row_of(&t->in[0], row);
    float *means = row_of(&t->out, row), *spreads = means + t->width;
    for (ptrdiff_t first = 0; first < length; first += BATCH) {
      for (ptrdiff_t at = from; at < to; at += LANES) {
        const ptrdiff_t count = to - at, positions = smaller(BATCH, length - first);
        const vec origin = load_up_to(x + at, count);
        vec sum = first ? load_up_to(means + at, count) : splat(0);
        vec squares = first ? load_up_to(spreads + at, count) : splat(0);
        if (count >= LANES && positions == BATCH) {
          add_moments(x + first * stride + at, stride, BATCH, origin, LANES, &sum, &squares);
        } else {
          add_moments(x + first * stride + at, stride, positions, origin, count, &sum, &squares);
        }
        if (first + positions == length) {
          squares = relu(squares - sum * sum * share) * share;
          sum = origin + sum * share;
        }
        store_up_to(means + at, sum, count);
        store_up_to(spreads + at, squares, count);
      }
    }
    for (ptrdiff_t at = from; at < to; at += group) {
      const float apart = fold_group(OF_DIFFERENCES, means + at, group, 0) * group_share;
      const float variance = (fold_group(OF_CENTERED_SQUARES, means + at, group, apart) +
                              fold_group(OF_VALUES, spreads + at, group, 0)) * group_share;
      const vec center = splat(-(means[at] + apart));
      const vec gain = splat(1 / __builtin_sqrtf(variance + t->instruction->alpha));
      for (ptrdiff_t i = 0; i < group; i += LANES) {
        store_up_to(means + at + i, center, group - i);
        store_up_to(spreads + at + i, gain, group - i);
      }
    }
  }
  return 0;
}

#endif
