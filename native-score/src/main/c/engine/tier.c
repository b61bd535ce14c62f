/* The interpreter. It is compiled once for each instruction set, with BD_TIER naming the result
 * and BD_LANES giving the floats in a vector. */
#include "tier.h"

#include "op/attention.h"
#include "op/dense.h"
#include "op/elementwise.h"
#include "op/norm.h"
#include "op/rearrange.h"
#include "op/resample.h"
#include "op/rounding.h"
#include "op/winograd.h"

/* Where a task lies in its pass: for each `bd_access`, the floats in a slot, the first row, and
 * the first position. */
typedef struct {
  const bd_pass *pass;
  int64_t time;
  int64_t slots[BD_ACCESSES], rows[BD_ACCESSES], positions[BD_ACCESSES];
} site;

INLINE view locate(const bd_operand *operand, const site *at) {
  const int access = operand->access;
  if (access == BD_ABSENT) return (view){NULL, 0, 0, NULL, 0};
  const bd_space *space = &at->pass->spaces[operand->space];
  float *data = (float *)(space->base + at->time * space->per_time + operand->offset) +
                operand->slot * at->slots[access] + at->rows[access] * operand->row_stride;
  if (operand->flags & BD_FOLLOWS) data += at->positions[access] * operand->stride;
  const int32_t *map = access == BD_BY_MAP ? at->pass->map + at->rows[BD_BY_ROW] : NULL;
  return (view){data, operand->row_stride, operand->stride, map, operand->flags & BD_BROADCAST};
}

INLINE int64_t execute(task *t) {
  int64_t (*on_rows)(task *);
  switch (t->instruction->opcode) {
    case BD_DENSE: return run_dense(t);
    case BD_TO_TILES: return run_to_tiles(t);
    case BD_FROM_TILES: return run_from_tiles(t);
    case BD_PRODUCT: return run_product(t);
    case BD_ATTENTION: return run_attention(t);
    case BD_RESAMPLE: return run_resample(t);
    case BD_REARRANGE: return run_rearrange(t);
    case BD_MOMENTS: return run_moments(t);
    case BD_ROUND_TO_INT16: on_rows = run_rounding; break;
    case BD_LOOKUP: on_rows = run_lookup; break;
    case BD_UNARY: on_rows = run_unary; break;
    case BD_BINARY: on_rows = run_binary; break;
    case BD_SELECT: on_rows = run_select; break;
    case BD_AFFINE: on_rows = run_affine; break;
    case BD_COPY: on_rows = run_copy; break;
    case BD_SUM: on_rows = run_sum; break;
    case BD_LARGEST: on_rows = run_largest; break;
    case BD_SOFTMAX: on_rows = run_softmax; break;
    case BD_LAYER_NORM: on_rows = run_layer_norm; break;
    default: on_rows = run_rms_norm;
  }
  return t->positions == 1 ? on_rows(t) : by_positions(t, on_rows);
}

INLINE int by_columns(const bd_stage *stage, const bd_share *share) {
  return share->instruction >= 0 && stage->instructions[share->instruction].opcode == BD_DENSE;
}

