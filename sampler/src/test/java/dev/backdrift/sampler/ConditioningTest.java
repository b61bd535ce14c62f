package dev.backdrift.sampler;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ConditioningTest {
  private static final float UNKNOWN = Float.NaN;

  private static Denoiser.Builder labelled() {
    return Denoiser.builder(Models.labelled(), Models.config("prediction_type", "sample"));
  }

  private static Request request(Denoiser.Builder builder) {
    return builder.build().sampler().steps(2).build().request();
  }

  @Test
  void inputsAreSharedPerRowOrRepeated() {
    assertThat(request(labelled()).input("label", 7).sample(3)).containsExactly(7, 7, 7);
    assertThat(
            request(labelled())
                .inputRows("label", new float[] {1, 2, 3})
                .batch(2)
                .threads(2)
                .sample(3))
        .containsExactly(1, 2, 3);
    assertThat(
            request(labelled())
                .inputRows("label", new float[] {1, 2})
                .samplesPerRow(3)
                .batch(2)
                .sample(6))
        .containsExactly(1, 1, 1, 2, 2, 2);
    assertThat(
            request(labelled())
                .inputs(
                    InputBindings.<RowSource>empty()
                        .withSource(
                            InputBindings.Target.ofCondition("label"),
                            RowSource.of(new float[] {1, 2}, 1).repeat(1, 3, 2)))
                .sample(4))
        .containsExactly(1, 2, 2, 2);
  }

  @Test
  void badInputsAreNamed() {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> request(labelled()).input("label", 11).sample(1))
        .withMessage("input 'label' is 11, but must be from 0 to 10");
    assertThatIllegalArgumentException()
        .isThrownBy(
            () -> request(labelled()).first(40).inputRows("label", new float[] {1, 2.5f}).sample(2))
        .withMessageContaining("2.5 for row 41");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> request(labelled()).sample(1))
        .withMessageContaining("'label' is missing");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> request(labelled()).input("lable", 1))
        .withMessageContaining("did you mean 'label'");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> request(labelled()).input("label", 1, 2).sample(1))
        .withMessageContaining("1 values for a row, got 2");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> request(labelled()).inputRows("label", new float[] {1}).sample(2))
        .withMessageContaining("rows must be at most the 1 remaining of 1, got 2");
  }

  @Test
  void guidanceExtrapolatesFromTheUnconditionalOutput() {
    Sampler sampler =
        labelled().unconditional("label", 10).build().sampler().steps(2).guidance(3).build();
    assertThat(sampler.request().inputRows("label", new float[] {7, 10}).sample(2))
        .containsExactly(1, 10);
    assertThat(sampler.plan().evaluations()).isEqualTo(4);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> labelled().build().sampler().guidance(3).plan())
        .withMessageContaining("unconditional");
  }

  @Test
  void knownValuesAreNoisedToEachLevelAndReturnedExactly() {
    List<Float> seen = new ArrayList<>();
    ScoreModel model =
        Models.pointwise(
            Signature.of(2),
            (_, x) -> {
              seen.add((float) x);
              return 0.5;
            });
    float known = 0.7f;
    float[] sample =
        Denoiser.builder(model, Models.config("trained_betas", Models.B4).withClip(true))
            .sampleScaling(Scaling.standard(new double[] {0.1}, new double[] {0.3}))
            .build()
            .sampler()
            .levels(3, 1)
            .impute(1)
            .noise(Models.noise(0))
            .build()
            .request()
            .known(new float[] {known, UNKNOWN})
            .sample(1);
    assertThat(seen.get(2)).isCloseTo(1.697056f, within(2e-6f));
    assertThat(sample[0]).isEqualTo(known);
    assertThat(sample[1]).isFinite();
  }

  @ParameterizedTest
  @ValueSource(ints = {100, 1000})
  void resamplingRoughlyRecoversAGaussianConditional(int levels) {
    ScoreModel correlated =
        ScoreModel.of(
            Signature.of(2),
            (time, buffers, rows) -> {
              double cross = 0.9 * time.alphaBar();
              double scale = Math.sqrt(1 - time.alphaBar()) / (1 - cross * cross);
              for (long i = 0; i < 2L * rows; i++) {
                double x =
                    buffers.state().getAtIndex(JAVA_FLOAT, i)
                        - cross * buffers.state().getAtIndex(JAVA_FLOAT, i ^ 1);
                buffers.output().setAtIndex(JAVA_FLOAT, i, (float) (scale * x));
              }
            });
    Sampler sampler =
        Denoiser.of(
                correlated,
                Models.config(
                    "num_train_timesteps",
                    levels,
                    "beta_schedule",
                    levels == 100 ? Models.COSINE : "linear"))
            .sampler()
            .probes(0)
            .build();
    float[] samples =
        sampler
            .request()
            .known(new float[] {1, UNKNOWN})
            .seed(1)
            .sample(levels == 100 ? 20_000 : 4000);
    assertThat(Models.mean(samples, 1, 2)).isCloseTo(0.9, within(0.03));
    assertThat(Models.variance(samples, 1, 2)).isCloseTo(0.19, within(0.03));
  }

  @Test
  void samplesAndInputsUseTheUsersUnits() {
    Denoiser.Builder builder =
        labelled()
            .scaling("label", Scaling.minMax(new double[] {100}, new double[] {200}, 0, 10))
            .sampleScaling(Scaling.standard(new double[] {0.4}, new double[] {0.5}))
            .wholeColumns(0);
    assertThat(request(builder).inputRows("label", new float[] {100, 170}).sample(2))
        .containsExactly(0, 4);
  }

  @Test
  void aConstantColumnComesOutAsItsConstant() {
    for (Scaling scaling :
        List.of(
            Scaling.minMax(new double[] {3.3}, new double[] {3.3}),
            Scaling.standard(new double[] {3.3}, new double[] {0}),
            Scaling.quantile(new double[][] {{3.3, 3.3, 3.3}}))) {
      float[] values = {3.3f};
      scaling.toModel(values, 1, 1);
      assertThat(values[0]).isFinite();
      assertThat(request(labelled().sampleScaling(scaling)).input("label", 2).sample(1))
          .containsExactly(3.3f);
    }
  }

  @Test
  void quantileScalingAgreesWithScikitLearn() {
    Scaling scaling = Scaling.quantile(new double[][] {{0, 1, 1, 1, 4, 10}});
    float[] values = {-3, 0, 0.5f, 1, 2.5f, 9.9f, 10};
    scaling.toModel(values, values.length, 1);
    assertThat(values)
        .containsExactly(
            new float[] {
              -5.199338f, -5.199338f, -1.2815516f, -0.2533471f, 0.5244005f, 2.713052f, 5.199338f
            },
            within(1e-5f));
    float[] normals = {-7, -1, 0, 0.5f, 2, 6};
    scaling.toUser(normals, normals.length, 1);
    assertThat(normals)
        .containsExactly(new float[] {0, 0.7932763f, 1, 2.371937f, 9.317496f, 10}, within(1e-5f));
  }

  @Test
  void scalingMustNameAnInputAndFitIt() {
    Scaling two = Scaling.standard(new double[2], new double[2]);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> labelled().scaling("labels", two).build())
        .withMessageContaining("did you mean 'label'");
    assertThatIllegalArgumentException()
        .isThrownBy(() -> labelled().sampleScaling(two).build())
        .withMessageContaining("2 columns");
  }
}
