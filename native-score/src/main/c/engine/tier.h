/* What each compilation of tier.c gives to dispatch.c. */
#ifndef BD_TIER_H
#define BD_TIER_H

#include "engine.h"

typedef struct {
  int64_t (*run)(const bd_pass *pass, int64_t time, int64_t rows);
  int64_t (*run_share)(const bd_pass *pass, const bd_share *share, int64_t time);
  int64_t (*spin)(int64_t rounds);
  int32_t lanes, panel;
} bd_tier;

extern const bd_tier bd_baseline, bd_avx2, bd_avx512, bd_neon;

#endif
