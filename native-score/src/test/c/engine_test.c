/* Tests each tier that the CPU runs against libm, with and without the CPU's further features.
 * Prints each tier's name, a digest of all its results, and its known answer. */
#include "layers.h"
#include "tables.h"

static const int WIDTHS[] = {1, 3, 4, 7, 8, 15, 16, 17, 32, 33, 49, 63, 64, 65, 130, 192, 255, 330};

static double unary(int function, double x) {
  const double alpha = 0.25, beta = 0.75;
  if (isnan(x)) return x;
  switch (function) {
    case BD_RELU: return fmax(x, 0);
    case BD_LEAKY_RELU: return x < 0 ? alpha * x : x;
    case BD_ELU: return x < 0 ? alpha * expm1(x) : x;
    case BD_SELU: return beta * unary(BD_ELU, x);
    case BD_CELU: return x < 0 ? alpha * expm1(x / alpha) : x;
    case BD_SILU: return x * unary(BD_SIGMOID, x);
    case BD_MISH: return x * tanh(unary(BD_SOFTPLUS, x));
    case BD_GELU: return x * erfc(-x * M_SQRT1_2) / 2;
    case BD_GELU_TANH: return x * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x))) / 2;
    case BD_SIGMOID: return 1 / (1 + exp(-x));
    case BD_HARD_SIGMOID: return fmin(fmax(alpha * x + beta, 0), 1);
    case BD_HARD_SWISH: return x * fmin(fmax(x / 6 + 0.5, 0), 1);
    case BD_TANH: return tanh(x);
    case BD_SOFTPLUS: return fmax(x, 0) + log1p(exp(-fabs(x)));
    case BD_SOFTSIGN: return x / (1 + fabs(x));
    case BD_EXP: return exp(x);
    case BD_LOG: return log(x);
    case BD_SIN: return sin(x);
    case BD_COS: return cos(x);
    case BD_SQRT: return sqrt(x);
    case BD_RECIPROCAL: return 1 / x;
    case BD_ERF: return erf(x);
    case BD_ABS: return fabs(x);
    case BD_NEG: return -x;
    case BD_SIGN: return (x > 0) - (x < 0);
    case BD_FLOOR: return floor(x);
    case BD_CEIL: return ceil(x);
    case BD_TRUNC: return trunc(x);
    case BD_ROUND: return rint(x);
    default: return fmin(fmax(x, alpha), beta);
  }
}

static void test_unary(int function, int rows, int width) {
  static const float SIZES[] = {1e-9f, 1, 5, 100, 1e6f, 1e30f, 0, NAN};
  trial t = begin(BD_UNARY, function, rows, 1, width, 0);
  attach(&t, 1, width, rows % 2);
  for (int r = 0; r < rows; r++) {
    for (int c = 0; c < width; c++) row(&t, 1, r)[c] *= SIZES[(r + c) % COUNT(SIZES)];
  }
  run(&t);
  for (int r = 0; r < rows; r++) {
    for (int c = 0; c < width; c++) expect(&t, r, c, unary(function, row(&t, 1, r)[c]), 5e-7);
  }
  end(&t);
}

static double binary(int function, double a, double b) {
  switch (function) {
    case BD_ADD: return a + b;
    case BD_SUB: return a - b;
    case BD_MUL: return a * b;
    case BD_DIV: return a / b;
    case BD_MIN: return fmin(a, b);
    case BD_MAX: return fmax(a, b);
    case BD_POW: return pow(a, b);
    case BD_PRELU: return a < 0 ? a * b : a;
    case BD_LESS: return a < b;
    case BD_LESS_OR_EQUAL: return a <= b;
    default: return a == b;
  }
}

/* The left operand's rows come through a map, backwards. */
static void test_binary(int function, int rows, int width, int broadcast) {
  trial t = begin(BD_BINARY, function, rows, 1, width, 0);
  int32_t map[rows];
  for (int r = 0; r < rows; r++) map[r] = rows - 1 - r;
  t.pass.map = map;
  attach(&t, 1, width, 0);
  attach(&t, 2, broadcast ? 1 : width, 0);
  operand(&t, 1)->access = BD_BY_MAP;
  operand(&t, 2)->flags = broadcast ? BD_BROADCAST : 0;
  run(&t);
  for (int r = 0; r < rows; r++) {
    for (int c = 0; c < width; c++) {
      double wanted = binary(function, row(&t, 1, map[r])[c], row(&t, 2, r)[broadcast ? 0 : c]);
      expect(&t, r, c, wanted, 1.2e-7);
    }
  }
  end(&t);
}

