/* Elementary functions from exactly rounded operations alone, so that every CPU with FMA gives
 * the same bits. The polynomials are minimax fits, each within 3e-8 on its interval. */
#ifndef BD_FUNCTIONS_H
#define BD_FUNCTIONS_H

#include "simd.h"

#define INFINITE __builtin_inff()
#define NOT_A_NUMBER __builtin_nanf("")
#define SIGN_BIT 0x80000000u
/* Adding this rounds a small number to a whole one, which the sum's low bits then hold. */
#define ROUNDER 0x1.8p23f

/* A function is one long chain of operations, and a CPU sees too few chains at once to stay busy.
 * So the usual activations work in place on `n` vectors, up to BUNDLE, which take each link
 * together. */
enum { BUNDLE = LANES == 16 ? 8 : 4 };
#define EACH UNROLL for (int v = 0; v < n; v++)

/* Coefficients run from the constant term up. */
#define COEFFICIENTS(...) \
  (const float[]){__VA_ARGS__}, sizeof((const float[]){__VA_ARGS__}) / sizeof(float)
#define POLYNOMIAL(x, ...) polynomial(x, COEFFICIENTS(__VA_ARGS__))

INLINE void horner(int n, const vec *x, vec *sum, const float *coefficients, int count) {
  EACH sum[v] = splat(coefficients[count - 1]);
  UNROLL for (int i = count - 2; i >= 0; i--) {
    EACH sum[v] = now(fmadd(sum[v], x[v], splat(coefficients[i])));
  }
}

INLINE vec polynomial(vec x, const float *coefficients, int count) {
  vec sum;
  horner(1, &x, &sum, coefficients, count);
  return sum;
}

INLINE vec magnitude(vec x) { return (vec)((bits)x & ~SIGN_BIT); }

INLINE vec times_sign_of(vec y, vec x) { return (vec)((bits)y ^ ((bits)x & SIGN_BIT)); }

INLINE vec clamp(vec x, float low, float high) {
  return at_most(splat(high), at_least(splat(low), x));
}

INLINE vec relu(vec x) { return at_least(splat(0), x); }

INLINE vec minimum(vec a, vec b) { return choose(a != a, a, at_most(a, b)); }

INLINE vec maximum(vec a, vec b) { return choose(a != a, a, at_least(a, b)); }

INLINE vec one_where(mask test) { return (vec)(test & (mask)splat(1)); }

INLINE vec round_to_even(vec x) {
  vec size = magnitude(x);
  return times_sign_of(choose(size < 0x1p23f, (size + 0x1p23f) - 0x1p23f, size), x);
}

INLINE vec round_down(vec x) {
  vec nearest = round_to_even(x);
  return nearest - one_where(nearest > x);
}

/* exp(x) = scale (1 + rest slope), where scale is a power of two near exp(x). */
typedef struct {
  vec scale[BUNDLE], rest[BUNDLE], slope[BUNDLE];
} exp_parts;

/* Takes any x below -88 for -88. */
INLINE void split_exp(int n, const vec *x, exp_parts *e) {
  vec power[BUNDLE];
  EACH e->rest[v] = at_least(splat(-88), x[v]);
  EACH power[v] = fmadd(e->rest[v], splat(1.44269504f), splat(ROUNDER + 127));
  EACH e->scale[v] = (vec)((bits)power[v] << 23);
  EACH power[v] -= ROUNDER + 127;
  EACH e->rest[v] = now(fmadd(power[v], splat(-0.693359375f), e->rest[v]));
  EACH e->rest[v] = fmadd(power[v], splat(2.12194440e-4f), e->rest[v]);
  horner(n, e->rest, e->slope,
         COEFFICIENTS(1, 4.999999815e-1f, 1.666654349e-1f, 4.166720042e-2f, 8.366538153e-3f,
                      1.388251809e-3f));
}

/* For x up to 88.75. It is infinite from 88.38 on, which is slightly early. */
INLINE void exp_of_bounded(int n, vec *x) {
  exp_parts e;
  split_exp(n, x, &e);
  EACH x[v] = now(fmadd(e.rest[v], e.slope[v], splat(1)));
  EACH x[v] = now(x[v] * e.scale[v]);
}

INLINE vec exponential(vec x) {
  exp_parts e;
  x = at_most(splat(89), x);
  split_exp(1, &x, &e);
  /* 2^128 is no float, so large results are doubled last. */
  bits large = (bits)(x > 1) & 1u << 23;
  vec fraction = fmadd(*e.rest, *e.slope, splat(1));
  return fraction * (vec)((bits)*e.scale - large) * (vec)((bits)splat(1) + large);
}

