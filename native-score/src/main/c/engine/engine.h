/* The engine's interface. Java builds the programs and checks every shape and offset, so the
 * engine checks only what depends on data. binding/Structures.java mirrors these layouts. */
#ifndef BD_ENGINE_H
#define BD_ENGINE_H

#include <stdint.h>

#ifdef _WIN32
#define BD_EXPORT __declspec(dllexport)
#else
#define BD_EXPORT __attribute__((visibility("default")))
#endif

#define UNUSED __attribute__((unused))

enum { BD_INTERFACE_VERSION = 2, BD_SPACES = 10, BD_INPUTS = 8 };

enum bd_tier_id { BD_BASELINE, BD_AVX2, BD_AVX512, BD_NEON, BD_TIERS };

/* What a CPU may have beside its tier. None changes any bits. */
enum bd_feature { BD_VNNI = 1 };

/* A row is positions by channels, and an instruction computes `width` channels at each of its
 * positions. The file in op/ that runs an instruction lists its inputs. */
enum bd_opcode {
  BD_DENSE,
  BD_ROUND_TO_INT16,
  BD_TO_TILES,
  BD_FROM_TILES,
  BD_PRODUCT,
  BD_ATTENTION,
  BD_RESAMPLE,
  BD_REARRANGE,
  BD_MOMENTS,
  BD_LOOKUP,
  BD_UNARY,
  BD_BINARY,
  BD_SELECT,
  BD_AFFINE,
  BD_COPY,
  BD_SUM,
  BD_LARGEST,
  BD_SOFTMAX,
  BD_LAYER_NORM,
  BD_RMS_NORM
};

/* The `function` of BD_DENSE is a set of these. */
enum bd_dense_flag {
  BD_THEN_RELU = 1,
  BD_SKIP_ZEROS = 2, /* needs finite weights, and a bias without negative zeros */
  BD_STREAM = 4,     /* a hint that the weights come from the L3 cache */
  BD_INT16 = 8,      /* inputs and weights are pairs of 16-bit integers */
  BD_SPARSE = 16     /* a hint that so many inputs are zero that each row should go alone */
};

enum bd_resampling { BD_WEIGHTED_SUM, BD_WINDOW_MAXIMUM, BD_FILTER };

/* What lies side by side in the input of BD_REARRANGE, `extent` at a time. */
enum bd_rearranging { BD_RUNS, BD_REPEATS, BD_POSITIONS };

enum bd_unary {
  BD_RELU, BD_LEAKY_RELU, BD_ELU, BD_SELU, BD_CELU, BD_SILU, BD_MISH, BD_GELU, BD_GELU_TANH,
  BD_SIGMOID, BD_HARD_SIGMOID, BD_HARD_SWISH, BD_TANH, BD_SOFTPLUS, BD_SOFTSIGN, BD_EXP, BD_LOG,
  BD_SIN, BD_COS, BD_SQRT, BD_RECIPROCAL, BD_ERF, BD_ABS, BD_NEG, BD_SIGN, BD_FLOOR, BD_CEIL,
  BD_TRUNC, BD_ROUND, BD_CLAMP, BD_UNARY_FUNCTIONS
};

enum bd_binary {
  BD_ADD, BD_SUB, BD_MUL, BD_DIV, BD_MIN, BD_MAX, BD_POW, BD_PRELU, BD_LESS, BD_LESS_OR_EQUAL,
  BD_EQUAL, BD_BINARY_FUNCTIONS
};

/* Which row of its space an operand uses for row r of a pass. */
enum bd_access {
  BD_ABSENT,
  BD_BY_BLOCK, /* r counted from the block's start; with row_stride 0, one row serves all */
  BD_BY_ROW,
  BD_BY_MAP, /* map[r]; never an output */
  BD_BY_TASK, /* r and the position, both counted from the task's start */
  BD_ACCESSES
};

enum bd_operand_flag {
  BD_FOLLOWS = 1,  /* it is read at the instruction's own positions, and not through a table */
  BD_BROADCAST = 2 /* one channel serves all; for element-wise instructions */
};

/* The first row lies `offset` bytes into its space, and then `slot` floats further for each row of
 * a block or, under BD_BY_TASK, for each position that a task can hold. Strides are in floats. */
typedef struct {
  int64_t offset;
  int32_t slot, row_stride, stride, space, access, flags;
} bd_operand;

/* An element-wise or normalising instruction may write exactly over an input. */
typedef struct {
  int32_t opcode, function, inputs;
  int32_t width, extent, taps, groups, pitch, out_pitch, count;
  float alpha, beta;
  bd_operand out, in[BD_INPUTS];
} bd_instruction;

/* Instructions with the same positions. A task is up to `span` positions of a block, as whole rows
 * or as part of one, and goes through all of the instructions while it is in cache. */
typedef struct {
  const bd_instruction *instructions;
  int32_t length, positions, span, unused;
} bd_stage;

typedef struct {
  char *base;
  int64_t per_time; /* bytes */
} bd_space;

/* A program over some rows, of which `block` at a time go through all stages. One that is all zeros
 * does nothing. */
typedef struct {
  const bd_stage *stages;
  const int32_t *map;
  int64_t *ticks; /* NULL, or for each instruction a count to which its running time is added */
  int32_t length, tier, features, block;
  int32_t rows; /* negative: as many as the call gives */
  int32_t unused;
  bd_space spaces[BD_SPACES];
} bd_pass;

/* One worker's part of a stage, on one block. Workers share the stage's rows or positions. If the
 * block is a single task, they may instead share one instruction at a time, through one pass: a
 * dense layer by its columns or groups, and any other by its rows or positions. */
typedef struct {
  int32_t first_row, rows, stage, instruction, share, shares;
} bd_share;

/* Every function has the same signature, so that Java links a single call stub. */

/* Runs `count` passes in order, with subnormals flushed to zero meanwhile. Returns 0, or for a
 * failed look-up the table's rows in the high half and the index's bits in the low half. */
BD_EXPORT int64_t bd_run(int64_t passes, int64_t count, int64_t time, int64_t rows);

/* As above, for one share of one pass. */
BD_EXPORT int64_t bd_run_share(int64_t pass, int64_t share, int64_t time, int64_t);

/* Returns 0 if this CPU cannot run the tier, or else 16 bits each, from the lowest, of: floats per
 * vector, columns per weight panel, the CPU's features, and the interface's version. */
BD_EXPORT int64_t bd_describe(int64_t tier, int64_t, int64_t, int64_t);

/* Returns a digest of fixed work on a tier that this CPU runs. Only the lack of FMA changes it. */
BD_EXPORT int64_t bd_known_answer(int64_t tier, int64_t features, int64_t, int64_t);

/* Runs independent multiply-adds on registers, and returns how many. */
BD_EXPORT int64_t bd_spin(int64_t tier, int64_t rounds, int64_t, int64_t);

#endif
