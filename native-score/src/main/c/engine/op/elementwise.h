/* Instructions that treat each value on its own. */
#ifndef BD_ELEMENTWISE_H
#define BD_ELEMENTWISE_H

#include "../functions.h"
#include "../task.h"

INLINE vec unary(int function, vec x, float alpha, float beta) {
  switch (function) {
    case BD_RELU: return relu(x);
    case BD_LEAKY_RELU: return choose(x < 0, x * alpha, x);
    case BD_ELU: return choose(x < 0, exp_minus_one(at_most(splat(0), x)) * alpha, x);
    case BD_SELU: return choose(x < 0, exp_minus_one(at_most(splat(0), x)) * alpha, x) * beta;
    case BD_CELU: return choose(x < 0, exp_minus_one(at_most(splat(88), x / alpha)) * alpha, x);
    case BD_SIGMOID: return sigmoid(x);
    case BD_HARD_SIGMOID: return clamp(fmadd(x, splat(alpha), splat(beta)), 0, 1);
    case BD_HARD_SWISH: return x * clamp(fmadd(x, splat(1.0f / 6), splat(0.5f)), 0, 1);
    case BD_TANH: return hyperbolic_tangent(x);
    case BD_SOFTPLUS: return softplus(x);
    case BD_SOFTSIGN: return x / (magnitude(x) + 1);
    case BD_EXP: return exponential(x);
    case BD_LOG: return logarithm(x);
    case BD_SQRT: return square_root(x);
    case BD_RECIPROCAL: return 1 / x;
    case BD_ERF: return error_function(x);
    case BD_ABS: return magnitude(x);
    case BD_NEG: return -x;
    case BD_SIGN: return choose(x != x, x, one_where(x > 0) - one_where(x < 0));
    case BD_FLOOR: return round_down(x);
    case BD_CEIL: return -round_down(-x);
    case BD_TRUNC: return times_sign_of(round_down(magnitude(x)), x);
    case BD_ROUND: return round_to_even(x);
    default: return clamp(x, alpha, beta);
  }
}

INLINE vec binary(int function, vec a, vec b) {
  switch (function) {
    case BD_ADD: return a + b;
    case BD_SUB: return a - b;
    case BD_MUL: return a * b;
    case BD_DIV: return a / b;
    case BD_MIN: return minimum(a, b);
    case BD_MAX: return maximum(a, b);
    case BD_POW: return power(a, b);
    case BD_PRELU: return choose(a < 0, a * b, a);
    case BD_LESS: return one_where(a < b);
    case BD_LESS_OR_EQUAL: return one_where(a <= b);
    default: return one_where(a == b);
  }
}

/* Turns rows that follow each other without gaps into one long row, which fills the vectors. */
INLINE void join_rows(task *t, int inputs) {
  int joinable = t->out.row_stride == t->width;
  for (int i = 0; i < inputs; i++) {
    const view *in = &t->in[i];
    joinable &= !in->map && in->row_stride == (in->broadcast ? 0 : t->width);
  }
  if (joinable) {
    t->width *= t->rows;
    t->rows = 1;
  }
}

/* What BD_AFFINE does before it multiplies its first input by its second, and after. */
enum { CENTERS = 1, SHIFTS = 2, MOST_OPERANDS = 4 };

INLINE vec element(int opcode, int function, const vec *x, float alpha, float beta) {
  switch (opcode) {
    case BD_UNARY: return unary(function, x[0], alpha, beta);
    case BD_BINARY: return binary(function, x[0], x[1]);
    case BD_SELECT: return choose(x[0] != 0, x[1], x[2]);
    case BD_AFFINE:
      return function == SHIFTS    ? x[0] * x[1] + x[2]
             : function == CENTERS ? (x[0] + x[2]) * x[1]
                                   : (x[0] + x[2]) * x[1] + x[3];
    default: return x[0];
  }
}

