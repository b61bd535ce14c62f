/* Dense layers, convolutions, their 16-bit form, and Winograd's transforms. */
#include "trial.h"

static int packed_index(int inputs, int width, int input, int column) {
  int first = column / panel * panel, left = padded(width) - first;
  return first * inputs + input * (left < panel ? left : panel) + column - first;
}

static float random_pair(void) {
  const int16_t pair[2] = {(int16_t)(below(65535) - 32767), (int16_t)(below(65535) - 32767)};
  float word;
  memcpy(&word, pair, sizeof word);
  return word;
}

/* Sums wrap around, as the engine's do. */
static uint32_t pair_products(const float *a, const float *b) {
  int16_t x[2], y[2];
  memcpy(x, a, sizeof x);
  memcpy(y, b, sizeof y);
  return (uint32_t)(x[0] * y[0]) + (uint32_t)(x[1] * y[1]);
}

/* With taps, a convolution over a random table. The expected values are exact: they spell out the
 * order of summation. */
static void test_dense(int rows, int positions, int taps, int groups, int depth, int width,
                       int flags) {
  enum { SOURCES = 5, SLAB = 1024 };
  const int pairs = (flags & BD_INT16) != 0, pitch = depth + pairs, channels = groups * pitch;
  const int count = taps ? taps : 1, all = count * depth, outputs = groups * width;
  trial t = start(BD_DENSE, flags, rows, positions, width, depth);
  t.instruction.count = positions, t.instruction.taps = count, t.instruction.groups = groups;
  t.instruction.pitch = pitch, t.instruction.out_pitch = width;
  t.stage.span = rows == 3 ? 1000 : t.stage.span;
  follow(&t, 0, outputs, rows % 2);
  t.written = positions * outputs;
  taps ? attach(&t, 1, SOURCES * channels, 2) : follow(&t, 1, channels, 2);
  float *weights = share(&t, 2, groups * all * padded(width));
  float *bias = share(&t, 3, (1 + pairs) * groups * padded(width));
  attach(&t, 4, outputs, -1);
  attach(&t, 5, outputs, 0);
  follow(&t, 6, outputs, 1);
  int32_t *table = taps ? share(&t, 7, positions * (taps + 1)) : NULL;
  if (taps) share(&t, 8, channels);
  FOR(p, taps ? positions : 0) {
    table[p] = positions - 1 - p;
    FOR(tap, taps) table[(1 + tap) * positions + p] = (below(SOURCES + 2) - 2) * channels;
  }
  FOR(r, rows) FOR(i, (taps ? SOURCES : positions) * channels) {
    float *x = row(&t, 1, r) + i;
    *x = pairs && i % pitch < depth ? random_pair() : fmaxf(*x, 0);
  }
  FOR(g, groups) FOR(c, width) {
    FOR(i, 1 + pairs) bias[(i * groups + g) * padded(width) + c] = uniform();
    FOR(k, all)
    weights[g * all * padded(width) + packed_index(all, width, k, c)] =
        pairs ? random_pair() : uniform();
  }
  run(&t);
  FOR(r, rows) FOR(p, positions) FOR(g, groups) FOR(c, width) {
    float sum = 0;
    FOR(tap, count) {
      const int offset = taps ? table[(1 + tap) * positions + p] : p * channels;
      uint32_t whole = 0;
      FOR(k, offset < 0 ? 0 : depth) {
        const float *x = row(&t, 1, r) + offset + g * pitch;
        const float *w =
            weights + g * all * padded(width) + packed_index(all, width, tap * depth + k, c);
        if (!pairs) sum = fused(x[k], *w, sum);
        if (pairs) whole += pair_products(x + k, w);
        if (pairs && (k + 1 == depth || (k + 1) % SLAB == 0)) {
          sum = fused((float)(int32_t)whole, x[depth], sum);
          whole = 0;
        }
      }
    }
    const float *b = bias + g * padded(width) + c;
    const int column = g * width + c, at = (taps ? positions - 1 - p : p) * outputs + column;
    sum = pairs ? fused(sum, b[groups * padded(width)], *b) : sum + *b;
    sum = sum * row(&t, 4, r)[column] + row(&t, 5, r)[column] + row(&t, 6, r)[at];
    expect(&t, r, at, flags & BD_THEN_RELU ? fmaxf(sum, 0) : sum, 0);
  }
  end(&t);
}

