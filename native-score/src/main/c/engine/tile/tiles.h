/* Matrix products, a tile of sums in registers at a time.
 *
 * In float32, each output starts at zero and takes one multiply-add for each input in rising
 * order, tap by tap; then it takes its bias, its gate and its addends. In int16, each tap of each
 * sweep is one exact integer sum, which joins the output by a multiply-add with its input's scale;
 * the column's scale and the bias follow as another. No tile shape changes either order.
 *
 * Weights are packed in panels of PANEL columns, each panel input by input, where an input of
 * int16 is a pair. The last panel is only as many vectors wide as it must be. It, the bias and the
 * scales are padded with zeros to whole vectors, and the weights are aligned to a vector. */
#ifndef BD_TILES_H
#define BD_TILES_H

#include "../simd.h"

/* A tile's sums, one input's weights and one broadcast value must fit in the registers. */
#if BD_LANES == 16 || defined(__aarch64__)
#define PANEL_VECTORS 4
#else
#define PANEL_VECTORS 2
#endif

enum {
  PANEL = PANEL_VECTORS * LANES,
  MOST_SUMS = 6 * PANEL_VECTORS,
  SLAB = 1024, /* inputs in one sweep, so that a panel's share stays in the L2 cache */
  FEW_ROWS = 3
};

enum { GATE, FIRST_ADDEND, SECOND_ADDEND, EXTRAS };

/* Some inputs' contribution to some columns. Lists have an entry for each row. */
typedef struct {
  ptrdiff_t rows, columns;
  const float *const *in; /* for each tap in turn; `zeros` stands for padding */
  const float *zeros;
  ptrdiff_t taps;
  ptrdiff_t shift, step, depth; /* input k of a row lies at in[row][shift + k * step] */
  ptrdiff_t scale_at;           /* in int16, a row's scale lies at in[row][scale_at] */

  const float *weights;
  uintptr_t ahead; /* the next weights to fetch */

  float *const *out;
  ptrdiff_t column; /* added to out[row], and to each extra */
  int resumes;      /* the outputs hold the sums of earlier sweeps */

  /* What follows the last sweep of a layer with a bias. Extras may be NULL. */
  int finishes, relu;
  const float *bias, *scales;
  const float *const *extras[EXTRAS];

  /* For a few rows, which take several panels at once. */
  ptrdiff_t between_panels;
  const float *last_panel;
  int streams, skips_zeros;
} sweep;

typedef struct {
  void (*panel)(const sweep *);
  /* Takes one row of any width, or up to FEW_ROWS of pairs of panels; one tap, and a step of 1. */
  void (*few_rows)(const sweep *);
} multiplier;

#define JOINED(a, b) a##b
#define OF_TIER(tier, name) JOINED(tier, name)
#define FLOATS OF_TIER(BD_TIER, _float32)
extern const multiplier FLOATS, OF_TIER(BD_TIER, _int16), OF_TIER(BD_TIER, _vnni);

INLINE const multiplier *int16_multiplier(int has_vnni) {
#ifdef BD_WITH_VNNI
  if (has_vnni) return &OF_TIER(BD_TIER, _vnni);
#endif
  (void)has_vnni;
  return &OF_TIER(BD_TIER, _int16);
}

#endif
