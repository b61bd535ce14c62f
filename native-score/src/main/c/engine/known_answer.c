/* A digest of small, fixed work, which Java compares with a stored one before it trusts an engine.
 * It takes a fraction of a millisecond, and needs no memory but the stack. */
#include "engine.h"

enum { ROWS = 7, DEPTH = 10, WIDTH = 70, PADDED = 80, KEYS = 5, HEAD = 4, WORK = (2 * HEAD + 96) * 64 };
enum { OUT, STATE, WEIGHTS, BIAS, PAIRS, TABLE, SCRATCH };

typedef struct {
  _Alignas(64) float weights[DEPTH * PADDED], scratch[WORK];
  float bias[2 * PADDED], out[ROWS * WIDTH], state[ROWS * WIDTH], pairs[ROWS * WIDTH];
  int32_t table[6 + 2 * ROWS + 3 * KEYS];
  bd_pass pass;
  int lanes, panel;
  uint64_t seed, digest;
} trial;

static uint32_t next_bits(trial *t) {
  t->seed = t->seed * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(t->seed >> 32);
}

/* Exact in any floating-point mode. */
static float uniform(trial *t) { return (float)(next_bits(t) >> 8) * 0x1p-22f - 2; }

typedef union {
  float value;
  uint32_t bits;
} word;

static bd_operand by_row(int space) {
  return (bd_operand){.row_stride = WIDTH, .space = space, .access = BD_BY_ROW};
}

static bd_operand for_all(int space) { return (bd_operand){.space = space, .access = BD_BY_ROW}; }

static void run(trial *t, int rows, bd_instruction instruction) {
  const bd_stage stage = {&instruction, 1, 1, ROWS, 0};
  t->pass.stages = &stage;
  t->digest += (uint64_t)bd_run((intptr_t)&t->pass, 1, 0, rows);
  for (int i = 0; i < rows * WIDTH; i++) {
    /* CPUs differ in which NaN they give. */
    const uint32_t bits = t->out[i] == t->out[i] ? (word){t->out[i]}.bits : 1;
    t->digest = (t->digest ^ t->digest >> 29 ^ bits) * 0x100000001b3u;
  }
}

static void dense(trial *t, int format) {
  const int padded = (WIDTH + t->lanes - 1) / t->lanes * t->lanes;
  for (int column = 0; column < WIDTH; column++) {
    const int first = column / t->panel * t->panel;
    const int across = padded - first < t->panel ? padded - first : t->panel;
    for (int k = 0; k < DEPTH; k++) {
      const float weight = format ? (word){.bits = next_bits(t) & 0x8fff0fff}.value : uniform(t);
      t->weights[first * DEPTH + k * across + column - first] = weight;
    }
    t->bias[column] = uniform(t);
    t->bias[padded + column] = uniform(t);
  }
  /* One row, a few, and a whole tile each have code of their own. */
  for (int rows = 1; rows <= ROWS; rows = 2 * rows + 1) {
    run(t, rows,
        (bd_instruction){BD_DENSE, format, 3, WIDTH, DEPTH, .taps = 1, .groups = 1, .out = by_row(OUT),
                         .in = {by_row(format ? PAIRS : STATE), for_all(WEIGHTS), for_all(BIAS)}});
  }
}

static void attention(trial *t) {
  int32_t *entry = t->table + 6;
  for (int query = 0; query < ROWS; query++) *entry++ = query * HEAD, *entry++ = query * HEAD;
  for (int key = 0; key < KEYS; key++) *entry++ = (ROWS + key) * HEAD, entry += 2;
  run(t, 2,
      (bd_instruction){BD_ATTENTION, 0, 7, HEAD, HEAD, .taps = KEYS, .groups = 1, .pitch = HEAD,
                       .count = ROWS, .alpha = 0.5f, .out = by_row(OUT),
                       .in = {by_row(STATE), by_row(STATE), by_row(STATE), [5] = for_all(TABLE),
                              for_all(SCRATCH)}});
}

static void on_rows(trial *t, int opcode, int function, int inputs) {
  run(t, 2,
      (bd_instruction){opcode, function, inputs, WIDTH, WIDTH, .alpha = 0.25f, .beta = 0.75f,
                       .out = by_row(OUT), .in = {by_row(STATE), for_all(STATE), for_all(STATE)}});
}

int64_t bd_known_answer(int64_t tier, int64_t features, int64_t c UNUSED, int64_t d UNUSED) {
  const int64_t description = bd_describe(tier, 0, 0, 0);
  trial t = {.pass = {.length = 1, .tier = (int32_t)tier, .features = (int32_t)features,
                      .block = ROWS, .rows = -1},
             .lanes = description & 0xffff,
             .panel = description >> 16 & 0xffff};
  void *const spaces[] = {t.out, t.state, t.weights, t.bias, t.pairs, t.table, t.scratch};
  for (int space = OUT; space <= SCRATCH; space++) t.pass.spaces[space].base = spaces[space];
  for (int i = 0; i < ROWS * WIDTH; i++) t.state[i] = uniform(&t);

  dense(&t, 0);
  run(&t, ROWS,
      (bd_instruction){BD_ROUND_TO_INT16, 0, 1, DEPTH + 1, 2 * DEPTH, .groups = 1, .alpha = 32000,
                       .out = by_row(PAIRS), .in = {by_row(STATE)}});
  dense(&t, BD_INT16);
  attention(&t);
  for (int function = 0; function < BD_UNARY_FUNCTIONS; function++) on_rows(&t, BD_UNARY, function, 1);
  on_rows(&t, BD_SOFTMAX, 0, 1);
  on_rows(&t, BD_LAYER_NORM, 0, 3);
  /* Its square is subnormal, and must be flushed. */
  t.state[0] = 1e-20f;
  on_rows(&t, BD_BINARY, BD_MUL, 2);
  return (int64_t)t.digest;
}