/* The scale is for each row, and the other operands for each position. */
static void test_affine(int function, int rows, int positions, int width) {
  trial t = begin(BD_AFFINE, function, rows, positions, width, 0);
  follow(&t, 1, width, 0);
  attach(&t, 2, width, 0);
  FOR(i, function == 3 ? 2 : 1) follow(&t, 3 + i, width, 0);
  run(&t);
  FOR(r, rows) FOR(i, positions * width) {
    float x = (row(&t, 1, r)[i] + (function & 1 ? row(&t, 3, r)[i] : 0)) * row(&t, 2, r)[i % width];
    expect(&t, r, i, function & 2 ? x + row(&t, 1 + function, r)[i] : x, 0);
  }
  end(&t);
}

static void test_moves(int opcode, int rows, int width) {
  enum { EXTENT = 5 };
  trial t = begin(opcode, 0, rows, 1, width, EXTENT);
  attach(&t, 1, opcode == BD_COPY ? width : 1, 0);
  float *second = attach(&t, 2, opcode == BD_LOOKUP ? EXTENT * width : width, -1);
  attach(&t, 3, width, 0);
  operand(&t, 1)->flags = opcode == BD_SELECT ? BD_BROADCAST : 0;
  for (int r = 0; r < rows; r++) *row(&t, 1, r) = (float)(r % EXTENT);
  require(run(&t) == 0, &t, "refused a valid index");
  for (int r = 0; r < rows; r++) {
    for (int c = 0; c < width; c++) {
      float wanted = opcode == BD_COPY     ? row(&t, 1, r)[c]
                     : opcode == BD_LOOKUP ? second[r % EXTENT * width + c]
                                           : row(&t, r % EXTENT ? 2 : 3, r)[c];
      expect(&t, r, c, wanted, 0);
    }
  }
  static const float INVALID[] = {-1, 0.5f, EXTENT, 3e9f, INFINITY, NAN};
  for (int i = 0; opcode == BD_LOOKUP && i < COUNT(INVALID); i++) {
    *row(&t, 1, rows - 1) = INVALID[i];
    require(run(&t) >> 32 == EXTENT, &t, "took an invalid index");
  }
  end(&t);
}

static void test_groups(int opcode, int rows, int size) {
  enum { GROUPS = 3 };
  int reduces = opcode == BD_SUM || opcode == BD_LARGEST;
  trial t = begin(opcode, 0, rows, 1, reduces ? GROUPS : GROUPS * size, size);
  attach(&t, 1, GROUPS * size, 1);
  float *scale = attach(&t, 2, GROUPS * size, -1);
  attach(&t, 3, GROUPS * size, 0);
  run(&t);
  for (int r = 0; r < rows; r++) {
    for (int group = 0; group < GROUPS; group++) {
      const float *x = row(&t, 1, r) + group * size;
      double sum = 0, largest = -INFINITY, exponentials = 0, squares = 0;
      for (int c = 0; c < size; c++) {
        sum += x[c];
        largest = fmax(largest, x[c]);
        if (opcode == BD_SOFTMAX) exponentials += exp(x[c]);
      }
      double mean = opcode == BD_LAYER_NORM ? sum / size : 0;
      for (int c = 0; c < size; c++) squares += (x[c] - mean) * (x[c] - mean);
      if (reduces) expect(&t, r, group, opcode == BD_SUM ? sum : largest, 5e-6);
      for (int c = 0, column = group * size; !reduces && c < size; c++, column++) {
        double norm = (x[c] - mean) / sqrt(squares / size + t.instruction.alpha);
        double affine = norm * scale[column] + row(&t, 3, r)[column];
        expect(&t, r, column, opcode == BD_SOFTMAX ? exp(x[c]) / exponentials : affine, 1e-6);
      }
    }
  }
  end(&t);
}

