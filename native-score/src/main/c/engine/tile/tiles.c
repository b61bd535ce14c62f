/* The tiles of one tier and one format, which BD_FORMAT names. BD_PAIRS is 1 for int16. */
#include "tiles.h"

#include "../functions.h"

enum {
  TALLEST = 8,
  ROW_PANELS = 4, /* that a single row takes together */
  CACHE_LINE = 64
};

#define EACH_ROW UNROLL for (int r = 0; r < rows; r++)
#define EACH_VECTOR UNROLL for (int v = 0; v < vectors; v++)
#define EACH_SUM EACH_ROW EACH_VECTOR
#define AT (r * vectors + v)
/* Only a tile's last vector can be partial. */
#define COUNT (v == vectors - 1 ? last : LANES)

INLINE vec multiply_add(vec x, vec weight, vec sum) {
#if BD_PAIRS
  return add_pair_products(x, weight, sum);
#else
  return fmadd(x, weight, sum);
#endif
}

/* A tile's place in its sweep. */
typedef struct {
  ptrdiff_t row, column;
} corner;

INLINE void begin_tile(const sweep *s, corner at, int rows, int vectors, vec *totals) {
  if (s->resumes) {
    const ptrdiff_t last = s->columns - at.column - (vectors - 1) * LANES;
    float *const *out = OPAQUE(s->out + at.row);
    EACH_ROW {
      const float *from = OPAQUE(out[r] + s->column + at.column);
      EACH_VECTOR totals[AT] = load_part(from + v * LANES, COUNT);
    }
  } else {
    EACH_SUM totals[AT] = splat(0);
  }
}

/* Adds the integer sums of one tap to the totals, which with `first` are all zero. */
INLINE void convert(const sweep *s, const float *const *x, int rows, int vectors, const vec *sums,
                    int first, vec *totals) {
  const ptrdiff_t scale_at = s->scale_at;
  EACH_SUM totals[AT] = fmadd(__builtin_convertvector((mask)sums[AT], vec), splat(x[r][scale_at]),
                              first ? splat(0) : totals[AT]);
}

INLINE void end_tile(const sweep *s, corner at, int rows, int vectors, vec *totals) {
  const ptrdiff_t last = s->columns - at.column - (vectors - 1) * LANES;
  const ptrdiff_t column = s->column + at.column;
  if (s->finishes) {
    if (BD_PAIRS) {
      EACH_SUM totals[AT] = fmadd(totals[AT], load(s->scales + at.column + v * LANES),
                                  load(s->bias + at.column + v * LANES));
    } else {
      EACH_SUM totals[AT] += load(s->bias + at.column + v * LANES);
    }
    if (s->extras[GATE]) {
      const float *const *gates = OPAQUE(s->extras[GATE] + at.row);
      EACH_ROW {
        const float *from = OPAQUE(gates[r] + column);
        EACH_VECTOR totals[AT] *= load_part(from + v * LANES, COUNT);
      }
    }
    for (int i = FIRST_ADDEND; i < EXTRAS && s->extras[i]; i++) {
      const float *const *addends = OPAQUE(s->extras[i] + at.row);
      EACH_ROW {
        const float *from = OPAQUE(addends[r] + column);
        EACH_VECTOR totals[AT] += load_part(from + v * LANES, COUNT);
      }
    }
    if (s->relu) EACH_SUM totals[AT] = relu(totals[AT]);
  }
  float *const *out = OPAQUE(s->out + at.row);
  EACH_ROW {
    float *to = out[r] + column;
    /* A single row is read again at once, and a load must wait for a masked store to land. */
    EACH_VECTOR (rows == 1 ? store_up_to : store_part)(to + v * LANES, totals[AT], COUNT);
  }
}

/* What to fetch meanwhile: `pace` bytes for each input. */
typedef struct {
  uintptr_t next;
  ptrdiff_t pace;
} fetching;

INLINE void add_tap(const sweep *s, const float *const *x, const float *weights, fetching *ahead,
                    int rows, int vectors, vec *sums) {
  const float *const end = weights + s->depth * vectors * LANES;
  const ptrdiff_t step = s->step;
  ptrdiff_t k = s->shift;
  do {
    vec w[PANEL_VECTORS];
    EACH_VECTOR w[v] = load(weights + v * LANES);
    __builtin_prefetch((const void *)ahead->next, 0, 2);
    EACH_ROW {
      vec value = splat(x[r][k]);
      EACH_VECTOR sums[AT] = multiply_add(value, w[v], sums[AT]);
      KEEP_ORDER();
    }
    k = OPAQUE(k + step);
    ahead->next += (uintptr_t)ahead->pace;
    weights += vectors * LANES;
  } while (weights != end);
}