/* Narrow positions of which only the first operand changes: the others stay in registers. */
INLINE int map_columns(const task *t, int opcode, int function, int inputs) {
  enum { NARROW = 4 * LANES };
  int applies = t->width <= NARROW && t->rows > 4 && !t->in[0].map && !t->in[0].broadcast;
  UNROLL for (int i = 1; i < inputs; i++) applies &= !t->in[i].row_stride && !t->in[i].broadcast;
  const ptrdiff_t rows = t->rows, stride = t->in[0].row_stride, out_stride = t->out.row_stride;
  for (ptrdiff_t at = 0; applies && at < t->width; at += LANES) {
    const ptrdiff_t count = t->width - at;
    const float *from = t->in[0].data + at;
    float *to = t->out.data + at;
    vec x[MOST_OPERANDS];
    UNROLL for (int i = 1; i < inputs; i++) x[i] = load_part(t->in[i].data + at, count);
    for (ptrdiff_t row = 0; row < rows; row++) {
      x[0] = load_part(from + row * stride, count);
      store_part(to + row * out_stride, element(opcode, function, x, 0, 0), count);
    }
  }
  return applies;
}

INLINE void map_elements(task *shared, int opcode, int function) {
  const int inputs = opcode == BD_AFFINE   ? (function == (CENTERS | SHIFTS) ? 4 : 3)
                     : opcode == BD_SELECT ? 3
                     : opcode == BD_BINARY ? 2
                                           : 1;
  const int simple =
      opcode == BD_AFFINE || opcode == BD_COPY || (opcode == BD_BINARY && function <= BD_MUL);
  join_rows(shared, inputs);
  if (simple && map_columns(shared, opcode, function, inputs)) return;
  /* Locals, because any vector store might otherwise have changed them. */
  const view out = shared->out;
  view in[MOST_OPERANDS];
  int broadcasts = 0;
  UNROLL for (int i = 0; i < inputs; i++) in[i] = shared->in[i], broadcasts |= in[i].broadcast;
  const ptrdiff_t rows = shared->rows, width = shared->width;
  const float alpha = shared->instruction->alpha, beta = shared->instruction->beta;
  for (ptrdiff_t row = 0; row < rows; row++) {
    float *to = out.data + row * out.row_stride;
    const float *from[MOST_OPERANDS];
    vec x[MOST_OPERANDS];
    ptrdiff_t at = 0;
    UNROLL for (int i = 0; i < inputs; i++) from[i] = row_of(&in[i], row);

    for (; simple && !broadcasts && at + LANES <= width; at += LANES) {
      UNROLL for (int i = 0; i < inputs; i++) x[i] = load(from[i] + at);
      store(to + at, element(opcode, function, x, alpha, beta));
    }
    for (; at < width; at += LANES) {
      UNROLL for (int i = 0; i < inputs; i++) {
        x[i] =
            inputs > 1 && in[i].broadcast ? splat(*from[i]) : load_up_to(from[i] + at, width - at);
      }
      store_up_to(to + at, element(opcode, function, x, alpha, beta), width - at);
    }
  }
}

/* Takes n vectors that lie a step apart, each with up to `count` values. */
INLINE void map_bundle(int function, int n, const float *from, ptrdiff_t from_step, float *to,
                       ptrdiff_t to_step, ptrdiff_t count) {
  vec x[BUNDLE];
  EACH x[v] = load_up_to(from + v * from_step, count);
  switch (function) {
    case BD_SILU: times_sigmoid(n, x, x); break;
    case BD_MISH: mish(n, x); break;
    case BD_GELU: gelu(n, x); break;
    case BD_GELU_TANH: gelu_tanh(n, x); break;
    default: sine_or_cosine(n, x, function == BD_COS);
  }
  EACH store_up_to(to + v * to_step, x[v], count);
}

