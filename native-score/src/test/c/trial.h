/* One instruction, with each operand in a buffer of exactly the stated size, so that sanitizers
 * see any stray access. */
#ifndef BD_TRIAL_H
#define BD_TRIAL_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "engine.h"

#ifdef _WIN32
#include <malloc.h>
#define allocate(bytes) _aligned_malloc(bytes, 64)
#define release _aligned_free
/* MinGW's own are wrong for large angles, so these come from the system. */
extern double (*__imp_sin)(double), (*__imp_cos)(double);
#define sin __imp_sin
#define cos __imp_cos
#else
static void *allocate(size_t bytes) {
  void *memory = NULL;
  return posix_memalign(&memory, 64, bytes) == 0 ? memory : NULL;
}
#define release free
#endif

#define COUNT(array) ((int)(sizeof(array) / sizeof(array)[0]))
#define EACH(value, array) \
  for (int at = 0, value; at < COUNT(array) && (value = array[at], 1); at++)
#define FOR(i, count) for (int i = 0; i < (count); i++)

static const char *const NAMES[BD_TIERS] = {"baseline", "avx2", "avx512", "neon"};
static const float GAP = -12345; /* between rows, where nothing may be written */

static int tier, features, lanes, panel;
static uint64_t digest, seed;

/* The output is in space 0, and input i in space i + 1. */
typedef struct {
  bd_instruction instruction;
  bd_stage stage;
  bd_pass pass;
  int rows, written;
} trial;

static void require(int holds, const trial *t, const char *what) {
  if (holds) return;
  const bd_instruction *i = &t->instruction;
  fprintf(stderr, "%s: %s (opcode %d, function %d, %d rows, width %d, extent %d)\n", NAMES[tier],
          what, i->opcode, i->function, t->rows, i->width, i->extent);
  exit(1);
}

/* Uniform on [-1, 1), exactly the same on every CPU. */
static float uniform(void) {
  seed = seed * 6364136223846793005u + 1442695040888963407u;
  return (float)(seed >> 40) * 0x1p-23f - 1;
}

static int below(int bound) { return (int)((uniform() + 1) / 2 * (float)bound) % bound; }

static int padded(int width) { return (width + lanes - 1) / lanes * lanes; }

static bd_operand *operand(trial *t, int space) {
  return space == 0 ? &t->instruction.out : &t->instruction.in[space - 1];
}

static float *row(trial *t, int space, int index) {
  return (float *)t->pass.spaces[space].base + index * operand(t, space)->row_stride;
}

/* Attaches zeros that all rows share. They take no random numbers, as tiers differ in padding. */
static void *share(trial *t, int space, int words) {
  char *memory = allocate((size_t)words * sizeof(float));
  require(memory != NULL, t, "out of memory");
  t->pass.spaces[space].base = memset(memory, 0, (size_t)words * sizeof(float));
  *operand(t, space) = (bd_operand){.space = space, .access = BD_BY_ROW};
  if (space > t->instruction.inputs) t->instruction.inputs = space;
  return memory;
}

/* Attaches random rows with a gap between them, or with a negative gap one row for all. */
static float *attach(trial *t, int space, int width, int gap) {
  int stride = gap < 0 ? 0 : width + gap, size = (t->rows - 1) * stride + width;
  float *data = share(t, space, size);
  FOR(i, size) data[i] = stride && i % stride >= width ? GAP : uniform();
  operand(t, space)->row_stride = stride;
  return data;
}

/* As above, with some channels at each of the instruction's own positions. */
static float *follow(trial *t, int space, int channels, int gap) {
  float *data = attach(t, space, t->stage.positions * channels, gap);
  operand(t, space)->stride = channels;
  operand(t, space)->flags = BD_FOLLOWS;
  return data;
}

static trial start(int opcode, int function, int rows, int positions, int width, int extent) {
  return (trial){.instruction = {opcode, function, .width = width, .extent = extent, .taps = 1,
                                 .groups = 1, .alpha = 0.25f, .beta = 0.75f},
                 .stage = {.length = 1, .positions = positions, .span = 30},
                 .pass = {.length = 1, .tier = tier, .features = features, .block = 20, .rows = -1},
                 .rows = rows};
}

static void attach_output(trial *t, int floats) { attach(t, 0, t->written = floats, t->rows % 2); }

static trial begin(int opcode, int function, int rows, int positions, int width, int extent) {
  trial t = start(opcode, function, rows, positions, width, extent);
  follow(&t, 0, width, rows % 2);
  t.written = positions * width;
  return t;
}

/* Three rows are shared among workers, by turns in each of the two ways. */
static int64_t run(trial *t) {
  static int turn;
  t->stage.instructions = &t->instruction;
  t->pass.stages = &t->stage;
  if (t->rows != 3) return bd_run((intptr_t)&t->pass, 1, 0, t->rows);
  int64_t failure = 0;
  bd_share part = {0, 3, 0, t->instruction.opcode == BD_DENSE && turn++ % 2 ? 0 : -1, 0, 2};
  for (; part.share < part.shares && !failure; part.share++) {
    failure = bd_run_share((intptr_t)&t->pass, (intptr_t)&part, 0, 0);
  }
  return failure;
}

static void note(uint32_t bits) {
  digest = (digest ^ bits) * 0x100000001b3u;
  digest ^= digest >> 29;
}

static void expect(trial *t, int r, int index, double wanted, double tolerance) {
  float found = row(t, 0, r)[index];
  int close = isfinite(wanted) && fabs(found - wanted) <= tolerance * fmax(1, fabs(wanted));
  require(isnan(wanted) ? isnan(found) : found == (float)wanted || close, t, "wrong value");
  uint32_t bits = 1; /* CPUs differ in which NaN they give */
  if (!isnan(found)) memcpy(&bits, &found, sizeof bits);
  note(bits);
}

/* A multiply-add as the tier rounds it. */
static float fused(float a, float b, float c) {
  return tier == BD_BASELINE ? a * b + c : (float)fmaf(a, b, c);
}

static void end(trial *t) {
  for (int r = 1; r < t->rows && t->instruction.out.row_stride > t->written; r++) {
    require(row(t, 0, r)[-1] == GAP, t, "wrote between rows");
  }
  FOR(space, BD_SPACES) release(t->pass.spaces[space].base);
}

#endif
