package dev.backdrift.analysis.experiment;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.analysis.Estimate;
import dev.backdrift.analysis.GaussianLaws;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Sampler;
import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class ExperimentTest {

  /** Each bound of 4.5 errors fails a sound estimate about once in 150,000. */
  @ParameterizedTest
  @EnumSource(names = {"RANK", "DELTA", "SCORE_ERROR"})
  void runsAgreeWithExactValuesWithinHonestErrors(Experiment experiment) {
    Result result = experiment.run(new Experiment.Options(0.02, 1, 2, new Unused()));
    List<String> columns = result.columns();
    List<Double> scores = new ArrayList<>();
    for (List<String> row : result.rows()) {
      for (String name : columns) {
        int at = columns.indexOf(name + "_estimate");
        if (at >= 0 && !row.get(at).isEmpty()) {
          double miss =
              Double.parseDouble(row.get(at)) - Double.parseDouble(row.get(columns.indexOf(name)));
          scores.add(miss / Double.parseDouble(row.get(columns.indexOf(name + "_error"))));
        }
      }
    }
    assertThat(scores).hasSizeGreaterThan(30).allMatch(score -> Math.abs(score) < 4.5);
    double meanSquare = scores.stream().mapToDouble(score -> score * score).average().orElse(0);
    assertThat(meanSquare).isBetween(0.4, 2.0);
  }

  @Test
  void anEstimateFollowsTheRunAndNotThePrediction() {
    GaussianModel model = new GaussianModel(8, 256);
    try (Denoiser denoiser = Denoiser.of(model, ExperimentContext.SCHEDULE)) {
      var options = GaussianSweeps.options(denoiser, "mixed:0.5", 50);
      GaussianLaws laws = GaussianLaws.of(model, options);
      assertThat(distance(model, options.get().build(), laws))
          .isCloseTo(laws.tvCanonical(), within(0.05))
          .isGreaterThan(0.6);
      assertThat(distance(model, options.get().matchNoise(true).build(), laws)).isLessThan(0.05);
    }
  }

  @Test
  void theDiscriminantFindsAShiftAndNothingElse() {
    Random random = new Random(1);
    // Unit Gaussians one apart are at a total variation of 2 Phi(1/2) - 1.
    Estimate apart = Discriminant.distance(features(random, 0), features(random, 1));
    Estimate alike = Discriminant.distance(features(random, 0), features(random, 0));
    assertThat(apart.value()).isCloseTo(0.3829, within(3 * apart.error()));
    assertThat(alike.value()).isCloseTo(0, within(3 * alike.error()));
  }

  private static double distance(GaussianModel model, Sampler sampler, GaussianLaws laws) {
    SumsOfSquares squares = SumsOfSquares.of(model, sampler.request().seed(1), 1000);
    return squares.distanceFrom(laws.canonical(), laws.output()).value();
  }

  private static double[][] features(Random random, double shift) {
    return new double[][] {
      random.doubles(8000).map(_ -> random.nextGaussian(0, 50)).toArray(),
      random.doubles(8000).map(_ -> random.nextGaussian(shift, 1)).toArray()
    };
  }

  private static final class Unused implements Experiment.Target {
    @Override
    public String description() {
      return "none";
    }

    @Override
    public void use(int width, Consumer<Denoiser> work) {
      throw new AssertionError("a Gaussian experiment asked for another target");
    }
  }
}