static void test_subnormals(void) {
  volatile float tiny = 1e-40f;
  trial t = begin(BD_BINARY, BD_MUL, 1, 1, 1, 0);
  *attach(&t, 1, 1, 0) = tiny;
  *attach(&t, 2, 1, 0) = 1e30f;
  run(&t);
  expect(&t, 0, 0, 0, 0);
  require(tiny * 1e30f > 0, &t, "left the floating-point mode changed");
  end(&t);
}

static void test_layers(int format) {
  static const int ROWS[] = {1, 2, 3, 4, 5, 6, 7, 8, 17, 21};
  for (int width = 2; width < 280; width += 7) {
    test_dense(1, 1, 0, 1, 1030, width, format | (width & BD_SKIP_ZEROS));
    test_dense(1, 1, 0, 1, 9, width, format | BD_STREAM | BD_SKIP_ZEROS);
  }
  EACH(width, WIDTHS) {
    EACH(rows, ROWS) {
      test_dense(rows, 1, 0, 1, 1, width, format);
      test_dense(rows, 1, 0, 1, 3, width, format | BD_STREAM);
      test_dense(rows, 1, 0, 1, 37, width, format | BD_THEN_RELU | BD_SKIP_ZEROS);
      test_dense(1, rows, 3, 1, 5, width, format);
    }
    test_dense(2, 1, 0, 1, 1100, width, format | BD_THEN_RELU);
    test_dense(3, 7, 0, 2, 4, width, format);
    test_dense(3, 4, 9, 1, 6, width, format);
    test_dense(2, 35, 2, 3, 2, width, format);
    test_dense(1, 2, 5, 1, width % 2 ? 400 : 1030, width, format);
  }
  test_dense(3, 300, 2, 1, 2, 5, format);
}

static void test_tier(void) {
  static const int ROWS[] = {1, 3, 22}, LENGTHS[] = {1, 17, 70, 200};
  static const int MOVES[] = {BD_COPY, BD_LOOKUP, BD_SELECT};
  test_layers(0);
  test_layers(BD_INT16);
  EACH(width, WIDTHS) {
    EACH(rows, ROWS) {
      FOR(f, BD_UNARY_FUNCTIONS) test_unary(f, rows, width);
      FOR(f, 2 * BD_BINARY_FUNCTIONS) test_binary(f / 2, rows, width, f % 2);
      for (int opcode = BD_SUM; opcode <= BD_RMS_NORM; opcode++) test_groups(opcode, rows, width);
      EACH(opcode, MOVES) test_moves(opcode, rows, width);
      FOR(balanced, 2) test_rounding(rows, width, balanced);
    }
    FOR(i, 3) {
      test_affine(1 + i, 1 + i, 41 - 18 * i, width);
      test_resample(i, 1 + i, 37, width);
      test_rearrange(i, 3, 40, 3, width);
      test_rearrange(i, 2, 19, width, 7);
      test_moments(1 + i, 1 + 37 * i, width);
      test_winograd(i ? 4 : 2, 1 + i, width);
    }
    EACH(length, LENGTHS) {
      test_product(1 + width % 3, length, 19, width, length % 2);
      if (width <= 130)
        test_attention(1 + width % 3, 201 - length, length, width % 23 + 1, width, width % 2);
    }
  }
  FOR(by_columns, 2) test_product(1, 5, 1030, 70, by_columns);
  test_subnormals();
}

int main(void) {
  /* Its tier, the first, is one that AArch64 lacks. */
  static const bd_pass EMPTY;
  if (bd_run((intptr_t)&EMPTY, 1, 0, 1) != 0) return 1;
  for (tier = 0; tier < BD_TIERS; tier++) {
    int64_t description = bd_describe(tier, 0, 0, 0);
    if (description == 0) continue;
    lanes = description & 0xffff;
    panel = description >> 16 & 0xffff;
    features = 0;
    digest = seed = 1;
    test_tier();
    const long long answer = bd_known_answer(tier, 0, 0, 0);
    printf("%s %016llx %016llx\n", NAMES[tier], (unsigned long long)digest, answer);
    /* Its expected values are exact, so these runs need no digest. */
    features = description >> 32 & 0xffff;
    if (features) test_layers(BD_INT16);
    if (bd_known_answer(tier, features, 0, 0) != answer) return 1;
  }
  return 0;
}
