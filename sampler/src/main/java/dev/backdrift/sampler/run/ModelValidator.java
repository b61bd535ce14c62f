package dev.backdrift.sampler.run;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.sampler.data.Categorical;
import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.plan.SchedulerDefinition;
import dev.backdrift.sampler.process.DiscreteProcess;

/** Refuses a model whose settings do not fit it, or each other. */
public final class ModelValidator {
  private ModelValidator() {}

  public static void check(ModelContext context) {
    SchedulerDefinition scheduler = context.properties().scheduler();
    context.codec().categorical().ifPresent(code -> requireRunnable(code, context));
    context
        .labels()
        .forEach((name, labels) -> requireLabelled(context.condition(name), labels, context));
    require(
        !context.signature().varianceHead() || scheduler.defaults().allowsVarianceHead(),
        "the model's output is twice as wide as the sample, but variance_type is not learned or"
            + " learned_range");
    context.codec().scaling().ifPresent(scaling -> requireRangeWithinClip(scheduler, scaling));
    require(context.limit() > 0, "the sample's limit must be above 0, got %s", context.limit());
  }

  private static void requireRunnable(Categorical code, ModelContext context) {
    SchedulerDefinition scheduler = context.properties().scheduler();
    if (context.codec().isMultinomial()) {
      String format = "multinomial columns are not supported with %s";
      require(!context.signature().varianceHead(), format, "a learned variance");
      require(!scheduler.clip().thresholding(), format, "thresholding");
      require(scheduler.process() instanceof DiscreteProcess, format, "a flow or EDM");
    } else {
      require(
          scheduler.clipping().explicit()
              || scheduler.clip().bound() >= Math.max(code.on(), -code.off()),
          "the config's clip would cut the one-hot code short; add \"clip\": false to backdrift.json");
    }
  }

  private static void requireLabelled(
      Signature.Condition input, Classes labels, ModelContext context) {
    if (input.width() != 1
        || context.inputScalings().containsKey(input.name())
        || !input.inRange((float) (labels.size() - 1))) {
      throw invalid(
          "input '%s' has %d labels, so it must take one unscaled number, from 0 to %d",
          input.name(), labels.size(), labels.size() - 1);
    }
  }

  private static void requireRangeWithinClip(SchedulerDefinition scheduler, Scaling scaling) {
    if (!scheduler.clipping().explicit() && scheduler.clip().bound() < scaling.typicalMagnitude()) {
      throw invalid(
          "the config clips samples to %s in the model's units, but under their scaling data"
              + " reaches %s, so they would be cut short. In backdrift.json, add \"clip\": false,"
              + " or \"clip\": true if the data really lies within the clip",
          (float) scheduler.clip().bound(), (float) scaling.typicalMagnitude());
    }
  }
}