static int64_t run_task(const bd_pass *pass, const bd_share *share, int64_t time, ptrdiff_t row,
                        ptrdiff_t rows, ptrdiff_t first, ptrdiff_t positions) {
  const bd_stage *stage = &pass->stages[share->stage];
  /* An instruction that runs alone is part of a task that covers the block, and shares its memory.
   */
  const int alone = share->instruction >= 0;
  const ptrdiff_t in_block = row - share->first_row;
  const site at = {
      pass, time,
      {[BD_BY_BLOCK] = pass->block,
       [BD_BY_TASK] = smaller(stage->span, (int64_t)pass->block * stage->positions)},
      {[BD_BY_BLOCK] = in_block, [BD_BY_ROW] = row, [BD_BY_TASK] = alone ? in_block : 0},
      {0, first, first, first, [BD_BY_TASK] = alone ? first : 0}};
  const bd_instruction *instruction = stage->instructions + (alone ? share->instruction : 0);
  const bd_instruction *const end = instruction + (alone ? 1 : stage->length);
  int64_t *const ticks = pass->ticks;
  task t;
  t.first = first;
  t.positions = positions;
  t.share = by_columns(stage, share) ? share->share : 0;
  t.shares = by_columns(stage, share) ? share->shares : 1;
  t.integers = int16_multiplier(pass->features & BD_VNNI);
  for (; instruction < end; instruction++) {
    t.instruction = instruction;
    t.rows = rows;
    t.width = instruction->width;
    t.extent = instruction->extent;
    t.out = locate(&instruction->out, &at);
    for (int i = 0; i < instruction->inputs; i++) t.in[i] = locate(&instruction->in[i], &at);
    const int64_t began = ticks ? clock_ticks() : 0, failure = execute(&t);
    if (ticks) ticks[instruction - pass->stages->instructions] += clock_ticks() - began;
    if (failure) return failure;
  }
  return 0;
}

/* Returns the size of the fewest even pieces that are no larger than `most`. */
INLINE ptrdiff_t even_piece(ptrdiff_t total, ptrdiff_t most) {
  if (total <= most) return total;
  ptrdiff_t pieces = (total + most - 1) / most;
  return (total + pieces - 1) / pieces;
}

static int64_t run_share(const bd_pass *pass, const bd_share *share, int64_t time) {
  const bd_stage *stage = &pass->stages[share->stage];
  ptrdiff_t row = share->first_row, rows = share->rows, from = 0, to = stage->positions;
  if (share->shares > 1 && !by_columns(stage, share)) {
    if (rows % share->shares == 0 || rows >= to) {
      row += rows * share->share / share->shares;
      rows = share->first_row + rows * (share->share + 1) / share->shares - row;
    } else {
      from = to * share->share / share->shares;
      to = to * (share->share + 1) / share->shares;
    }
  }
  const int whole = to - from == stage->positions && stage->positions <= stage->span;
  const ptrdiff_t height = !whole ? 1 : even_piece(rows, to == 1 ? stage->span : stage->span / to);
  const ptrdiff_t length = even_piece(to - from, stage->span), end = row + rows;
  for (; row < end; row += height) {
    for (ptrdiff_t first = from; first < to; first += length) {
      int64_t failure = run_task(pass, share, time, row, smaller(height, end - row), first,
                                 smaller(length, to - first));
      if (failure) return failure;
    }
  }
  return 0;
}

static int64_t run(const bd_pass *pass, int64_t time, int64_t rows) {
  for (int64_t first = 0; first < rows; first += pass->block) {
    bd_share all = {(int32_t)first, (int32_t)smaller(pass->block, rows - first), 0, -1, 0, 1};
    for (; all.stage < pass->length; all.stage++) {
      int64_t failure = run_share(pass, &all, time);
      if (failure) return failure;
    }
  }
  return 0;
}

static int64_t spin(int64_t rounds) {
  /* Volatile, or the compiler would merge the chains, or drop them. */
  volatile float unknown = 0.5f;
  vec sums[MOST_SUMS], half = splat(unknown);
  UNROLL for (int i = 0; i < MOST_SUMS; i++) sums[i] = splat(unknown);
  for (int64_t round = 0; round < rounds; round++) {
    UNROLL for (int i = 0; i < MOST_SUMS; i++) sums[i] = fmadd(sums[i], half, half);
  }
  UNROLL for (int i = 1; i < MOST_SUMS; i++) sums[0] += sums[i];
  for (int lane = 0; lane < LANES; lane++) unknown = sums[0][lane];
  return rounds * MOST_SUMS * LANES;
}

const bd_tier BD_TIER = {run, run_share, spin, LANES, PANEL};
