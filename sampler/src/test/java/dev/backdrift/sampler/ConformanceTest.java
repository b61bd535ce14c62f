package dev.backdrift.sampler;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.Spacing;
import java.io.IOException;
import java.io.InputStream;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.DynamicTest;
import org.junit.jupiter.api.TestFactory;
import tools.jackson.core.json.JsonReadFeature;
import tools.jackson.core.type.TypeReference;
import tools.jackson.databind.JsonNode;
import tools.jackson.databind.json.JsonMapper;

/** Replays trajectories that diffusers recorded; the scripts are in src/test/python. */
class ConformanceTest {
  private static final JsonMapper JSON =
      JsonMapper.builder().enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS).build();
  private static final int ROWS = 2;
  private static final int WIDTH = 5;
  private static final int COUNT = ROWS * WIDTH;

  @TestFactory
  Stream<DynamicTest> matchesDiffusers() throws IOException {
    return cases("cases.json", 67, ConformanceTest::replay);
  }

  @TestFactory
  Stream<DynamicTest> matchesDiffusersOnRarerSettings() throws IOException {
    return cases("more_cases.json", 6, ConformanceTest::replay);
  }

  @TestFactory
  Stream<DynamicTest> matchesDiffusersOnFlowsEdmAndHeun() throws IOException {
    return cases("process_cases.json", 45, ConformanceTest::replayCalls);
  }

  private static Stream<DynamicTest> cases(
      String file, int count, BiConsumer<JsonNode, JsonNode> replay) throws IOException {
    try (InputStream in = ConformanceTest.class.getResourceAsStream("/conformance/" + file)) {
      JsonNode all = JSON.readTree(in);
      assertThat(all.get("cases")).hasSize(count);
      return all.get("cases")
          .valueStream()
          .map(c -> DynamicTest.dynamicTest(c.get("name").asString(), () -> replay.accept(all, c)));
    }
  }

  private static void replay(JsonNode all, JsonNode recorded) {
    JsonNode json = recorded.get("config");
    SchedulerConfig config =
        SchedulerConfig.of(JSON.convertValue(json, new TypeReference<Map<String, Object>>() {}));
    List<float[]> seen = new ArrayList<>();
    List<Double> times = new ArrayList<>();
    try (Denoiser denoiser = Denoiser.of(model(all.get("denoiser"), json, seen, times), config)) {
      Sampler.Builder builder =
          denoiser
              .sampler()
              .rule(denoiser.config().rule())
              .steps(recorded.get("steps").asInt())
              .spacing(
                  json.path("use_karras_sigmas").asBoolean(false)
                      ? Spacing.KARRAS
                      : Spacing.parse(json.get("timestep_spacing").asString()))
              .noise((draw, _, _, into) ->
                  into.copyFrom(MemorySegment.ofArray(noise(recorded, draw))));
      JsonNode arguments = recorded.get("step_args");
      if (arguments.has("eta")) {
        builder.rule(Rule.ddim(arguments.get("eta").asDouble()));
      }
      if (arguments.has("use_clipped_model_output")) {
        builder.recomputeEpsilon(true);
      }
      Sampler sampler = builder.build();
      float[] samples = sampler.request().sample(ROWS);

      assertThat(times).hasSize(recorded.get("timesteps").size());
      for (int i = 0; i < times.size(); i++) {
        JsonNode time = recorded.get("timesteps").get(i);
        assertThat(times.get(i)).isCloseTo(time.asDouble(), within(time.isInt() ? 0 : 0.01));
      }
      assertClose("start", seen.getFirst(), 1, recorded.get("initial"));
      for (int i = 1; i < recorded.get("states").size(); i++) {
        assertClose("step " + i, seen.get(i), 1, recorded.get("states").get(i - 1));
      }
      // The records are variance-preserving, while Euler's pipelines return the state over a.
      assertClose("end", samples, 1 / sampler.plan().outputScale(), recorded.get("final"));
    }
  }

  /** These cases list what the network saw at each call, and what a pipeline returns. */
  private static void replayCalls(JsonNode all, JsonNode recorded) {
    JsonNode json = recorded.get("config");
    JsonNode head = all.get("denoiser").get(recorded.get("head").asString());
    List<float[]> seen = new ArrayList<>();
    List<Double> times = new ArrayList<>();
    ScoreModel model =
        ScoreModel.of(
            Signature.of(WIDTH),
            (time, buffers, _) -> {
              seen.add(buffers.state().toArray(JAVA_FLOAT));
              times.add(time.input());
              for (int i = 0; i < COUNT; i++) {
                buffers
                    .output()
                    .setAtIndex(
                        JAVA_FLOAT,
                        i,
                        (float)
                            toy(
                                head,
                                seen.getLast()[i],
                                time.input() / recorded.get("time_unit").asDouble()));
              }
            });
    try (Denoiser denoiser =
        Denoiser.of(
            model,
            SchedulerConfig.of(
                JSON.convertValue(json, new TypeReference<Map<String, Object>>() {})))) {
      Sampler.Builder builder =
          denoiser
              .sampler()
              .rule(denoiser.config().rule())
              .steps(recorded.get("steps").asInt())
              .noise((draw, _, _, into) ->
                  into.copyFrom(MemorySegment.ofArray(noise(recorded, draw))));
      if (!denoiser.config().schedule().isContinuous()) {
        builder.spacing(
            json.get("use_karras_sigmas").asBoolean()
                ? Spacing.KARRAS
                : Spacing.parse(json.get("timestep_spacing").asString()));
      }
      float[] samples = builder.build().request().sample(ROWS);
      assertThat(times).hasSize(recorded.get("timesteps").size());
      for (int i = 0; i < times.size(); i++) {
        double time = recorded.get("timesteps").get(i).asDouble();
        assertThat(times.get(i)).isCloseTo(time, within(1e-4 * (1 + Math.abs(time))));
        assertClose("call " + i, seen.get(i), 1, recorded.get("inputs").get(i));
      }
      assertClose("end", samples, 1, recorded.get("final"));
    }
  }

  private static ScoreModel model(
      JsonNode heads, JsonNode config, List<float[]> seen, List<Double> times) {
    List<JsonNode> used =
        Stream.of("prediction_type", "variance_type")
            .map(key -> config.path(key).asString(""))
            .filter(heads::has)
            .map(heads::get)
            .toList();
    return ScoreModel.of(
        new Signature(List.of(WIDTH), used.size() == 2, false, List.of()),
        (time, buffers, _) -> {
          float[] state = buffers.state().toArray(JAVA_FLOAT);
          seen.add(state);
          times.add(time.input());
          double u = time.input() / config.get("num_train_timesteps").asDouble();
          for (int i = 0; i < COUNT; i++) {
            for (int head = 0; head < used.size(); head++) {
              int at = (i / WIDTH * used.size() + head) * WIDTH + i % WIDTH;
              buffers.output().setAtIndex(JAVA_FLOAT, at, (float) toy(used.get(head), state[i], u));
            }
          }
        });
  }

  private static double toy(JsonNode head, double x, double u) {
    double[] c =
        Stream.of("p", "a", "b", "c", "d", "e", "k")
            .mapToDouble(n -> head.get(n).asDouble())
            .toArray();
    return Math.pow(1 - u, c[0]) * (c[1] * Math.tanh(c[2] * x + c[3] * u) + c[4] * x)
        + c[5] * x
        + c[6];
  }

  private static float[] noise(JsonNode recorded, long draw) {
    if (draw == 0) {
      return JSON.convertValue(recorded.get("latent"), float[].class);
    }
    if (recorded.hasNonNull("noise")) {
      return JSON.convertValue(recorded.get("noise").get((int) draw - 1), float[].class);
    }
    assertThat(recorded.hasNonNull("noise_offset")).as("the case is stochastic").isTrue();
    float[] noise = new float[COUNT];
    for (int j = 0; j < COUNT; j++) {
      long n = recorded.get("noise_offset").asLong() + COUNT * (draw - 1) + j;
      noise[j] = (float) ((7919 * n * n % 10007 - 5003) / 2889.0);
    }
    return noise;
  }

  private static void assertClose(String what, float[] actual, double scale, JsonNode expected) {
    for (int i = 0; i < COUNT; i++) {
      double wanted = expected.get(i).asDouble();
      assertThat(actual[i] * scale)
          .as("%s, element %d", what, i)
          .isCloseTo(wanted, within(1e-4 * (1 + Math.abs(wanted))));
    }
  }
}
