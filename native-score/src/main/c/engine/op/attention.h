/* Products of computed matrices, and attention. A position is a unit of work: one matrix of the
 * batch, and up to UNIT of its columns or queries. Tables give offsets into the operands' rows.
 *
 * Attention keeps queries in the lanes, so that it sums along no vector, and reads keys and values
 * where they lie. It takes KEYS keys at a time, with a running maximum and total (Milakov and
 * Gimelshein, 2018), so that no matrix of scores is stored. */
#ifndef BD_ATTENTION_H
#define BD_ATTENTION_H

#include "../functions.h"
#include "../task.h"

enum { UNIT = 64, KEYS = 96 };

/* Packs lines of `depth` floats as the columns of a panel, times a factor. Offsets of the lines
 * lie a step apart in their table. */
INLINE void pack_columns(const float *base, const int32_t *offsets, int step, ptrdiff_t lines,
                         ptrdiff_t depth, float factor, float *panel) {
  const ptrdiff_t padded = (lines + LANES - 1) / LANES * LANES;
  for (ptrdiff_t line = 0; line < lines; line += LANES) {
    for (ptrdiff_t k = 0; k < depth; k += LANES) {
      vec square[LANES];
      UNROLL for (int i = 0; i < LANES; i++) {
        square[i] = load_up_to(base + offsets[smaller(line + i, lines - 1) * step] + k, depth - k);
      }
      transpose(square);
      UNROLL for (int i = 0; i < LANES; i++) {
        if (k + i < depth) store(panel + (k + i) * padded + line, square[i] * factor);
      }
    }
  }
}

INLINE sweep plain_sweep(const float *const *in, float *const *out) {
  sweep s;
  s.in = in, s.out = out, s.zeros = NULL;
  s.shift = s.column = 0, s.step = s.taps = 1;
  s.ahead = 0,  s.resumes = s.finishes = 0;
  return s;
}

enum { LEFT, RIGHT, PRODUCT_TABLES, PRODUCT_WORK };

/* `count` rows by `extent` inputs, `pitch` apart, by `width` columns, for `groups` matrices. The
 * tables: for each matrix its left, right and output; for each row its left and output; and for
 * the right matrix each row, or each column if `function` is 1. */
OUTLINE int64_t run_product(const task *t) {
  const bd_instruction *instruction = t->instruction;
  const ptrdiff_t units = (t->width + UNIT - 1) / UNIT, height = instruction->count;
  const int32_t *matrices = table_of(&t->in[PRODUCT_TABLES]);
  const int32_t *rows = matrices + 3 * (ptrdiff_t)instruction->groups, *lines = rows + 2 * height;
  const float *in[KEYS];
  float *out[KEYS], *panel = t->in[PRODUCT_WORK].data;
  sweep s = plain_sweep(in, out);
  s.step = instruction->pitch;
  s.weights = panel;
  for (ptrdiff_t at = 0; at < t->rows * t->positions; at++) {
    const ptrdiff_t row = at / t->positions, unit = t->first + at % t->positions;
    const int32_t *matrix = matrices + 3 * (unit / units);
    const float *left = row_of(&t->in[LEFT], row) + matrix[0];
    const float *right = row_of(&t->in[RIGHT], row) + matrix[1];
    const ptrdiff_t end = smaller(t->width, (unit % units + 1) * UNIT);
    for (s.column = unit % units * UNIT; s.column < end; s.column += PANEL) {
      s.columns = smaller(PANEL, end - s.column);
      for (ptrdiff_t k = 0; k < t->extent; k += SLAB) {
        s.depth = smaller(SLAB, t->extent - k);
        s.shift = k * s.step;
        s.resumes = k > 0;
        if (instruction->function) {
          pack_columns(right + k, lines + s.column, 1, s.columns, s.depth, 1, panel);
        }
        for (ptrdiff_t i = 0, to = 0; i < s.depth && !instruction->function; i++) {
          for (ptrdiff_t c = 0; c < s.columns; c += LANES, to += LANES) {
            store(panel + to, load_up_to(right + lines[k + i] + s.column + c, s.columns - c));
          }
        }
        for (ptrdiff_t first = 0; first < height; first += KEYS) {
          s.rows = smaller(KEYS, height - first);
          for (ptrdiff_t i = 0; i < s.rows; i++) {
            in[i] = left + rows[2 * (first + i)];
            out[i] = row_of(&t->out, row) + matrix[2] + rows[2 * (first + i) + 1];
          }
          FLOATS.panel(&s);
        }
      }
    }
  }
  return 0;
}

