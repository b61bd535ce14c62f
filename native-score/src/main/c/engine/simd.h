/* Vectors of BD_LANES floats. Only this file knows about instruction sets, and each of its
 * branches gives the same bits, except that fmadd rounds twice on a CPU without FMA. */
#ifndef BD_SIMD_H
#define BD_SIMD_H

#include <stddef.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline))
#ifdef __clang__
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

/* On AArch64, GCC would otherwise load so far ahead that a tile's sums leave the registers. */
#if defined(__aarch64__) && !defined(__clang__)
#define KEEP_ORDER() __asm__ volatile("")
#else
#define KEEP_ORDER() ((void)0)
#endif

/* Hides a pointer's origin, or GCC keeps an offset for every use and runs out of registers. */
#define OPAQUE(pointer)            \
  ({                               \
    __auto_type hidden = (pointer); \
    __asm__("" : "+r"(hidden));    \
    hidden;                        \
  })

enum { LANES = BD_LANES };

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef int32_t mask __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));
typedef float unaligned_vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));

#if defined(__FMA__) || defined(__aarch64__)
#define HAS_FMA 1
#else
#define HAS_FMA 0
#endif

#if BD_LANES == 16 && defined(__AVX512F__)
#define ON_AVX512
#define X86(name) _mm512_##name
#elif BD_LANES == 8 && defined(__AVX2__)
#define ON_AVX2
#define X86(name) _mm256_##name
#elif BD_LANES == 4 && defined(__SSE2__)
#define X86(name) _mm_##name
#elif BD_LANES == 4 && defined(__aarch64__)
#define ON_NEON
#include <arm_neon.h>
#endif

#ifdef X86
#include <immintrin.h>
typedef long long x86_integers __attribute__((vector_size(4 * LANES)));
#endif

/* Lists f(lane, argument) for every lane. */
#define FOUR_LANES(f, at, x) f(at, x), f(at + 1, x), f(at + 2, x), f(at + 3, x)
#if BD_LANES == 4
#define EACH_LANE(f, x) FOUR_LANES(f, 0, x)
#elif BD_LANES == 8
#define EACH_LANE(f, x) FOUR_LANES(f, 0, x), FOUR_LANES(f, 4, x)
#else
#define EACH_LANE(f, x) \
  FOUR_LANES(f, 0, x), FOUR_LANES(f, 4, x), FOUR_LANES(f, 8, x), FOUR_LANES(f, 12, x)
#endif
#define SAME(lane, x) (x)
#define FLIPPED(lane, x) (((lane) ^ (x)) % BD_LANES)

/* Exchanges lanes that lie a constant `distance` apart. */
#ifdef __clang__
#define EXCHANGE(v, distance) __builtin_shufflevector(v, v, EACH_LANE(FLIPPED, distance))
#else
#define EXCHANGE(v, distance) __builtin_shuffle(v, (mask){EACH_LANE(FLIPPED, distance)})
#endif

/* Interleaves the lower (0) or the upper (1) halves of two vectors. */
#define ZIPPED(lane, half) ((lane) / 2 + (half) * BD_LANES / 2 + (lane) % 2 * BD_LANES)
#ifdef __clang__
#define ZIP(a, b, half) __builtin_shufflevector(a, b, EACH_LANE(ZIPPED, half))
#else
#define ZIP(a, b, half) __builtin_shuffle(a, b, (mask){EACH_LANE(ZIPPED, half)})
#endif

INLINE void transpose(vec *square) {
  UNROLL for (int done = 1; done < LANES; done *= 2) {
    vec next[LANES];
    UNROLL for (int i = 0; i < LANES / 2; i++) {
      next[2 * i] = ZIP(square[i], square[i + LANES / 2], 0);
      next[2 * i + 1] = ZIP(square[i], square[i + LANES / 2], 1);
    }
    UNROLL for (int i = 0; i < LANES; i++) square[i] = next[i];
  }
}

INLINE ptrdiff_t smaller(ptrdiff_t a, ptrdiff_t b) { return a < b ? a : b; }

INLINE int64_t clock_ticks(void) {
#ifdef __aarch64__
  int64_t ticks;
  __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return ticks;
#else
  return (int64_t)__builtin_ia32_rdtsc();
#endif
}

