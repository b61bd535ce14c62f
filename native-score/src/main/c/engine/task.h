/* An instruction whose operands have been found in memory, for some rows and positions. */
#ifndef BD_TASK_H
#define BD_TASK_H

#include "engine.h"
#include "simd.h"
#include "tile/tiles.h"

typedef struct {
  float *data; /* NULL when absent */
  ptrdiff_t row_stride, stride;
  const int32_t *map;
  int broadcast;
} view;

typedef struct {
  const bd_instruction *instruction;
  ptrdiff_t rows, first, positions; /* `first` is the first position */
  ptrdiff_t width, extent;
  int share, shares; /* of the columns */
  const multiplier *integers;
  view out, in[BD_INPUTS];
} task;

INLINE float *row_of(const view *matrix, ptrdiff_t row) {
  return matrix->data + (matrix->map ? matrix->map[row] : row) * matrix->row_stride;
}

INLINE const int32_t *table_of(const view *table) { return (const int32_t *)table->data; }

INLINE int present(const task *t, int input) {
  return input < t->instruction->inputs && t->in[input].data;
}

INLINE int rows_follow_positions(const view *v, ptrdiff_t positions) {
  return !v->data || (!v->map && v->row_stride == positions * v->stride);
}

/* Runs a function that knows only rows, on rows that stand for the task's positions. */
OUTLINE int64_t by_positions(task *t, int64_t (*run)(task *)) {
  const int inputs = t->instruction->inputs;
  int even = rows_follow_positions(&t->out, t->positions);
  for (int i = 0; i < inputs; i++) even &= rows_follow_positions(&t->in[i], t->positions);
  for (ptrdiff_t row = 0; row < (even ? 1 : t->rows); row++) {
    task flat;
    flat.instruction = t->instruction;
    flat.rows = even ? t->rows * t->positions : t->positions;
    flat.width = t->width;
    flat.extent = t->extent;
    for (int i = -1; i < inputs; i++) {
      const view *v = i < 0 ? &t->out : &t->in[i];
      *(i < 0 ? &flat.out : &flat.in[i]) =
          (view){v->data ? row_of(v, row) : NULL, v->stride, 0, NULL, v->broadcast};
    }
    int64_t failure = run(&flat);
    if (failure) return failure;
  }
  return 0;
}

#endif