/* exp(x) - 1, for x up to 88. */
INLINE vec exp_minus_one(vec x) {
  exp_parts e;
  split_exp(1, &x, &e);
  return fmadd(*e.rest * *e.slope, *e.scale, *e.scale - 1);
}

/* log(1 + x), for x from -1/2 to 1, as 2 atanh(x / (2 + x)). */
INLINE vec log_one_plus(vec x) {
  vec s = x / (x + 2);
  return (s + s) *
         POLYNOMIAL(s * s, 1, 3.333320814e-1f, 2.001076362e-1f, 1.400090262e-1f, 1.400599350e-1f);
}

/* Splits a positive x into 2^power times the result, which lies within a factor sqrt 2 of 1. */
INLINE vec split_power(vec x, vec *power) {
  mask whole = (mask)((bits)x - (bits)splat(0.70710678f)) >> 23;
  *power = __builtin_convertvector(whole, vec);
  return (vec)((bits)x - ((bits)whole << 23));
}

/* The logarithm of zero, infinity, NaN and negative numbers; `usual` for the others. */
INLINE vec log_edges(vec x, vec usual) {
  vec result = choose(x < INFINITE, usual, x);
  return choose(x == 0, splat(-INFINITE), choose(x < 0, splat(NOT_A_NUMBER), result));
}

INLINE vec logarithm(vec x) {
  vec power, fraction = split_power(x, &power);
  vec low = fmadd(power, splat(-2.12194440e-4f), log_one_plus(fraction - 1));
  return log_edges(x, fmadd(power, splat(0.693359375f), low));
}

/* a^b for a positive, finite a. In double, because the exponent multiplies the logarithm's error,
 * and so that powers that a float can hold are exact. */
INLINE vec power_of_positive(vec a, vec b) {
  static const double atanh_terms[] = {1, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13};
  static const double exp_terms[] = {1,        1,        1. / 2,    1. / 6,     1. / 24,
                                     1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880};
  const double ln2 = 0.6931471805599453, rounder = 0x1.8p52 + 1023;
  vec whole, fraction = split_power(a, &whole);
  for (int lane = 0; lane < LANES; lane++) {
    double s = ((double)fraction[lane] - 1) / ((double)fraction[lane] + 1), series = 0;
    for (int k = 6; k >= 0; k--) series = series * (s * s) + atanh_terms[k];
    double y = ((double)whole[lane] + s * series * (2 / ln2)) * (double)b[lane];
    y = y < -200 ? -200 : y > 200 ? 200 : y;
    union {
      double value;
      uint64_t bits;
    } scale = {y + rounder};
    double rest = (y - (scale.value - rounder)) * ln2, sum = 0;
    for (int k = 9; k >= 0; k--) sum = sum * rest + exp_terms[k];
    scale.bits <<= 52;
    a[lane] = (float)(sum * scale.value);
  }
  return a;
}

INLINE vec power(vec a, vec b) {
  vec size = magnitude(a);
  vec result = choose((size > 0) & (size < INFINITE), power_of_positive(size, b),
                      exponential(log_edges(size, size) * b));
  mask whole = round_to_even(b) == b, odd = whole & (round_to_even(b * 0.5f) != b * 0.5f);
  result = choose(size == 1, splat(1), result);
  result = choose(odd, times_sign_of(result, a), result);
  result = choose((a < 0) & (size < INFINITE) & ~whole, splat(NOT_A_NUMBER), result);
  return choose(b == 0, splat(1), result);
}

/* The angle in [-pi, pi] that a large x stands for. With x = m 2^e, only 64 bits of 1 / (2 pi)
 * bear on the fraction of a turn: those before them give whole turns. */
OUTLINE float reduce_large_angle(float x) {
  static const uint64_t turns[] = {0, 0x28be60db9391054a, 0x7f09d5f47d4d3770, 0x36d8a5664f10e410};
  union {
    float value;
    uint32_t bits;
  } angle = {x};
  unsigned skipped = (angle.bits >> 23 & 0xff) - 150 + 64, word = skipped / 64, bit = skipped % 64;
  uint64_t window = turns[word] << bit | turns[word + 1] >> 1 >> (63 - bit);
  int64_t fraction = (int64_t)(window * ((angle.bits & 0x7fffff) | 0x800000));
  /* x * 0 is NaN for an infinite x. */
  return (float)((double)fraction * (x < 0 ? -0x1p-63 : 0x1p-63) * 3.141592653589793) + x * 0;
}

#define LARGE_ANGLE (HAS_FMA ? 0x1p18f : 0x1p13f)