/* Has a vector computed by this point. GCC would otherwise finish one chain before the next. */
INLINE vec now(vec v) {
#if defined(ON_AVX512) || defined(ON_AVX2)
  __asm__ volatile("" : "+v"(v));
#endif
  return v;
}

INLINE vec splat(float x) { return (vec){EACH_LANE(SAME, x)}; }

INLINE vec load(const float *from) { return *(const unaligned_vec *)from; }

#if defined(ON_AVX512) || defined(ON_AVX2)
#define CAN_LOAD_ONCE 1
#else
#define CAN_LOAD_ONCE 0
#endif

/* Loads an aligned vector that is not needed again soon. On Zen, this speeds up the L3 cache. */
INLINE vec load_once(const float *from) {
#if defined(ON_AVX512)
  return (vec)_mm512_stream_load_si512((void *)from);
#elif defined(ON_AVX2)
  return (vec)_mm256_stream_load_si256((const __m256i *)from);
#else
  return load(from);
#endif
}

INLINE void store(float *to, vec v) { *(unaligned_vec *)to = v; }

INLINE mask first_lanes(ptrdiff_t count) { return (mask){EACH_LANE(FLIPPED, 0)} < (int32_t)count; }

INLINE vec choose(mask test, vec yes, vec no) {
  return (vec)((test & (mask)yes) | (~test & (mask)no));
}

/* a b + c. */
INLINE vec fmadd(vec a, vec b, vec c) {
#if !HAS_FMA
  return a * b + c;
#elif defined(X86)
  return X86(fmadd_ps)(a, b, c);
#elif defined(ON_NEON)
  return vfmaq_f32(c, a, b);
#else
  for (int i = 0; i < LANES; i++) c[i] = __builtin_fmaf(a[i], b[i], c[i]);
  return c;
#endif
}

/* Each lane of a and b is two 16-bit integers; adds both products to that lane of the 32-bit sums,
 * wrapping around. */
INLINE vec add_pair_products(vec a, vec b, vec sums) {
#if defined(ON_AVX512) && defined(__AVX512VNNI__)
  __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
#elif defined(ON_AVX2) && defined(__AVXVNNI__)
  __asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
  return sums;
#elif defined(ON_AVX512) || defined(ON_AVX2)
  /* Left to itself, GCC copies each sum to another register and back. */
  const x86_integers products = X86(madd_epi16)((x86_integers)a, (x86_integers)b);
  __asm__("vpaddd %1, %0, %0" : "+v"(sums) : "v"(products));
  return sums;
#elif defined(X86)
  return now((vec)((bits)sums + (bits)X86(madd_epi16)((x86_integers)a, (x86_integers)b)));
#elif defined(ON_NEON)
  /* All lanes of a are the same pair. */
  const int16x8_t apart = vuzp1q_s16((int16x8_t)b, vrev32q_s16((int16x8_t)b));
  const int32x4_t half = vmlal_laneq_s16((int32x4_t)sums, vget_low_s16(apart), (int16x8_t)a, 0);
  return (vec)vmlal_high_laneq_s16(half, apart, (int16x8_t)a, 1);
#else
  const mask low = ((mask)((bits)a << 16) >> 16) * ((mask)((bits)b << 16) >> 16);
  return (vec)((bits)sums + (bits)low + (bits)(((mask)a >> 16) * ((mask)b >> 16)));
#endif
}

/* Rounds two vectors, whose values fit, to 16-bit integers in order; halves go to the even one. */
INLINE vec round_to_pairs(vec low, vec high) {
  const float rounder = 0x1.8p23f;
  typedef int16_t halves __attribute__((vector_size(4 * LANES)));
#define EVEN_PAIR(lane, unused) 4 * (lane), 4 * (lane) + 2
#ifdef __clang__
  return (vec)__builtin_shufflevector((halves)(low + rounder), (halves)(high + rounder),
                                      EACH_LANE(EVEN_PAIR, 0));
#else
  return (vec)__builtin_shuffle((halves)(low + rounder), (halves)(high + rounder),
                                (halves){EACH_LANE(EVEN_PAIR, 0)});
#endif
}