INLINE int is_padding(const sweep *s, const float *const *in, int rows) {
  EACH_ROW if (in[r] != s->zeros) return 0;
  return 1;
}

INLINE void multiply_tile(const sweep *s, ptrdiff_t row, fetching ahead, int rows, int vectors) {
  const corner at = {row, 0};
  const float *x[TALLEST], *const *in = s->in + row, *weights = s->weights;
  vec totals[MOST_SUMS], own[MOST_SUMS], *sums = BD_PAIRS ? own : totals;
  if (BD_PAIRS && s->taps == 1 && !s->resumes) {
    /* The usual case, in which the totals need no room beside the sums. */
    EACH_ROW x[r] = in[r];
    EACH_SUM sums[AT] = splat(0);
    add_tap(s, x, weights, &ahead, rows, vectors, sums);
    convert(s, x, rows, vectors, sums, 1, totals);
  } else {
    begin_tile(s, at, rows, vectors, totals);
    for (ptrdiff_t left = s->taps; left > 0; left--) {
      s = OPAQUE(s);
      if (!is_padding(s, in, rows)) {
        EACH_ROW x[r] = in[r];
        if (BD_PAIRS) EACH_SUM sums[AT] = splat(0);
        add_tap(s, x, weights, &ahead, rows, vectors, sums);
        if (BD_PAIRS) convert(s, x, rows, vectors, sums, 0, totals);
      }
      in = OPAQUE(in + s->rows);
      weights += s->depth * vectors * LANES;
    }
  }
  end_tile(OPAQUE(s), at, rows, vectors, totals);
}

#define TILE(rows, vectors)                                                        \
  OUTLINE void tile_##rows##_##vectors(const sweep *s, ptrdiff_t row, fetching ahead) { \
    multiply_tile(s, row, ahead, rows, vectors);                                   \
  }
#define SIX(f, v) f(1, v) f(2, v) f(3, v) f(4, v) f(5, v) f(6, v)
#define EIGHT(f, v) SIX(f, v) f(7, v) f(8, v)
#define NAME(rows, vectors) [vectors - 1][rows - 1] = tile_##rows##_##vectors,
#if PANEL_VECTORS == 4
#define EACH_TILE(f) EIGHT(f, 1) EIGHT(f, 2) EIGHT(f, 3) SIX(f, 4)
#else
#define EACH_TILE(f) EIGHT(f, 1) SIX(f, 2)
#endif

EACH_TILE(TILE)
static void (*const tiles[PANEL_VECTORS][TALLEST])(const sweep *, ptrdiff_t,
                                                   fetching) = {EACH_TILE(NAME)};

/* All rows meet one panel while it is in cache, and meanwhile the next is fetched. Layers are
 * packed in the order of their use, so that also reaches into the next layer. */
static void multiply_panel(const sweep *s) {
  const int vectors = (int)(s->columns + LANES - 1) / LANES;
  const int rows = (int)s->rows;
  const int count = vectors == PANEL_VECTORS ? (rows + 5) / 6 : (rows + TALLEST - 1) / TALLEST;
  const int short_rows = rows / count, long_tiles = rows % count;
  int pace = s->ahead ? (vectors * LANES * (int)sizeof(float) + count - 1) / count : 0;
  /* Fetching only part of a panel disturbs the hardware's own prefetching more than it helps. */
  if (pace > CACHE_LINE) pace = 0;
  uintptr_t ahead = pace ? s->ahead : (uintptr_t)s->weights;
  for (int tile = 0, row = 0; tile < count; tile++) {
    int height = short_rows + (tile < long_tiles);
    tiles[vectors - 1][height - 1](s, row, (fetching){ahead, pace});
    ahead += (uintptr_t)(pace * s->depth * s->taps);
    row += height;
  }
}

/* The inputs of a single row that count. */
typedef struct {
  const int32_t *inputs; /* NULL for all */
  ptrdiff_t count;
} selection;