OUTLINE vec reduce_large_angles(vec x) {
  for (int i = 0; i < LANES; i++) {
    if (__builtin_fabsf(x[i]) > LARGE_ANGLE) x[i] = reduce_large_angle(x[i]);
  }
  return x;
}

INLINE void sine_or_cosine(int n, vec *x, int cosine) {
  vec rounded[BUNDLE], half_turns[BUNDLE], square[BUNDLE], tail[BUNDLE];
  unsigned large = 0;
  EACH large |= lanes_above(magnitude(x[v]), splat(LARGE_ANGLE));
  if (__builtin_expect(large != 0, 0)) EACH x[v] = reduce_large_angles(x[v]);
  EACH rounded[v] = cosine ? fmadd(x[v], splat(0.318309886f), splat(0.5f)) + ROUNDER
                           : fmadd(x[v], splat(0.318309886f), splat(ROUNDER));
  EACH half_turns[v] = cosine ? (rounded[v] - ROUNDER) - 0.5f : rounded[v] - ROUNDER;
  EACH x[v] = fmadd(half_turns[v], splat(-3.140625f), x[v]);
  EACH x[v] = fmadd(half_turns[v], splat(-0x1.fb4p-11f), x[v]);
  EACH x[v] = fmadd(half_turns[v], splat(-1.50995799e-7f), x[v]);
  EACH square[v] = x[v] * x[v];
  horner(n, square, tail,
         COEFFICIENTS(-1.666665880e-1f, 8.333045675e-3f, -1.980801122e-4f, 2.602103274e-6f));
  EACH x[v] = (vec)((bits)fmadd(x[v] * square[v], tail[v], x[v]) ^ (bits)rounded[v] << 31);
}

/* gain / (1 + exp(-x)). The two may be the same vectors. */
INLINE void times_sigmoid(int n, vec *gain, const vec *x) {
  vec e[BUNDLE];
  EACH e[v] = at_most(splat(88.75f), -x[v]);
  exp_of_bounded(n, e);
  EACH gain[v] /= e[v] + 1;
}

INLINE vec sigmoid(vec x) {
  vec gain = splat(1);
  times_sigmoid(1, &gain, &x);
  return gain;
}

INLINE vec hyperbolic_tangent(vec x) {
  vec grown = exp_minus_one(at_most(splat(40), magnitude(x + x)));
  return times_sign_of(grown / (grown + 2), x);
}

INLINE vec softplus(vec x) {
  vec e = -magnitude(x);
  exp_of_bounded(1, &e);
  return relu(x) + log_one_plus(e);
}

/* tanh(log(1 + e)) is m / (m + 2), where m = e (e + 2). */
INLINE void mish(int n, vec *x) {
  vec e[BUNDLE];
  EACH e[v] = at_most(splat(20), x[v]);
  exp_of_bounded(n, e);
  EACH e[v] *= e[v] + 2;
  EACH x[v] *= e[v] / (e[v] + 2);
}

/* The chance that a standard normal exceeds t, for t from 0 to 12. */
INLINE void normal_tail(int n, const vec *t, vec *chance) {
  horner(n, t, chance,
         COEFFICIENTS(-6.931471806e-1f, -7.978867111e-1f, -3.182827806e-1f, -3.644735032e-2f,
                      4.996064362e-3f, -1.805891620e-4f, -9.031447016e-5f, 1.853627781e-5f,
                      -1.188715864e-6f));
  exp_of_bounded(n, chance);
}

INLINE void gelu(int n, vec *x) {
  vec t[BUNDLE], tail[BUNDLE];
  EACH t[v] = at_most(splat(12), magnitude(x[v]));
  normal_tail(n, t, tail);
  EACH x[v] = fmadd(-t[v], tail[v], relu(x[v]));
}

INLINE void gelu_tanh(int n, vec *x) {
  vec inner[BUNDLE];
  EACH inner[v] = x[v] * POLYNOMIAL(x[v] * x[v], 1.595769122f, 7.135481627e-2f);
  times_sigmoid(n, x, inner);
}

INLINE vec error_function(vec x) {
  vec size = magnitude(x);
  vec near = size * POLYNOMIAL(x * x, 1.128379165f, -3.761261876e-1f, 1.128337657e-1f,
                               -2.683462460e-2f, 5.114345623e-3f, -6.749513763e-4f);
  vec t = at_most(splat(12), size * 1.414213562f), tail;
  normal_tail(1, &t, &tail);
  vec far = fmadd(tail, splat(-2), splat(1));
  return times_sign_of(choose(size < 0.75f, near, far), x);
}

#endif