/* Both bounds give x when either operand is NaN. */
INLINE vec at_least(vec bound, vec x) {
#ifdef X86
  return X86(max_ps)(bound, x);
#else
  return choose(bound > x, bound, x);
#endif
}

INLINE vec at_most(vec bound, vec x) {
#ifdef X86
  return X86(min_ps)(bound, x);
#else
  return choose(bound < x, bound, x);
#endif
}

INLINE vec square_root(vec x) {
#if defined(X86)
  return X86(sqrt_ps)(x);
#elif defined(ON_NEON)
  return vsqrtq_f32(x);
#else
  for (int i = 0; i < LANES; i++) x[i] = __builtin_sqrtf(x[i]);
  return x;
#endif
}

/* Bit i tells whether a[i] > b[i]. */
INLINE unsigned lanes_above(vec a, vec b) {
#if defined(ON_AVX512)
  return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ);
#elif defined(X86)
  return (unsigned)X86(movemask_ps)((vec)(a > b));
#elif defined(ON_NEON)
  return vaddvq_u32((bits)(a > b) & (bits){1, 2, 4, 8});
#else
  unsigned found = 0;
  for (int i = 0; i < LANES; i++) found |= (unsigned)(a[i] > b[i]) << i;
  return found;
#endif
}

/* The first 1 to LANES floats, with zeros after them. Nothing beyond them is touched. */
INLINE vec load_first(const float *from, ptrdiff_t count) {
#if defined(ON_AVX512)
  return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
#elif defined(ON_AVX2)
  return _mm256_maskload_ps(from, (__m256i)first_lanes(count));
#else
#define LOAD_LANE(lane, count) ((lane) < (count) ? from[lane] : 0)
  return (vec){EACH_LANE(LOAD_LANE, count)};
#endif
}

INLINE void store_first(float *to, vec v, ptrdiff_t count) {
#if defined(ON_AVX512)
  _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), v);
#elif defined(ON_AVX2)
  _mm256_maskstore_ps(to, (__m256i)first_lanes(count), v);
#else
#define STORE_LANE(lane, count) ((lane) < (count) ? (void)(to[lane] = v[lane]) : (void)0)
  EACH_LANE(STORE_LANE, count);
#endif
}

/* As above, for any positive count. */
INLINE vec load_up_to(const float *from, ptrdiff_t count) {
  return __builtin_expect(count >= LANES, 1) ? load(from) : load_first(from, count);
}

INLINE void store_up_to(float *to, vec v, ptrdiff_t count) {
  if (__builtin_expect(count >= LANES, 1)) {
    store(to, v);
  } else {
    store_first(to, v, count);
  }
}

/* As above, for many accesses with one count: a mask costs nothing once it is made. */
INLINE vec load_part(const float *from, ptrdiff_t count) {
#ifdef ON_AVX512
  if (!__builtin_constant_p(count)) return load_first(from, smaller(count, LANES));
#endif
  return load_up_to(from, count);
}

INLINE void store_part(float *to, vec v, ptrdiff_t count) {
#ifdef ON_AVX512
  if (!__builtin_constant_p(count)) return store_first(to, v, smaller(count, LANES));
#endif
  store_up_to(to, v, count);
}

/* Lists the positions of the values that are not zero; the list needs LANES spare entries. */
INLINE ptrdiff_t list_nonzero(const float *values, ptrdiff_t count, int32_t *list) {
  ptrdiff_t found = 0;
#ifdef ON_AVX512
  for (int32_t at = 0; at < count; at += LANES) {
    __mmask16 kept = _mm512_cmp_ps_mask(load_up_to(values + at, count - at), splat(0), _CMP_NEQ_UQ);
    mask positions = (mask){EACH_LANE(FLIPPED, 0)} + at;
    _mm512_storeu_si512(list + found, _mm512_maskz_compress_epi32(kept, (__m512i)positions));
    found += __builtin_popcount(kept);
  }
#else
  for (int32_t at = 0; at < count; at++) {
    list[found] = at;
    found += values[at] != 0;
  }
#endif
  return found;
}

#endif
