/* Dense layers and convolutions.
 *
 * Each of `groups` groups reads `extent` inputs, `pitch` apart from the next group's, and writes
 * `width` outputs, `out_pitch` apart. In int16 an input is a pair, and a scale follows the last.
 * Weights go group by group; so does the bias, and in int16 the columns' scales follow it.
 *
 * A convolution has a table, of lists with an entry for each of `count` positions: first the
 * position that it really stands for, and then for each of `taps` taps an offset into the input's
 * row, which is negative for padding. */
#ifndef BD_DENSE_H
#define BD_DENSE_H

#include "../task.h"

enum { INPUT, WEIGHTS, BIAS, FIRST_EXTRA, TABLE = FIRST_EXTRA + EXTRAS, ZEROS };

enum { CHUNK = 256, TAPS_LISTED = 9 * CHUNK };

/* Up to CHUNK positions of any rows. */
typedef struct {
  const float *in[CHUNK], *extras[EXTRAS][CHUNK];
  float *out[CHUNK];
  const float *tapped[TAPS_LISTED];
  ptrdiff_t first;
} chunk;

typedef int64_t four_pointers __attribute__((vector_size(32), aligned(8), may_alias));

INLINE void list_rows(const view *v, ptrdiff_t first, ptrdiff_t count, const float **list) {
  const view local = *v;
  ptrdiff_t i = 0;
  if (!local.map && count >= 4) {
    const int64_t bytes = local.row_stride * (int64_t)sizeof(float);
    four_pointers next =
        (intptr_t)row_of(&local, first) + (four_pointers){0, bytes, 2 * bytes, 3 * bytes};
    for (; i + 4 <= count; i += 4, next += 4 * bytes) *(four_pointers *)(list + i) = next;
  }
  for (; i < count; i++) list[i] = row_of(&local, first + i);
}

/* A convolution goes through all rows at each position, whose padding they share. */
INLINE void list_positions(const task *t, ptrdiff_t first, const sweep *s, chunk *c) {
  const ptrdiff_t inner = s->zeros ? t->rows : t->positions;
  ptrdiff_t slow = first / inner, fast = first % inner;
  c->first = first;
  for (ptrdiff_t i = 0; i < s->rows; i++) {
    ptrdiff_t row = s->zeros ? fast : slow, position = s->zeros ? slow : fast;
    c->in[i] = row_of(&t->in[INPUT], row) + (s->zeros ? 0 : position * t->in[INPUT].stride);
    if (s->zeros) position = table_of(&t->in[TABLE])[t->first + position] - t->first;
    c->out[i] = t->out.data + row * t->out.row_stride + position * t->out.stride;
    UNROLL for (int e = 0; e < EXTRAS; e++) {
      const view *extra = &t->in[FIRST_EXTRA + e];
      if (s->extras[e]) c->extras[e][i] = row_of(extra, row) + position * extra->stride;
    }
    if (++fast == inner) fast = 0, slow++;
  }
}

/* Takes the inputs from `first` on, of `all`, to the group's columns from `from` to `to`. */
INLINE void sweep_columns(const task *t, sweep *s, const multiplier *m, ptrdiff_t group,
                          ptrdiff_t first, ptrdiff_t all, ptrdiff_t from, ptrdiff_t to) {
  const ptrdiff_t padded = (t->width + LANES - 1) / LANES * LANES, whole = padded / PANEL * PANEL;
  const float *weights = t->in[WEIGHTS].data + group * padded * all;
  const float *bias = present(t, BIAS) ? t->in[BIAS].data : NULL;
  s->between_panels = all * PANEL;
  s->last_panel = weights + whole * all + first * (padded - whole);
  for (ptrdiff_t column = from; column < to; column += s->columns) {
    const ptrdiff_t left = to - column, paired = (left + LANES - 1) / (2 * PANEL) * (2 * PANEL);
    const int few = !s->zeros && (s->rows == 1 || (s->rows <= FEW_ROWS && paired > 0));
    s->columns = smaller(left, !few ? PANEL : s->rows == 1 ? left : paired);
    s->weights = column < whole ? weights + column * all + first * PANEL : s->last_panel;
    s->ahead =
        (uintptr_t)s->weights + (uintptr_t)(all * smaller(PANEL, padded - column)) * sizeof(float);
    s->column = group * t->instruction->out_pitch + column;
    s->bias = bias ? bias + group * padded + column : NULL;
    s->scales =
        t->instruction->function & BD_INT16 ? s->bias + t->instruction->groups * padded : NULL;
    (few ? m->few_rows : m->panel)(s);
  }
}

/* Turns offsets into pointers, in vectors: one by one, that takes as long as the transform. */
INLINE void find_four(const float *image, const int32_t *offsets, const float *zeros,
                      const float **found) {
  typedef int32_t narrow __attribute__((vector_size(16), aligned(4), may_alias));
  const four_pointers offset = __builtin_convertvector(*(const narrow *)offsets, four_pointers);
  const four_pointers gap = offset < 0;
  *(four_pointers *)found = (gap & (intptr_t)zeros) | (~gap & ((intptr_t)image + offset * 4));
}

