package dev.backdrift.pipeline.job;

import dev.backdrift.sampler.Plan;

/** Describes a plan in one line, for job records and reports. */
public final class PlanFormatter {
  private PlanFormatter() {}

  /** Returns a description such as {@code ddim, 20 steps, even spacing}. */
  public static String format(Plan plan) {
    return plan.rule()
        + ", "
        + plan.steps()
        + (plan.steps() == 1 ? " step, " : " steps, ")
        + plan.spacing()
        + " spacing"
        + (plan.guidance() == 1 ? "" : ", guidance " + plan.guidance())
        + (plan.probes() == 0
            ? ""
            : ", up to " + plan.probes() + (plan.probes() == 1 ? " probe" : " probes"))
        + formatImputation(plan)
        + (plan.matching().isEmpty() ? "" : ", matched noise");
  }

  private static String formatImputation(Plan plan) {
    if (plan.writesKnownClean()) {
      return plan.hasCleanTokenTimes() ? ", clean known tokens" : ", clean known values";
    }
    if (plan.particles() > 1) {
      return ", at least " + plan.particles() + " particles";
    }
    return plan.passes() > Math.min(1, plan.probes())
        ? ", " + plan.passes() + " resampling passes"
        : "";
  }
}
