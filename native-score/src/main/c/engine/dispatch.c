/* The exported functions: what the CPU can run, and the floating-point mode around a call. */
#include <stddef.h>

#include "tier.h"

#if defined(__x86_64__)
#include <cpuid.h>

static const bd_tier *const tiers[BD_TIERS] = {
    [BD_BASELINE] = &bd_baseline,
    [BD_AVX2] = &bd_avx2,
/* macOS turns on AVX-512's registers thread by thread, so one thread's answer is not another's. */
#ifndef __APPLE__
    [BD_AVX512] = &bd_avx512,
#endif
};

static int has_all(unsigned bits, unsigned wanted) { return (bits & wanted) == wanted; }

static int cpu_runs(int64_t tier) {
  enum { SAVES_YMM = 0x06, SAVES_ZMM = 0xe6 };
  unsigned a, b, c, d, saved;
  if (tier == BD_BASELINE) return 1;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !has_all(c, bit_OSXSAVE | bit_AVX | bit_FMA)) return 0;
  __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));
  if (!__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 0;
  if (tier == BD_AVX2) return has_all(saved, SAVES_YMM) && has_all(b, bit_AVX2);
  return has_all(saved, SAVES_ZMM) &&
         has_all(b, bit_AVX2 | bit_AVX512F | bit_AVX512DQ | bit_AVX512BW);
}

static int64_t features_of(int64_t tier) {
  enum { AVX_VNNI = 1 << 4 };
  unsigned a, b, c, d;
  if (tier == BD_BASELINE || !__get_cpuid_count(7, 0, &a, &b, &c, &d)) return 0;
  if (tier == BD_AVX512) return has_all(c, bit_AVX512VNNI) ? BD_VNNI : 0;
#ifdef BD_WITH_AVX_VNNI
  if (a >= 1 && __get_cpuid_count(7, 1, &a, &b, &c, &d) && has_all(a, AVX_VNNI)) return BD_VNNI;
#endif
  return 0;
}

typedef uint32_t float_mode;

static float_mode get_mode(void) {
  float_mode mode;
  __asm__ volatile("stmxcsr %0" : "=m"(mode) : : "memory");
  return mode;
}

static void set_mode(float_mode mode) { __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory"); }

/* Round to nearest, mask all exceptions, and flush subnormal operands and results. */
static const float_mode FLUSHING = 0x9fc0;

#elif defined(__aarch64__)

static const bd_tier *const tiers[BD_TIERS] = {[BD_NEON] = &bd_neon};

static int cpu_runs(int64_t tier UNUSED) { return 1; }

static int64_t features_of(int64_t tier UNUSED) { return 0; }

typedef uint64_t float_mode;

static float_mode get_mode(void) {
  float_mode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode) : : "memory");
  return mode;
}

static void set_mode(float_mode mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }

static const float_mode FLUSHING = 1 << 24;

#else
#error "the engine runs on x86-64 and AArch64"
#endif

int64_t bd_run(int64_t passes, int64_t count, int64_t time, int64_t rows) {
  const bd_pass *pass = (const bd_pass *)(intptr_t)passes;
  int64_t failure = 0;
  float_mode callers = get_mode();
  set_mode(FLUSHING);
  for (; count > 0 && !failure; count--, pass++) {
    if (pass->length == 0) continue;
    failure = tiers[pass->tier]->run(pass, time, pass->rows < 0 ? rows : pass->rows);
  }
  set_mode(callers);
  return failure;
}

int64_t bd_run_share(int64_t of_pass, int64_t share, int64_t time, int64_t d UNUSED) {
  const bd_pass *pass = (const bd_pass *)(intptr_t)of_pass;
  float_mode callers = get_mode();
  set_mode(FLUSHING);
  int64_t failure = tiers[pass->tier]->run_share(pass, (const bd_share *)(intptr_t)share, time);
  set_mode(callers);
  return failure;
}

int64_t bd_describe(int64_t tier, int64_t b UNUSED, int64_t c UNUSED, int64_t d UNUSED) {
  if (tier < 0 || tier >= BD_TIERS || tiers[tier] == NULL || !cpu_runs(tier)) return 0;
  const bd_tier *found = tiers[tier];
  return found->lanes | (int64_t)found->panel << 16 | features_of(tier) << 32 |
         (int64_t)BD_INTERFACE_VERSION << 48;
}

int64_t bd_spin(int64_t tier, int64_t rounds, int64_t c UNUSED, int64_t d UNUSED) {
  return tiers[tier]->spin(rounds);
}
