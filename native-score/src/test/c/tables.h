/* Instructions that work across positions, or find their operands through tables. */
#include "trial.h"

enum { UNIT = 64, KEYS = 96, HEADS = 2 };

/* The left matrix is stored column by column; so is the right one, with `by_columns`. */
static void test_product(int rows, int height, int depth, int width, int by_columns) {
  trial t = start(BD_PRODUCT, by_columns, rows, HEADS * ((width + UNIT - 1) / UNIT), width, depth);
  t.instruction.groups = HEADS, t.instruction.count = t.instruction.pitch = height;
  attach_output(&t, HEADS * height * width);
  attach(&t, 1, HEADS * height * depth, 1);
  attach(&t, 2, HEADS * depth * width, 0);
  int32_t *table = share(&t, 3, 3 * HEADS + 2 * height + (by_columns ? width : depth));
  share(&t, 4, (depth < 1024 ? depth : 1024) * UNIT);
  FOR(h, HEADS) *table++ = h * height * depth, *table++ = h * depth * width,
                *table++ = h * height * width;
  FOR(i, height) *table++ = i, *table++ = i * width;
  FOR(i, by_columns ? width : depth) *table++ = i * (by_columns ? depth : width);
  run(&t);
  FOR(r, rows) FOR(h, HEADS) FOR(i, height) FOR(c, width) {
    float sum = 0;
    FOR(k, depth) {
      sum = fused(row(&t, 1, r)[(h * depth + k) * height + i],
                  row(&t, 2, r)[h * depth * width + (by_columns ? c * depth + k : k * width + c)],
                  sum);
    }
    expect(&t, r, (h * height + i) * width + c, sum, 0);
  }
  end(&t);
}

/* Heads lie side by side. With masks, the bias is for each pair, and keeping for each key. */
static void test_attention(int rows, int queries, int keys, int depth, int width, int masked) {
  trial t = start(BD_ATTENTION, 0, rows, HEADS * ((queries + UNIT - 1) / UNIT), width, depth);
  t.instruction.groups = HEADS, t.instruction.count = queries, t.instruction.taps = keys;
  t.instruction.pitch = HEADS * width;
  attach_output(&t, queries * HEADS * width);
  attach(&t, 1, queries * HEADS * depth, 1);
  attach(&t, 2, keys * HEADS * depth, 0);
  attach(&t, 3, keys * HEADS * width, 0);
  float *bias = masked ? attach(&t, 4, keys * queries, -1) : NULL;
  float *keep = masked ? attach(&t, 5, keys, -1) : NULL;
  operand(&t, 5)->flags = BD_BROADCAST;
  FOR(k, masked ? keys : 0) keep[k] = keep[k] < 0.5f;
  FOR(i, masked ? (keys - 1) * queries : 0)
  bias[i] = i % 3 || i < KEYS * queries ? -INFINITY : 9 * bias[i];
  int32_t *table = share(&t, 6, 6 * HEADS + 2 * queries + 3 * keys);
  share(&t, 7, (depth + width + KEYS) * UNIT);
  FOR(h, HEADS) FOR(i, 6) *table++ = h * (i < 2 ? depth : i == 2 || i == 5 ? width : 0);
  FOR(q, queries) *table++ = q * HEADS * depth, *table++ = q * HEADS * width;
  FOR(k, keys) *table++ = k * HEADS * depth, *table++ = k * queries, *table++ = k;
  run(&t);
  FOR(r, rows) FOR(h, HEADS) FOR(q, queries) {
    double weights[keys], total = 0;
    FOR(k, keys) {
      double score = masked ? bias[k * queries + q] : 0;
      FOR(c, depth) {
        score += 0.25 * row(&t, 1, r)[(q * HEADS + h) * depth + c] *
                 row(&t, 2, r)[(k * HEADS + h) * depth + c];
      }
      total += weights[k] = exp(masked && keep[k] == 0 ? 0.75 : score);
    }
    FOR(c, width) {
      double sum = 0;
      FOR(k, keys) sum += weights[k] / total * row(&t, 3, r)[(k * HEADS + h) * width + c];
      expect(&t, r, (q * HEADS + h) * width + c, sum, 2e-6);
    }
  }
  end(&t);
}