/* A few rows have too few sums to hide their latency, so they take neighbouring panels together.
 * All but the last are full. */
INLINE void sum_across(const sweep *s, ptrdiff_t column, selection used, int rows, int vectors,
                       int stream) {
  const int full = vectors / PANEL_VECTORS * PANEL_VECTORS;
  const corner at = {0, column};
  const ptrdiff_t between_panels = s->between_panels;
  const float *x[FEW_ROWS], *narrow = s->last_panel;
  const float *weights = s->weights + column / PANEL * between_panels;
  const int32_t *inputs = rows == 1 && !BD_PAIRS ? used.inputs : NULL;
  vec totals[MOST_SUMS], own[MOST_SUMS], *sums = BD_PAIRS ? own : totals;
  EACH_ROW x[r] = s->in[r] + s->shift;
  if (BD_PAIRS) {
    EACH_SUM sums[AT] = splat(0);
  } else {
    begin_tile(s, at, rows, vectors, totals);
  }
  for (ptrdiff_t i = 0; i < used.count; i++) {
    ptrdiff_t k = inputs ? inputs[i] : i;
    const float *w = NULL;
    UNROLL for (int v = 0; v < vectors; v++) {
      if (v == full) {
        w = OPAQUE(narrow + k * (vectors - full) * LANES);
      } else if (v % PANEL_VECTORS == 0) {
        w = OPAQUE(v == 0 ? weights + k * PANEL : w + between_panels);
      }
      const float *from = w + v % PANEL_VECTORS * LANES;
      vec weight = stream ? load_once(from) : load(from);
      EACH_ROW sums[AT] = multiply_add(splat(x[r][k]), weight, sums[AT]);
    }
  }
  if (BD_PAIRS) {
    begin_tile(s, at, rows, vectors, totals);
    convert(s, s->in, rows, vectors, sums, 0, totals);
  }
  end_tile(s, at, rows, vectors, totals);
}

#define ACROSS(rows, vectors)                                                             \
  OUTLINE void across_##rows##_##vectors(const sweep *s, ptrdiff_t column, selection used) { \
    if (CAN_LOAD_ONCE && s->streams) {                                                    \
      sum_across(s, column, used, rows, vectors, 1);                                      \
    } else {                                                                              \
      sum_across(s, column, used, rows, vectors, 0);                                      \
    }                                                                                     \
  }
#define ROW(vectors) ACROSS(1, vectors)
#define ROW_NAME(vectors) across_1_##vectors,
#define UP_TO_EIGHT(f) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8)
#if PANEL_VECTORS == 4
#define EACH_ROW_WIDTH(f) UP_TO_EIGHT(f) f(9) f(10) f(11) f(12) f(13) f(14) f(15) f(16)
ACROSS(2, 8) ACROSS(3, 8)
#define TWO_PANELS(rows) across_##rows##_8
#else
#define EACH_ROW_WIDTH(f) UP_TO_EIGHT(f)
ACROSS(2, 4) ACROSS(3, 4)
#define TWO_PANELS(rows) across_##rows##_4
#endif

EACH_ROW_WIDTH(ROW)
static void (*const single_rows[])(const sweep *, ptrdiff_t, selection) = {
    EACH_ROW_WIDTH(ROW_NAME)};

/* A single row is as fast as its weights arrive, so those of zero inputs stay where they are. */
static void multiply_few_rows(const sweep *s) {
  int32_t nonzero[SLAB + LANES];
  selection used = {NULL, s->depth};
  if (s->rows > 1) {
    for (ptrdiff_t column = 0; column < s->columns; column += 2 * PANEL) {
      (s->rows == 2 ? TWO_PANELS(2) : TWO_PANELS(3))(s, column, used);
    }
    return;
  }
  if (!BD_PAIRS && s->skips_zeros) {
    used = (selection){nonzero, list_nonzero(s->in[0] + s->shift, s->depth, nonzero)};
  }
  for (ptrdiff_t column = 0; column < s->columns; column += ROW_PANELS * PANEL) {
    single_rows[(smaller(ROW_PANELS * PANEL, s->columns - column) - 1) / LANES](s, column, used);
  }
}

const multiplier OF_TIER(BD_TIER, BD_FORMAT) = {multiply_panel, multiply_few_rows};