enum { QUERY, KEY, VALUE, SCORE_BIAS, KEEP, ATTENTION_TABLES, ATTENTION_WORK };
enum { PER_HEAD = 6, PER_QUERY = 2, PER_KEY = 3, OUTPUT_OF_HEAD = 5 };
enum { FORGIVING = 1 };

/* exp(x - peak), for x up to peak, within 2e-7 near the peak. */
INLINE void weigh(int n, vec *x, vec peak) {
  const vec log2e = splat(1.44269504f);
  vec power[BUNDLE], fraction[BUNDLE];
  EACH x[v] = at_least(splat(-88), x[v] - peak);
  EACH power[v] = fmadd(x[v], log2e, splat(ROUNDER + 127));
  EACH x[v] = now(fmadd(x[v], log2e, ROUNDER + 127 - power[v]));
  horner(n, x, fraction, COEFFICIENTS(1, 6.931469776e-1f, 2.402224209e-1f, 5.550733742e-2f,
                                      9.671512646e-3f, 1.326472763e-3f));
  EACH x[v] = fraction[v] * (vec)((bits)power[v] << 23);
}

/* One panel of queries against some keys. */
typedef struct {
  const task *task;
  const float *masks[2]; /* at the panel's first query */
  const int32_t *keys;
  ptrdiff_t queries, padded, count;
  float *scores, *sums;
  vec peak[PANEL_VECTORS], total[PANEL_VECTORS];
} gaze;

INLINE void apply_masks(const gaze *g) {
  UNROLL for (int m = 0; m < 2; m++) {
    if (!g->masks[m]) continue;
    const int repeats = g->task->in[SCORE_BIAS + m].broadcast;
    const vec fill = splat(g->task->instruction->beta);
    for (ptrdiff_t key = 0; key < g->count; key++) {
      const float *from = g->masks[m] + g->keys[key * PER_KEY + 1 + m];
      float *scores = g->scores + key * g->padded;
      for (ptrdiff_t at = 0; at < g->queries; at += LANES) {
        vec x = repeats ? splat(*from) : load_up_to(from + at, g->queries - at);
        store(scores + at,
              m == 0 ? load(scores + at) + x : choose(x != 0, load(scores + at), fill));
      }
    }
  }
}

/* Turns scores into weights, and brings the sums so far to the same peak. */
INLINE void weigh_keys(gaze *g, int resumes) {
  enum { TOGETHER = BUNDLE };
  const ptrdiff_t count = g->count, padded = g->padded, depth = g->task->width;
  for (ptrdiff_t column = 0; column * LANES < padded; column++) {
    float *scores = g->scores + column * LANES, *sums = g->sums + column * LANES;
    const vec before = resumes ? g->peak[column] : splat(-0x1.fffffep127f);
    vec peaks[4] = {before, before, before, before}, total = splat(0);
    ptrdiff_t key = 0;
    for (; key + 4 <= count; key += 4) {
      UNROLL for (int i = 0; i < 4; i++) {
        peaks[i] = at_least(load(scores + (key + i) * padded), peaks[i]);
      }
    }
    for (; key < count; key++) peaks[0] = at_least(load(scores + key * padded), peaks[0]);
    const vec peak = at_least(at_least(peaks[0], peaks[1]), at_least(peaks[2], peaks[3]));
    if (resumes) {
      vec fading = before;
      weigh(1, &fading, peak);
      total = g->total[column] * fading;
      for (ptrdiff_t i = 0; i < depth; i++)
        store(sums + i * padded, load(sums + i * padded) * fading);
    }
    for (key = 0; key + TOGETHER <= count; key += TOGETHER) {
      vec x[TOGETHER];
      UNROLL for (int i = 0; i < TOGETHER; i++) x[i] = load(scores + (key + i) * padded);
      weigh(TOGETHER, x, peak);
      UNROLL for (int i = 0; i < TOGETHER; i++) {
        store(scores + (key + i) * padded, x[i]);
        total += x[i];
      }
    }
    for (; key < count; key++) {
      vec x = load(scores + key * padded);
      weigh(1, &x, peak);
      store(scores + key * padded, x), total += x;
    }
    g->peak[column] = peak;
    g->total[column] = total;
  }
}

