package dev.backdrift.sampler;

import static dev.backdrift.sampler.options.SamplingOption.BASE_SPACING;
import static dev.backdrift.sampler.options.SamplingOption.FIRST_DRAW;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.SCHEDULE_LEVELS;
import static dev.backdrift.sampler.options.SamplingOption.STEPS;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import tools.jackson.databind.json.JsonMapper;

class SamplingOptionsTest {
  private static final JsonMapper JSON = new JsonMapper();

  @SuppressWarnings("unchecked") // The keys of a JSON object are strings.
  private static SamplingOptions parse(String json) {
    return new SamplingOptions(JSON.readValue(json, Map.class));
  }

  @Test
  void resolvedOptionsRebuildThePlanFromJsonUnderOtherDefaults() {
    List<Denoiser> models = new ArrayList<>();
    Networks.KINDS.forEach(kind -> models.add(Networks.of(kind, 1, Networks.normal(1, 0.25))));
    models.add(Denoiser.of(new GaussianModel(2, 2), "linear"));
    models.add(Denoiser.of(new GaussianModel(2, 2), "log-snr@100"));
    for (SchedulerConfig config :
        List.of(
            Models.config("steps_offset", 1),
            Models.config("beta_schedule", Models.COSINE),
            Models.config("use_karras_sigmas", true),
            Models.config("interpolation_type", "log_linear"),
            SchedulerConfig.of(
                Map.of("_class_name", "FlowMatchEulerDiscreteScheduler", "shift", 3)))) {
      models.add(Models.constant(0, config));
    }
    SamplingOptions otherDefaults =
        parse("{\"rule\": \"midpoint\", \"steps\": 7, \"spacing\": \"karras\"}");
    for (Denoiser model : models) {
      double middle = model.sampler().steps(6).plan().levels().get(2).time();
      List<UnaryOperator<Sampler.Builder>> variants =
          List.of(
              builder -> builder,
              builder -> builder.steps(1),
              builder -> builder.steps(3),
              builder -> builder.steps(20).keepNoise(true),
              builder -> builder.steps(1).startLevel(middle),
              builder -> builder.steps(6).startLevel(middle),
              builder -> builder.steps(3).spacing(Spacing.KARRAS),
              builder -> builder.levels(middle),
              builder -> builder.steps(5).impute());
      for (String rule : List.of("ddpm", "ddim:0.3", "euler", "dpm++")) {
        for (UnaryOperator<Sampler.Builder> variant : variants) {
          Plan plan = variant.apply(model.sampler().rule(Rule.parse(rule))).plan();
          SamplingOptions stored = parse(JSON.writeValueAsString(plan.options().values()));
          Plan rebuilt = model.sampler().defaults(otherDefaults).options(stored).plan();
          assertThat(rebuilt.fingerprint()).as("%s", stored).isEqualTo(plan.fingerprint());
          assertThat(rebuilt.options()).isEqualTo(plan.options());
        }
      }
    }
  }

  @Test
  void resolvesWhatTheCallerLeftUnset() {
    assertThat(Models.constant(0, Models.config()).sampler().impute().plan().options().values())
        .containsAllEntriesOf(
            Map.of(
                "rule",
                "sde-dpm++:2",
                "steps",
                100,
                "spacing",
                "linspace",
                "probes",
                8,
                "passes",
                1,
                "first_draw",
                0L));
  }

  @Test
  void explicitOptionsReplaceWhatIsOtherwiseDerived() {
    Denoiser gaussian = Denoiser.of(new GaussianModel(2, 2), "linear");
    Sampler.Builder builder = gaussian.sampler().steps(20).startLevel(10);
    assertThat(builder.plan().schedule().size()).isEqualTo(1000);
    assertThat(builder.set(SCHEDULE_LEVELS, 20).plan().schedule().size()).isEqualTo(20);
    String derivedDraw = builder.plan().fingerprint();
    assertThat(builder.set(FIRST_DRAW, 0L).plan().fingerprint()).isNotEqualTo(derivedDraw);

    Sampler.Builder euler =
        Models.constant(0, Models.config()).sampler().rule(Rule.euler()).steps(200);
    assertThat(euler.plan().spacing()).isEqualTo("linspace");
    assertThat(euler.set(BASE_SPACING, Spacing.TRAILING).plan().spacing()).isEqualTo("trailing");
  }

  @Test
  void aCustomRuleStaysOnTheBuilder() {
    Rule custom = Rule.exactVariance("ddim", step -> step.beta());
    Sampler sampler = Models.constant(0, Models.config()).sampler().rule(custom).steps(9).build();
    SamplingOptions resolved = sampler.plan().options();
    assertThat(resolved.has(RULE)).isFalse();
    assertThat(sampler.toBuilder().options(resolved).plan().fingerprint())
        .isEqualTo(sampler.plan().fingerprint());
  }

  @Test
  void equalValuesAreEqualInAnyNotation() {
    SamplingOptions options = parse("{\"steps\": 5.0, \"rule\": \"UniPC\", \"mu\": null}");
    assertThat(options).isEqualTo(SamplingOptions.NONE.with(RULE, "unipc:2").with(STEPS, 5));
    SamplingOptions unbounded = parse("{\"guidance_interval\": [\"-Infinity\", 3]}");
    assertThat(unbounded.values()).containsEntry("guidance_interval", List.of("-Infinity", 3.0));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          {"stepz": 1}               | unknown option 'stepz'; did you mean 'steps'?
          {"probes": 9}              | probes must be an integer from 0 to 8, got 9
          {"passes": 1.5}            | passes must be an integer from 1 to 1000, got 1.5
          {"first_draw": 1e19}       | first_draw must be an integer
          {"guidance": "2"}          | guidance must be finite in float32, got '2'
          {"guidance_interval": [1]} | guidance_interval must be a list of 2 numbers, got [1]
          {"levels": [3, null]}      | levels must be a list of numbers, got [3, null]
          {"keep_noise": 1}          | keep_noise must be true or false, got 1
          {"spacing": "listed"}      | unknown spacing 'listed'
          {"rule": "dpm++:4"}        | rule dpm++: order must be 1, 2 or 3, got 4
          """)
  void refusesAnInvalidValue(String json, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> parse(json))
        .withMessageContaining(message);
  }
}
