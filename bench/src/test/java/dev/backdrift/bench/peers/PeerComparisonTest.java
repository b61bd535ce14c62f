package dev.backdrift.bench.peers;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.backdrift.analysis.timing.Trial;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class PeerComparisonTest {
  private static final Path ROOT = Path.of(System.getProperty("backdrift.root"));

  /** Our samples with one value shifted, at a synthetic cost that is least at one batch size. */
  private record FaultyImplementation(SamplerImplementation inner, float shift, int bestRows)
      implements SamplerImplementation {
    @Override
    public String name() {
      return "faulty";
    }

    @Override
    public Trial createTrial(int rows) {
      return _ -> rows * (1 + Math.abs(Math.log((double) rows / bestRows)));
    }

    @Override
    public float[] sample(int rows, float[][] conditions, float[][] draws) {
      float[] samples = inner.sample(rows, conditions, draws);
      samples[samples.length - 1] += shift;
      return samples;
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"digits", "policy", "table"})
  void theJavaPeerGivesOurSamples(String name) {
    try (SamplingTask task = new SamplingTask(ROOT.resolve("examples").resolve(name));
        OnnxRuntimePeer peer = new OnnxRuntimePeer(task)) {
      assertThat(
              SamplingComparison.requireAgreement(
                  task, new BackdriftImplementation(task), List.of(peer)))
          .isLessThan(1e-3);
    }
  }

  @ParameterizedTest
  @ValueSource(floats = {0.01f, Float.NaN})
  void aPeerThatDisagreesIsNotTimed(float shift) {
    try (SamplingTask task = new SamplingTask(ROOT.resolve("examples/policy"))) {
      List<SamplerImplementation> peers =
          List.of(new FaultyImplementation(new BackdriftImplementation(task), shift, 1));
      assertThatIllegalStateException()
          .isThrownBy(() -> SamplingComparison.run(task, peers, 1, new MeasurementBudget(true)))
          .withMessageContaining("faulty disagrees on `policy`");
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {16, 256, 4096})
  void theSearchFindsBatchSizesBeyondItsUsualRange(int best) {
    assertThat(
            new MeasurementBudget(false)
                .findBestBatchSize(new FaultyImplementation(null, 0, best)::createTrial, 256))
        .isEqualTo(best);
  }

  @ParameterizedTest
  @ValueSource(doubles = {0.01, Double.NaN})
  void onlyReducedPrecisionMayMissTheProbe(double error) {
    ModelCallComparison.requireAgreement("m", Map.of(ModelCallComparison.Backend.BFLOAT16, error));
    assertThatIllegalStateException()
        .isThrownBy(() ->
            ModelCallComparison.requireAgreement(
                "m", Map.of(ModelCallComparison.Backend.EAGER, error)))
        .withMessageContaining("EAGER misses the probe of m");
  }

  @Test
  void aSectionReplacesOnlyItsOwnPartAndTargets() throws IOException {
    MarkdownReport page = new MarkdownReport(Files.readString(ROOT.resolve("docs/performance.md")));
    for (PeerComparison.Section section : PeerComparison.Section.values()) {
      page =
          page.withSection(
              section.toString(), results(section + " before", section.toString(), false));
    }
    String text = page.withSection("latency", results("latency after", "latency", true)).text();
    assertThat(text)
        .contains("latency after", "threads before", "## Running the comparison")
        .doesNotContain("latency before")
        .containsOnlyOnce("| What | Target |")
        .containsOnlyOnce("| latency |")
        .contains("| latency | 2x | 3x | met |\n| row | 2x | 3x | **missed** |");
  }

  private static SectionResults results(String text, String target, boolean met) {
    SectionResults results = new SectionResults().addParagraph(text);
    results.addTargetResult(target, "2x", "3x", met);
    return results;
  }
}
