package dev.backdrift.sampler.diffusers;

import static dev.backdrift.sampler.options.SamplingOption.MU;
import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.plan.ContinuousGridFactory;
import dev.backdrift.sampler.plan.SchedulerDefinition;
import dev.backdrift.sampler.plan.TimestepGridFactory;
import dev.backdrift.sampler.rules.RuleFamily;
import java.util.List;
import java.util.Locale;

/**
 * The grids of a flow whose shift is resolved for each plan.
 *
 * @param unshifted serves the spacings that do not depend on the shift
 */
record DynamicShiftGridFactory(
    DynamicShift dynamicShift, ContinuousGridFactory unshifted, Factory factory)
    implements TimestepGridFactory {
  /** Creates the grids for one shift. */
  @FunctionalInterface
  interface Factory {
    ContinuousGridFactory create(double shift, DynamicShift.BaseGrid baseGrid);
  }

  @Override
  public int getDefaultStepCount(RuleFamily family) {
    return unshifted.getDefaultStepCount(family);
  }

  @Override
  public int getMaxDefaultStepCount(RuleFamily family, Spacing kind) {
    return unshifted.getMaxDefaultStepCount(family, kind);
  }

  @Override
  public TimestepGrid createGrid(SchedulerDefinition scheduler, TimestepGridRequest request) {
    DynamicShift.BaseGrid baseGrid = dynamicShift.selectBaseGrid(request.sampleShape());
    Double requestedMu = request.options().get(MU);
    boolean defaultGrid = unshifted.selectsDefaultGrid(request.spacing());
    if (baseGrid == DynamicShift.BaseGrid.COGVIEW4
        && (!defaultGrid || !request.raisesStart() || request.family() == RuleFamily.HEUN)) {
      throw invalid(
          "this pipeline's network takes unshifted timesteps, which are defined on its own grid only;"
              + " omit the spacing, the levels and the start level, and use a rule of one call per step");
    }
    if (!defaultGrid) {
      if (requestedMu != null) {
        throw invalid(
            "mu %s shifts the model's own grid, and has no effect on %s spacing; omit one of them",
            requestedMu, request.spacing());
      }
      return unshifted.createGrid(scheduler, request);
    }
    double mu = dynamicShift.resolveMu(requestedMu, request.sampleShape());
    TimestepGrid grid =
        factory.create(dynamicShift.computeShift(mu), baseGrid).createGrid(scheduler, request);
    String note =
        String.format(Locale.ROOT, "mu is %.4g for sample shape %s", mu, request.sampleShape());
    return grid.withResolved(
        SamplingOptions.NONE.with(MU, mu), requestedMu != null ? List.of() : List.of(note));
  }
}
