package dev.backdrift.sampler;

import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;
import static dev.backdrift.sampler.options.SamplingOption.STEP_TABLE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.options.StepTable;
import dev.backdrift.sampler.options.StepTable.Step;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class StepTableTest {
  private static final StepTable GUIDED =
      new StepTable(
          List.of(
              new Step(90, 0.5, 0.3, 0, 0, 0.7, 3),
              new Step(60, 0.4, 0.6, -0.1, 0, 0.5, 1.5),
              new Step(40, 0.3, 0.9, -0.2, 0.05, 0.2, 1),
              new Step(20, 0.2, 1.1, -0.3, 0.04, 0.1, 2.5),
              new Step(3, 0.1, 1.2, -0.3, 0.02, 0, 0.5)));

  private static final SamplingOptions ONE_STEP =
      SamplingOptions.NONE
          .with(RULE, "tuned")
          .with(STEP_TABLE, new StepTable(List.of(new Step(50, 0, 1, 0, 0, 0, 1))));

  @AutoClose private final Denoiser model = createModel(false);

  private static Denoiser createModel(boolean clips) {
    var shift = new Signature.Condition("shift", List.of(), false, 0);
    ScoreModel network =
        ScoreModel.of(
            new Signature(List.of(1), false, false, List.of(shift)),
            (time, buffers, rows) -> {
              for (int i = 0; i < rows; i++) {
                double state = buffers.state().getAtIndex(JAVA_FLOAT, i);
                double condition = buffers.conditions().getFirst().getAtIndex(JAVA_FLOAT, i);
                buffers
                    .output()
                    .setAtIndex(JAVA_FLOAT, i, (float) predict(state, time.input(), condition));
              }
            });
    return Denoiser.builder(
            network, SchedulerConfig.of(Schedule.cosine(100), Prediction.CLEAN).withClip(clips))
        .unconditional("shift", 0)
        .defaults(SamplingOptions.NONE.with(RULE, "tuned").with(STEPS, 1))
        .tunedPlans(() ->
            List.of(
                ONE_STEP.with(STEP_TABLE, GUIDED).with(GUIDANCE, 2.0),
                SamplingOptions.NONE.with(RULE, "ddim").with(STEPS, 7),
                ONE_STEP))
        .build();
  }

  private static double predict(double state, double level, double shift) {
    return Math.sin(state + level) / 2 + shift;
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void eachStepAppliesItsCoefficientsAndGuidanceWeight(boolean clips) {
    double state = Math.cos(0);
    double previous = 0;
    double secondPrevious = 0;
    int draw = 1;
    for (Step step : GUIDED.steps()) {
      double guided = predict(state, step.level(), 0) + step.guidance() * 0.4;
      double estimate = clips ? Math.clamp(guided, -1, 1) : guided;
      state =
          step.a() * state
              + step.b() * estimate
              + step.b1() * previous
              + step.b2() * secondPrevious
              + step.c() * Math.cos(draw++);
      secondPrevious = previous;
      previous = estimate;
    }
    try (Denoiser denoiser = createModel(clips)) {
      Sampler sampler =
          denoiser
              .sampler()
              .guidance(2)
              .noise((index, _, _, into) ->
                  into.setAtIndex(JAVA_FLOAT, 0, (float) Math.cos((double) index)))
              .build();
      assertThat(sampler.plan().evaluations()).isEqualTo(10);
      assertThat((double) sampler.request().input("shift", 0.4f).sample(1)[0])
          .isCloseTo(state, within(1e-5));
    }
  }

  @Test
  void resolvedOptionsRebuildThePlanAndBatchesKeepTheBits() {
    Sampler sampler = model.sampler().guidance(2).build();
    assertThat(sampler.plan().options().get(STEP_TABLE)).isEqualTo(GUIDED);
    assertThat(model.sampler().options(sampler.plan().options()).plan().fingerprint())
        .isEqualTo(sampler.plan().fingerprint());
    assertThat(sampler.request().input("shift", 1).seed(3).batch(7).threads(2).sample(100))
        .isEqualTo(sampler.request().input("shift", 1).seed(3).sample(100));
  }

  @Test
  void stepsSelectAStoredPlanAndNamedRulesIgnoreATunedDefault() {
    assertThat(model.sampler().plan().steps()).isEqualTo(1);
    assertThat(model.sampler().steps(7).plan().rule()).isEqualTo(Rule.ddim());
    assertThat(model.sampler().rule(Rule.ddim()).plan().steps()).isEqualTo(50);
    assertThat(model.sampler().impute().plan().rule()).isNotEqualTo(Rule.tuned());
  }

  @Test
  void refusesUsesThatWereNotValidated() {
    Map.<String, UnaryOperator<Sampler.Builder>>of(
            "guidance [2.0, 1.0], got 3.0", builder -> builder.guidance(3),
            "one of [1, 7] under rule tuned, got 9", builder -> builder.steps(9),
            "known values", builder -> builder.rule(Rule.tuned()).impute(),
            "start_level", builder -> builder.startLevel(50),
            "spacing", builder -> builder.spacing(Spacing.KARRAS),
            "keep_noise", builder -> builder.keepNoise(true),
            "guidance_interval", builder -> builder.guidance(2).guidanceInterval(10, 50),
            "step_table needs rule tuned", builder -> builder.options(ONE_STEP).rule(Rule.ddim()))
        .forEach((message, change) ->
            assertThatIllegalArgumentException()
                .isThrownBy(() -> change.apply(model.sampler()).plan())
                .withMessageContaining(message));
  }

  @Test
  void refusesMalformedTables() {
    for (Object table :
        List.of(
            "text",
            List.of(),
            List.of(List.of(5, 0, 1)),
            List.of(List.of(5, 0, 1, 0.5, 0, 0, 1)),
            List.of(List.of(5, 0, 1, 0, 0, 0.5, 1)),
            List.of(List.of(5, 1e300, 1, 0, 0, 0, 1)))) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> new SamplingOptions(Map.of("step_table", table)))
          .withMessageContaining("step_table");
    }
  }
}
