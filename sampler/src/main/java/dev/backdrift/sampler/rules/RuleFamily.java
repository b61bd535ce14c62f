package dev.backdrift.sampler.rules;

import dev.backdrift.sampler.process.AlphaBarTable;

/** Rules that share their default grids, ends and number of steps. */
public enum RuleFamily {
  DDPM(AlphaBarTable.MAX_LEVELS),
  DDIM(50),
  EULER(50),
  ANCESTRAL(50),
  HEUN(18),
  DPM_SOLVER(20),
  UNIPC(20);

  private final int defaultStepCount;

  RuleFamily(int defaultStepCount) {
    this.defaultStepCount = defaultStepCount;
  }

  public int defaultStepCount() {
    return defaultStepCount;
  }

  public boolean isEuler() {
    return this == EULER || this == ANCESTRAL || this == HEUN;
  }

  public boolean isMultistep() {
    return this == DPM_SOLVER || this == UNIPC;
  }

  /** Whether the rule is written in sigma, and so needs that to be finite. */
  public boolean worksInSigma() {
    return isEuler() || isMultistep();
  }
}
