package dev.backdrift.sampler;

import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.SPACING;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import java.util.EnumSet;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class GridTest {
  private static Sampler.Builder sampler(Object... config) {
    return Models.constant(0, Models.config(config)).sampler();
  }

  private static List<Integer> indices(Plan plan) {
    return plan.levels().stream().map(level -> (int) level.time()).toList();
  }

  @Test
  void rescalesToZeroTerminalSnr() {
    Schedule schedule = Schedule.ofBetas(0.1, 0.2, 0.3, 0.4).withZeroTerminalSnr();
    assertThat(IntStream.range(0, 4).mapToDouble(i -> schedule.level(i).alphaBar()).toArray())
        .containsExactly(new double[] {0.9, 0.504688, 0.144924, 0}, within(1e-6));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Models.config("trained_betas", Models.B4, "rescale_betas_zero_snr", true))
        .withMessageContainingAll("rescale_betas_zero_snr", "prediction_type");
  }

  @Test
  void refusesAnOffsetPastTheLastLevel() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> sampler("steps_offset", 1).steps(1000).plan())
        .withMessageContaining("steps_offset");
    assertThat(sampler("steps_offset", 1).plan().steps()).isEqualTo(999);
    assertThat(indices(sampler("steps_offset", 1).steps(4).plan()))
        .containsExactly(751, 501, 251, 1, -1);
  }

  @ParameterizedTest
  @CsvSource({"100,ddpm", "100,euler", "100,dpm++:2", "1000,ddim", "1000,dpm++:1"})
  void everyStepCountGivesFallingLevelsOrAReason(int size, String rule) {
    Denoiser denoiser = Models.constant(0, Models.config("num_train_timesteps", size));
    for (Spacing spacing :
        EnumSet.complementOf(
            EnumSet.of(
                Spacing.OPTIMAL,
                Spacing.EVEN_OFFSET,
                Spacing.SHIFTED,
                Spacing.LOG_LINEAR,
                Spacing.LISTED))) {
      for (int steps = 1; steps <= size; steps++) {
        Sampler.Builder builder =
            denoiser.sampler().rule(Rule.parse(rule)).spacing(spacing).steps(steps);
        if (steps == size
            && rule.startsWith("dpm")
            && (spacing == Spacing.LEADING || spacing == Spacing.LINSPACE)) {
          assertThatIllegalArgumentException()
              .isThrownBy(builder::plan)
              .withMessageContaining("repeats");
          continue;
        }
        if (steps == 1 && !rule.startsWith("dpm") && spacing == Spacing.EVEN) {
          assertThatIllegalArgumentException()
              .isThrownBy(builder::plan)
              .withMessageContaining("too low for a start from noise");
          continue;
        }
        List<Level> levels = builder.plan().levels();
        boolean falls =
            IntStream.range(0, steps)
                .allMatch(i ->
                    levels.get(i).time() > levels.get(i + 1).time()
                        && levels.get(i).time() >= 0
                        && levels.get(i).alphaBar() < levels.get(i + 1).alphaBar());
        assertThat(falls && levels.size() == steps + 1 && levels.getFirst().time() <= size - 1)
            .as("%s, %d steps", spacing, steps)
            .isTrue();
      }
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"dpm++:2", "euler", "ddpm"})
  void karrasOnCosineHasNoEmptyStep(String rule) {
    SchedulerConfig config =
        Models.config("beta_schedule", Models.COSINE, "timestep_spacing", "linspace");
    for (boolean wholeTime : new boolean[] {false, true}) {
      ScoreModel model =
          Models.pointwise(new Signature(List.of(1), false, wholeTime, List.of()), (_, x) -> x);
      Plan plan =
          Denoiser.of(model, config)
              .sampler()
              .rule(Rule.parse(rule))
              .spacing(Spacing.KARRAS)
              .steps(20)
              .plan();
      assertThat(plan.levels().stream().map(Level::alphaBar)).doesNotHaveDuplicates().isSorted();
      if (wholeTime) {
        assertThat(plan.steps()).isLessThan(20);
        assertThat(plan.notes()).singleElement().asString().contains("merge into " + plan.steps());
      } else {
        assertThat(plan.steps()).isEqualTo(20);
      }
    }
  }

  @Test
  void evenReplacesLeadingAndSaysSo() {
    Object[] config = {"num_train_timesteps", 100, "beta_schedule", Models.COSINE};
    Plan plan = sampler(config).steps(51).plan();
    assertThat(plan.levels().getFirst().time()).isEqualTo(98);
    assertThat(plan.notes()).singleElement().asString().contains("leading", "level 50");
    assertThat(sampler(config).steps(50).plan().notes()).isEmpty();
    assertThat(
            indices(sampler("num_train_timesteps", 100).steps(51).spacing(Spacing.LEADING).plan()))
        .startsWith(50);
  }

  @Test
  void evenReplacesASpacingThatAmplifiesError() {
    Object[] config = {"beta_schedule", Models.COSINE, "timestep_spacing", "trailing"};
    assertThat(sampler(config).steps(20).plan().spacing()).isEqualTo("even");
    assertThat(sampler(config).steps(10).spacing(Spacing.TRAILING).plan().spacing())
        .isEqualTo("trailing");
    assertThat(
            sampler(
                    "beta_schedule",
                    Models.COSINE,
                    "timestep_spacing",
                    "trailing",
                    "clip_sample",
                    true)
                .steps(10)
                .plan()
                .spacing())
        .isEqualTo("trailing");
  }

  @ParameterizedTest
  @CsvSource({
    "ddpm,1000,1000",
    "ddim,1000,50",
    "euler,1000,50",
    "unipc,1000,20",
    "ddim,30,30",
    "dpm++,10,10"
  })
  void defaultSteps(String rule, int levels, int steps) {
    assertThat(sampler("num_train_timesteps", levels).rule(Rule.parse(rule)).plan().steps())
        .isEqualTo(steps);
  }

  @Test
  void listedLevelsAndStartLevel() {
    assertThat(indices(sampler().levels(900, 7, 3).plan())).containsExactly(900, 7, 3, -1);
    assertThat(indices(sampler().steps(5).startLevel(450).plan()))
        .containsExactly(450, 400, 200, 0, -1);
    assertThatIllegalArgumentException().isThrownBy(() -> sampler().levels(3, 7).plan());
    assertThatIllegalArgumentException()
        .isThrownBy(() -> sampler().startLevel(1000).plan())
        .withMessageContaining("0 to 999");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> sampler().startLevel(5).build().request().sample(1))
        .withMessageContaining("the start is missing");
  }

  @Test
  void logLinearEulerTakesItsTimesFromSigma() {
    Plan plan =
        sampler("_class_name", "EulerDiscreteScheduler", "interpolation_type", "log_linear")
            .steps(4)
            .plan();
    double length = new Transition(plan.levels().get(0), plan.levels().get(0 + 1)).length();
    assertThat(
            IntStream.range(0, 4)
                .mapToObj(
                    i -> new Transition(plan.levels().get(i), plan.levels().get(i + 1)).length()))
        .allSatisfy(each -> assertThat(each).isCloseTo(length, within(1e-9)));
    assertThat(indices(plan)).startsWith(999).endsWith(0);
  }

  @Test
  void liYanFollowsItsRecurrence() {
    Schedule schedule = Schedule.parse("li-yan", 100);
    double rate = 4 * Math.log(100) / 100;
    assertThat(schedule.level(0).noiseVariance()).isCloseTo(1e-4, within(1e-15));
    assertThat(new Transition(schedule.level(3), schedule.level(2)).beta())
        .isCloseTo(rate * 1e-4 * Math.pow(1 + rate, 3), within(1e-15));
    assertThat(new Transition(schedule.level(99), schedule.level(98)).beta())
        .isCloseTo(rate, within(1e-12));
  }

  @Test
  void refusesBadSchedulesAndSteps() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> Schedule.ofBetas(0.1, 1.5))
        .withMessageContaining("beta 1 is 1.5");
    assertThatIllegalArgumentException().isThrownBy(() -> Schedule.parse("levels:0.5,0.7", 1));
    assertThatIllegalArgumentException().isThrownBy(() -> Schedule.logSnr(100_001));
    assertThatIllegalArgumentException().isThrownBy(() -> sampler().steps(0).plan());
    assertThatIllegalArgumentException().isThrownBy(() -> sampler().steps(1001).plan());
  }

  @ParameterizedTest
  @CsvSource({
    "linear,leading",
    "linear,linspace",
    "linear,trailing",
    Models.COSINE + ",leading",
    Models.COSINE + ",linspace"
  })
  void fewStepsKeepTheMeanAndAreSafe(String schedule, String spacing) {
    ScoreModel aboutTwo =
        Models.pointwise(
            Signature.of(1),
            (time, x) -> Math.sqrt(1 - time.alphaBar()) * (x - 2 * Math.sqrt(time.alphaBar())));
    Denoiser model =
        Denoiser.of(
            aboutTwo, Models.config("beta_schedule", schedule, "timestep_spacing", spacing));
    for (int steps = 1; steps <= 3; steps++) {
      for (String rule : List.of("ddpm", "ddim", "euler", "euler-ancestral", "dpm++", "unipc")) {
        for (Spacing named : List.of(Spacing.AUTO, Spacing.KARRAS)) {
          // The mean of a linear model is its path without noise.
          Sampler sampler =
              model
                  .sampler()
                  .rule(Rule.parse(rule))
                  .steps(steps)
                  .spacing(named)
                  .noise(Models.noise(0))
                  .build();
          assertThat(sampler.request().sample(1)[0])
              .as("%s, %d steps, %s", rule, steps, named)
              .isCloseTo(2, within(0.05f));
          assertThat(sampler.plan().isSafe() || named == Spacing.KARRAS).isTrue();
        }
      }
    }
  }

  @ParameterizedTest
  @CsvSource({Models.COSINE + ",100", Models.COSINE + ",1000", "scaled_linear,1000", "linear,1000"})
  void theDefaultGridKeepsTheMeanAtAnyStepCount(String schedule, int levelCount) {
    ScoreModel meanOfOne =
        Models.pointwise(
            Signature.of(1),
            (time, x) -> Math.sqrt(1 - time.alphaBar()) * (x - Math.sqrt(time.alphaBar())));
    Denoiser model =
        Denoiser.of(
            meanOfOne,
            Models.config(
                "beta_schedule",
                schedule,
                "num_train_timesteps",
                levelCount,
                "timestep_spacing",
                "leading"));
    for (int steps : new int[] {4, 5, 7, 10, 20, 50}) {
      for (String rule :
          List.of("ddpm", "ddpm-large", "ddim", "euler", "dpm++", "sde-dpm++", "unipc")) {
        // The mean of a linear model is its path without noise.
        Sampler sampler =
            model.sampler().rule(Rule.parse(rule)).steps(steps).noise(Models.noise(0)).build();
        assertThat(sampler.request().sample(1)[0])
            .as("%s, %d steps", rule, steps)
            .isCloseTo(1, within(0.05f));
        assertThat(sampler.plan().isSafe()).isTrue();
      }
    }
  }

  @ParameterizedTest
  @CsvSource({"dpm++, true, linear, 4", "euler, true, linear, 4", "euler, false, log_linear, 2"})
  void noStepOfADefaultGridIsUnsafe(String rule, boolean karras, String interpolation, int steps) {
    Plan plan =
        sampler(
                "beta_schedule",
                Models.COSINE,
                "use_karras_sigmas",
                karras,
                "interpolation_type",
                interpolation)
            .rule(Rule.parse(rule))
            .steps(steps)
            .plan();
    assertThat(plan.isSafe()).isTrue();
    assertThat(plan.notes())
        .singleElement()
        .asString()
        .contains("highest spacing replaces", "over 40");
  }

  @Test
  void evenOffsetAddsTheConfigsOffset() {
    Sampler.Builder builder = sampler("steps_offset", 1).steps(6);
    assertThat(builder.plan().spacing()).isEqualTo("even-offset");
    assertThat(indices(builder.spacing(Spacing.parse("even-offset")).plan()))
        .containsExactly(834, 667, 501, 334, 167, 1, -1);
  }

  @Test
  void fewStepsKeepTheGridOfADistilledModel() {
    Sampler.Builder turbo =
        sampler(
            "timestep_spacing",
            "trailing",
            "beta_schedule",
            "scaled_linear",
            "beta_start",
            0.00085,
            "beta_end",
            0.012);
    assertThat(indices(turbo.steps(2).plan())).containsExactly(999, 499, -1);
    assertThat(turbo.plan().spacing()).isEqualTo("trailing");
  }

  @Test
  void oneStepOfAClosedFormModelGivesTheMean() {
    Sampler sampler = Denoiser.of(new GaussianModel(1, 1), "log-snr").sampler().steps(1).build();
    assertThat(Models.variance(sampler.request().seed(1).sample(100), 0, 1)).isLessThan(1e-3);
  }

  @Test
  void anUnsafeSpacingThatIsNamedSaysSoAndItsCureIsSafe() {
    Sampler.Builder builder = sampler("beta_schedule", Models.COSINE).rule(Rule.ddim()).steps(10);
    Plan named = builder.spacing(Spacing.TRAILING).plan();
    assertThat(named.isSafe()).isFalse();
    assertThat(named.notes()).singleElement().asString().contains("unsafe", "spacing highest");
    Plan cured = builder.spacing(Spacing.HIGHEST).plan();
    assertThat(cured.isSafe()).isTrue();
    assertThat(sampler("trained_betas", List.of(0.1, 0.5, 0.9999)).plan().notes()).isEmpty();
    assertThat(cured.levels().getFirst().alphaBar()).isLessThan(1e-4);
  }

  @Test
  void aModelsDefaultsYieldToTheCallerOneByOne() {
    Denoiser model =
        Denoiser.builder(Models.unitGaussian(1), Models.config())
            .defaults(
                SamplingOptions.NONE
                    .with(RULE, "unipc")
                    .with(STEPS, 7)
                    .with(SPACING, Spacing.KARRAS))
            .build();
    assertThat(describe(model.sampler())).isEqualTo("unipc:2 7 karras");
    assertThat(describe(model.sampler().steps(9))).isEqualTo("unipc:2 9 karras");
    assertThat(describe(model.sampler().rule(Rule.ddim()).spacing(Spacing.AUTO)))
        .isEqualTo("ddim 7 highest");
    assertThat(describe(model.sampler().levels(900, 3))).isEqualTo("unipc:2 2 listed");
    assertThat(describe(model.sampler().impute())).isEqualTo("sde-dpm++:2 100 linspace");
    assertThat(describe(model.sampler().probes(0))).isEqualTo("ddpm-large 1000 even");
  }

  private static String describe(Sampler.Builder builder) {
    Plan plan = builder.plan();
    return plan.rule() + " " + plan.steps() + " " + plan.spacing();
  }

  @ParameterizedTest
  @ValueSource(strings = {"linear", "scaled-linear", "sigmoid"})
  void aClosedFormOnTheUsualBetasStartsFromNoiseAtFewSteps(String schedule) {
    try (Denoiser model = Denoiser.of(new GaussianModel(1, 1), schedule)) {
      Plan plan = model.sampler().steps(10).plan();
      assertThat(plan.steps()).isEqualTo(10);
      assertThat(plan.levels().getFirst().alphaBar()).isLessThan(0.01);
    }
  }

  @Test
  void aNamedGridThatStartsLowSaysWhatItLoses() {
    Sampler.Builder builder = sampler("beta_schedule", Models.COSINE).rule(Rule.ddim()).steps(10);
    assertThat(builder.spacing(Spacing.LEADING).plan().notes())
        .singleElement()
        .asString()
        .contains("15% of the data's mean", "highest");
    assertThat(builder.spacing(Spacing.HIGHEST).plan().notes()).isEmpty();
  }
}