static void test_resample(int mode, int rows, int positions, int width) {
  enum { TAPS = 3, SOURCES = 4 };
  trial t = begin(BD_RESAMPLE, mode, rows, positions, width, 0);
  t.instruction.taps = TAPS;
  attach(&t, 1, SOURCES * width, 1);
  int32_t *table = share(&t, 2, positions * TAPS);
  float *weights = attach(&t, 3, TAPS * (mode == BD_FILTER ? width : positions), -1);
  FOR(i, positions * TAPS) table[i] = (below(SOURCES + 1) - 1) * width;
  run(&t);
  FOR(r, rows) FOR(p, positions) FOR(c, width) {
    float sum = mode == BD_WINDOW_MAXIMUM ? -INFINITY : 0;
    FOR(tap, TAPS) {
      if (table[p * TAPS + tap] < 0) continue;
      const float x = row(&t, 1, r)[table[p * TAPS + tap] + c];
      sum = mode == BD_WINDOW_MAXIMUM
                ? fmaxf(sum, x)
                : fused(x, weights[mode == BD_FILTER ? tap * width + c : p * TAPS + tap], sum);
    }
    expect(&t, r, p * width + c, sum, 0);
  }
  end(&t);
}

static void test_rearrange(int mode, int rows, int positions, int pieces, int extent) {
  const int run_length = mode == BD_POSITIONS ? 1 : extent, width = pieces * run_length;
  trial t = begin(BD_REARRANGE, mode, rows, positions, width, extent);
  int32_t *channels = share(&t, 2, pieces), *starts = share(&t, 3, positions);
  int reach = 0;
  FOR(i, pieces) channels[i] = i == 0 ? 9 : below(11) - 1;
  FOR(p, positions) starts[p] = mode == BD_POSITIONS ? p + p / extent : p == 0 ? 7 : below(9) - 1;
  FOR(p, positions) reach = starts[p] > reach ? starts[p] : reach;
  attach(&t, 1, reach + 9 + (mode == BD_RUNS ? extent : 1), 0);
  run(&t);
  FOR(r, rows) FOR(p, positions) FOR(c, width) {
    const int channel = channels[c / run_length], within = mode == BD_RUNS ? c % extent : 0;
    expect(&t, r, p * width + c,
           channel < 0 || starts[p] < 0 ? 0 : row(&t, 1, r)[starts[p] + channel + within], 0);
  }
  end(&t);
}

/* The values have a large common offset. */
static void test_moments(int rows, int positions, int size) {
  enum { GROUPS = 3 };
  const int width = GROUPS * size;
  trial t = start(BD_MOMENTS, 0, rows, 2, width, size);
  t.instruction.taps = positions, t.instruction.pitch = 2 * size;
  attach_output(&t, 2 * width);
  attach(&t, 1, positions * width, 1);
  operand(&t, 1)->stride = width;
  FOR(r, rows) FOR(i, positions * width) row(&t, 1, r)[i] += 50;
  run(&t);
  FOR(r, rows) FOR(g, GROUPS) {
    const float *x = row(&t, 1, r) + g * size;
    double mean = 0, variance = 0;
    FOR(p, positions) FOR(c, size) mean += (double)x[p * width + c] / (positions * size);
    FOR(p, positions) FOR(c, size) variance += pow(x[p * width + c] - mean, 2) / (positions * size);
    FOR(c, size) {
      expect(&t, r, g * size + c, -mean, 3e-7);
      expect(&t, r, width + g * size + c, 1 / sqrt(variance + 0.25), 3e-6);
    }
  }
  end(&t);
}