INLINE void write_queries(const gaze *g, float *out, const int32_t *queries) {
  const ptrdiff_t depth = g->task->width, padded = g->padded, count = g->queries;
  for (ptrdiff_t query = 0; query < count; query += LANES) {
    vec total = g->total[query / LANES], share = 1 / total;
    if (g->task->instruction->function & FORGIVING) share = choose(total == 0, total, share);
    for (ptrdiff_t k = 0; k < depth; k += LANES) {
      vec square[LANES];
      UNROLL for (int i = 0; i < LANES; i++) {
        square[i] = load(g->sums + smaller(k + i, depth - 1) * padded + query) * share;
      }
      transpose(square);
      UNROLL for (int i = 0; i < LANES; i++) {
        if (query + i >= count) continue;
        store_up_to(out + queries[(query + i) * PER_QUERY + 1] + k, square[i], depth - k);
      }
    }
  }
}

/* `groups` heads of `count` queries and `taps` keys, of `extent` channels; values have `width`
 * channels and lie `pitch` apart. Alpha scales the scores, and beta is the score of a key that is
 * not kept. The tables: for each head its five inputs and its output; for each query itself and
 * its output; for each key itself and its two masks. */
OUTLINE int64_t run_attention(const task *t) {
  const bd_instruction *instruction = t->instruction;
  const ptrdiff_t length = instruction->count, units = (length + UNIT - 1) / UNIT;
  const int32_t *heads = table_of(&t->in[ATTENTION_TABLES]);
  const int32_t *queries = heads + PER_HEAD * (ptrdiff_t)instruction->groups;
  const int32_t *keys = queries + PER_QUERY * length;
  const float *key_rows[KEYS], *channels[KEYS];
  float *scores[KEYS], *sums[KEYS], *packed = t->in[ATTENTION_WORK].data;
  sweep match = plain_sweep(key_rows, scores), mix = plain_sweep(channels, sums);
  /* Heads differ only by a shift, so short sequences keep their lists from one to the next. */
  const int short_lists = instruction->taps <= KEYS && t->width <= KEYS;
  ptrdiff_t listed_row = -1;
  gaze g;
  g.task = t;
  g.padded = 0;
  g.sums = packed + t->extent * PANEL;
  g.scores = g.sums + t->width * PANEL;
  match.weights = packed, match.depth = t->extent;
  mix.weights = g.scores, mix.step = instruction->pitch;
  for (ptrdiff_t at = 0; at < t->rows * t->positions; at++) {
    const ptrdiff_t row = at / t->positions, unit = t->first + at % t->positions;
    const int32_t *head = heads + PER_HEAD * (unit / units);
    const float *key = row_of(&t->in[KEY], row), *value = row_of(&t->in[VALUE], row);
    const ptrdiff_t end = smaller(length, (unit % units + 1) * UNIT);
    for (ptrdiff_t query = unit % units * UNIT; query < end; query += PANEL) {
      g.queries = smaller(PANEL, end - query);
      const ptrdiff_t padded = (g.queries + LANES - 1) / LANES * LANES;
      const int listed = short_lists && row == listed_row && padded == g.padded;
      match.columns = mix.columns = g.padded = padded;
      listed_row = row;
      pack_columns(row_of(&t->in[QUERY], row) + head[QUERY], queries + PER_QUERY * query, PER_QUERY,
                   g.queries, t->extent, instruction->alpha, packed);
      UNROLL for (int m = 0; m < 2; m++) {
        const view *v = &t->in[SCORE_BIAS + m];
        g.masks[m] =
            v->data ? row_of(v, row) + head[SCORE_BIAS + m] + (v->broadcast ? 0 : query) : NULL;
      }
      for (ptrdiff_t first = 0; first < instruction->taps; first += KEYS) {
        g.keys = keys + PER_KEY * first;
        match.rows = mix.depth = g.count = smaller(KEYS, instruction->taps - first);
        for (ptrdiff_t i = 0; i < g.count && !listed; i++) {
          key_rows[i] = key + g.keys[i * PER_KEY];
          scores[i] = g.scores + i * padded;
        }
        match.shift = head[KEY];
        FLOATS.panel(&match);
        apply_masks(&g);
        weigh_keys(&g, first > 0);
        mix.resumes = first > 0;
        for (ptrdiff_t channel = 0; channel < t->width; channel += KEYS) {
          mix.rows = smaller(KEYS, t->width - channel);
          for (ptrdiff_t i = 0; i < mix.rows && !listed; i++) {
            channels[i] = value + channel + i;
            sums[i] = g.sums + (channel + i) * padded;
          }
          mix.shift = head[VALUE] + first * mix.step;
          FLOATS.panel(&mix);
        }
      }
      write_queries(&g, row_of(&t->out, row) + head[OUTPUT_OF_HEAD], queries + PER_QUERY * query);
    }
  }
  return 0;
}

#endif