/* A bundle runs down short rows, and along the others. */
INLINE void map_bundles(task *shared, int function) {
  join_rows(shared, 1);
  const view out = shared->out, in = shared->in[0];
  const ptrdiff_t rows = shared->rows, width = shared->width;
  ptrdiff_t row = 0;
  for (; row + BUNDLE <= rows && width % (BUNDLE * LANES) && !in.map; row += BUNDLE) {
    for (ptrdiff_t at = 0; at < width; at += LANES) {
      map_bundle(function, BUNDLE, in.data + row * in.row_stride + at, in.row_stride,
                 out.data + row * out.row_stride + at, out.row_stride, width - at);
    }
  }
  for (; row < rows; row++) {
    const float *from = row_of(&in, row);
    float *to = out.data + row * out.row_stride;
    ptrdiff_t at = 0;
    for (; at + BUNDLE * LANES <= width; at += BUNDLE * LANES) {
      map_bundle(function, BUNDLE, from + at, LANES, to + at, LANES, LANES);
    }
    for (; at < width; at += LANES) map_bundle(function, 1, from + at, 0, to + at, 0, width - at);
  }
}

#define BUNDLED_CASE(function) \
  case function: map_bundles(t, function); break;
#define UNARY_CASE(function) \
  case function: map_elements(t, BD_UNARY, function); break;
#define BINARY_CASE(function) \
  case function: map_elements(t, BD_BINARY, function); break;

OUTLINE int64_t run_unary(task *t) {
  switch (t->instruction->function) {
    BUNDLED_CASE(BD_SILU) BUNDLED_CASE(BD_MISH) BUNDLED_CASE(BD_GELU) BUNDLED_CASE(BD_GELU_TANH)
    BUNDLED_CASE(BD_SIN) BUNDLED_CASE(BD_COS)
    UNARY_CASE(BD_RELU) UNARY_CASE(BD_LEAKY_RELU) UNARY_CASE(BD_ELU) UNARY_CASE(BD_SELU)
    UNARY_CASE(BD_CELU) UNARY_CASE(BD_SIGMOID) UNARY_CASE(BD_HARD_SIGMOID) UNARY_CASE(BD_HARD_SWISH)
    UNARY_CASE(BD_TANH) UNARY_CASE(BD_SOFTPLUS) UNARY_CASE(BD_SOFTSIGN) UNARY_CASE(BD_EXP)
    UNARY_CASE(BD_LOG) UNARY_CASE(BD_SQRT) UNARY_CASE(BD_RECIPROCAL) UNARY_CASE(BD_ERF)
    UNARY_CASE(BD_ABS) UNARY_CASE(BD_NEG) UNARY_CASE(BD_SIGN) UNARY_CASE(BD_FLOOR)
    UNARY_CASE(BD_CEIL) UNARY_CASE(BD_TRUNC) UNARY_CASE(BD_ROUND) UNARY_CASE(BD_CLAMP)
  }
  return 0;
}

OUTLINE int64_t run_binary(task *t) {
  switch (t->instruction->function) {
    BINARY_CASE(BD_ADD) BINARY_CASE(BD_SUB) BINARY_CASE(BD_MUL) BINARY_CASE(BD_DIV)
    BINARY_CASE(BD_MIN) BINARY_CASE(BD_MAX) BINARY_CASE(BD_POW) BINARY_CASE(BD_PRELU)
    BINARY_CASE(BD_LESS) BINARY_CASE(BD_LESS_OR_EQUAL) BINARY_CASE(BD_EQUAL)
  }
  return 0;
}

OUTLINE int64_t run_select(task *t) { return map_elements(t, BD_SELECT, 0), 0; }

OUTLINE int64_t run_copy(task *t) { return map_elements(t, BD_COPY, 0), 0; }

OUTLINE int64_t run_affine(task *t) {
  switch (t->instruction->function) {
    case CENTERS: map_elements(t, BD_AFFINE, CENTERS); break;
    case SHIFTS: map_elements(t, BD_AFFINE, SHIFTS); break;
    default: map_elements(t, BD_AFFINE, CENTERS | SHIFTS);
  }
  return 0;
}

#endif