INLINE void list_taps(const task *t, const sweep *s, chunk *c, ptrdiff_t first_tap) {
  const ptrdiff_t count = s->rows, rows = t->rows, start = c->first / rows, late = c->first % rows;
  const float *zeros = s->zeros, **found = c->tapped;
  for (ptrdiff_t tap = first_tap; tap < first_tap + s->taps; tap++, found += count) {
    const int32_t *offsets =
        table_of(&t->in[TABLE]) + (1 + tap) * t->instruction->count + t->first + start;
    ptrdiff_t i = 0;
    for (; rows == 1 && i + 4 <= count; i += 4, offsets += 4)
      find_four(c->in[0], offsets, zeros, found + i);
    for (ptrdiff_t end = rows == 1 ? i + 1 : rows - late; i < count; end += rows, offsets++) {
      const ptrdiff_t offset = *offsets, last = smaller(end, count);
      if (offset < 0) for (; i < last; i++) found[i] = zeros;
      for (; i < last; i++) found[i] = c->in[i] + offset;
    }
  }
}

INLINE const multiplier *multiplier_of(const task *t) {
  return t->instruction->function & BD_INT16 ? t->integers : &FLOATS;
}

INLINE void sweep_chunk(const task *t, sweep *s, chunk *c) {
  const bd_instruction *instruction = t->instruction;
  const multiplier *m = multiplier_of(t);
  const ptrdiff_t taps = instruction->taps, depth = t->extent, all = taps * depth;
  const ptrdiff_t together =
      taps == 1 || depth >= SLAB ? 1 : smaller(SLAB / depth, TAPS_LISTED / s->rows);
  ptrdiff_t group = 0, groups = instruction->groups, from = 0, to = t->width;
  if (t->shares > 1 && groups > 1) {
    group = groups * t->share / t->shares;
    groups = groups * (t->share + 1) / t->shares;
  } else if (t->shares > 1) {
    const ptrdiff_t panels = (to + PANEL - 1) / PANEL;
    from = panels * t->share / t->shares * PANEL;
    to = smaller(to, panels * (t->share + 1) / t->shares * PANEL);
  }
  for (ptrdiff_t tap = 0; tap < taps; tap += together) {
    s->taps = smaller(together, taps - tap);
    if (s->zeros) list_taps(t, s, c, tap);
    for (ptrdiff_t own = group; own < groups; own++) {
      s->scale_at = own * instruction->pitch + depth;
      for (ptrdiff_t k = 0; k < depth; k += SLAB) {
        const ptrdiff_t first = tap * depth + k;
        s->depth = smaller(SLAB, depth - k);
        s->shift = own * instruction->pitch + k;
        s->resumes = first > 0;
        s->finishes = first + s->taps * s->depth == all && present(t, BIAS);
        sweep_columns(t, s, m, own, first, all, from, to);
      }
    }
  }
}

INLINE void begin_sweep(const task *t, sweep *s) {
  const int flags = t->instruction->function;
  s->step = 1;
  s->zeros = present(t, TABLE) ? t->in[ZEROS].data : NULL;
  s->relu = flags & BD_THEN_RELU;
  s->streams = flags & BD_STREAM;
  s->skips_zeros = flags & BD_SKIP_ZEROS;
}

/* One sweep over one row of a small layer takes less time than setting up for more would. */
OUTLINE int64_t run_one_sweep(const task *t) {
  const float *in = row_of(&t->in[INPUT], 0), *extras[EXTRAS];
  sweep s;
  begin_sweep(t, &s);
  s.zeros = NULL;
  s.rows = s.taps = 1;
  s.in = &in;
  s.out = &t->out.data;
  s.shift = s.resumes = 0;
  s.depth = s.scale_at = t->extent;
  s.finishes = present(t, BIAS);
  UNROLL for (int e = 0; e < EXTRAS; e++) {
    s.extras[e] = present(t, FIRST_EXTRA + e) ? &extras[e] : NULL;
    if (s.extras[e]) extras[e] = row_of(&t->in[FIRST_EXTRA + e], 0);
  }
  sweep_columns(t, &s, multiplier_of(t), 0, 0, t->extent, 0, t->width);
  return 0;
}

OUTLINE int64_t run_sweeps(const task *t) {
  const ptrdiff_t total = t->rows * t->positions, chunks = (total + CHUNK - 1) / CHUNK;
  const int sparse = t->instruction->function & BD_SPARSE;
  const ptrdiff_t size = sparse ? 1 : chunks == 1 ? total : (total + chunks - 1) / chunks;
  chunk c;
  sweep s;
  begin_sweep(t, &s);
  s.out = c.out;
  s.in = s.zeros ? c.tapped : c.in;
  UNROLL for (int e = 0; e < EXTRAS; e++) {
    s.extras[e] = present(t, FIRST_EXTRA + e) ? c.extras[e] : NULL;
  }
  for (ptrdiff_t first = 0; first < total; first += size) {
    s.rows = smaller(size, total - first);
    if (t->positions == 1 && !s.zeros) {
      list_rows(&t->in[INPUT], first, s.rows, c.in);
      list_rows(&t->out, first, s.rows, (const float **)c.out);
      UNROLL for (int e = 0; e < EXTRAS; e++) {
        if (s.extras[e]) list_rows(&t->in[FIRST_EXTRA + e], first, s.rows, c.extras[e]);
      }
    } else {
      list_positions(t, first, &s, &c);
    }
    sweep_chunk(t, &s, &c);
  }
  return 0;
}

INLINE int64_t run_dense(const task *t) {
  const int one = t->rows * t->positions * t->shares * t->instruction->groups == 1;
  return one && t->extent <= SLAB && !present(t, TABLE) ? run_one_sweep(t) : run_sweeps(t);
}

#endif