static void test_rounding(int rows, int size, int balanced) {
  enum { GROUPS = 2 };
  static const float SIZES[] = {1, 1e-12f, 1e15f, 0, 1e-25f, NAN};
  const int words = (size + 1) / 2 + 1;
  trial t = begin(BD_ROUND_TO_INT16, 0, rows, 1, GROUPS * words, size);
  t.instruction.groups = GROUPS, t.instruction.pitch = size, t.instruction.out_pitch = words;
  t.instruction.alpha = 32000;
  attach(&t, 1, GROUPS * size, 1);
  const float *factors = balanced ? attach(&t, 2, GROUPS * size, -1) : NULL;
  FOR(r, rows) FOR(c, GROUPS * size) row(&t, 1, r)[c] *= SIZES[r % COUNT(SIZES)];
  run(&t);
  FOR(r, rows) FOR(g, GROUPS) {
    const float *words_out = row(&t, 0, r) + g * words, inverse = words_out[words - 1];
    double squares = 0;
    FOR(c, isnan(SIZES[r % COUNT(SIZES)]) ? 0 : 2 * (words - 1)) {
      int16_t whole;
      memcpy(&whole, (const char *)words_out + 2 * c, sizeof whole);
      const double x =
          c >= size ? 0 : row(&t, 1, r)[g * size + c] * (balanced ? factors[g * size + c] : 1);
      require(fabs(whole - x / inverse) < 0.51, &t, "rounded badly");
      squares += (double)whole * whole;
      note((uint16_t)whole);
    }
    const int ordinary = r % COUNT(SIZES) < 3;
    require(sqrt(squares) < 32001 + size && (!ordinary || sqrt(squares) > 31999 - size), &t,
            "wrong norm");
    require(!isnan(inverse) == !isnan(SIZES[r % COUNT(SIZES)]), &t, "lost a NaN");
    expect(&t, r, (g + 1) * words - 1, inverse, 0);
  }
  end(&t);
}

/* Convolves one tile with each channel's own kernel: both transforms, and products between them. */
static void test_winograd(int m, int rows, int width) {
  static const double FOR_TWO[][3] = {{1, 0, 0}, {.5, .5, .5}, {.5, -.5, .5}, {0, 0, 1}};
  static const double POINTS[] = {0, 0.625, -0.625, 1.5, -1.5};
  const int n = m + 2, pitch = (width + 15) / 16 * 16;
  double rule[6][3] = {[5] = {0, 0, 1}}, kernel[9];
  FOR(i, m == 4 ? 5 : 4) FOR(k, 3) {
    rule[i][k] = m == 2 ? FOR_TWO[i][k] : k == 0 ? 1 : rule[i][k - 1] * POINTS[i];
    FOR(j, m == 4 && k == 0 ? 5 : 0) rule[i][0] /= i == j ? 1 : POINTS[i] - POINTS[j];
  }
  FOR(k, 9) kernel[k] = uniform();
  trial to = begin(BD_TO_TILES, m, rows, 1, n * n * pitch, 0),
        t = start(BD_FROM_TILES, m, rows, 1, width, 0);
  to.instruction.width = width, to.instruction.pitch = t.instruction.pitch = pitch;
  attach(&to, 1, n * n * width, 1);
  int32_t *sources = share(&to, 2, n * n), *positions = share(&t, 2, m * m);
  FOR(i, n * n) sources[i] = i % 7 == 3 ? -1 : i * width;
  share(&to, 3, width);
  run(&to);
  attach_output(&t, (m * m - 1) * width);
  attach(&t, 1, n * n * pitch, 0);
  float *bias = share(&t, 3, padded(width));
  attach(&t, 5, (m * m - 1) * width, 0);
  t.instruction.out.stride = operand(&t, 5)->stride = width;
  FOR(i, m * m) positions[i] = i - 1;
  FOR(c, width) bias[c] = uniform();
  FOR(r, rows) FOR(i, n * n) FOR(c, width) {
    double weight = 0;
    FOR(k, 9) weight += rule[i / n][k / 3] * rule[i % n][k % 3] * kernel[k];
    row(&t, 1, r)[i * pitch + c] = row(&to, 0, r)[i * pitch + c] * (float)weight;
  }
  run(&t);
  FOR(r, rows) FOR(p, m * m - 1) FOR(c, width) {
    double sum = bias[c] + row(&t, 5, r)[p * width + c];
    FOR(k, 9) {
      const int source = sources[((p + 1) / m + k / 3) * n + (p + 1) % m + k % 3];
      sum += source < 0 ? 0 : kernel[k] * row(&to, 1, r)[source + c];
    }
    expect(&t, r, p * width + c, sum, 1e-5);
  }
  end(&to);
  end(&t);
}
