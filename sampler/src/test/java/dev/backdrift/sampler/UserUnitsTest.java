package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Conversion between the user's units and the model's: doubles, bytes and channels. */
class UserUnitsTest {
  private static final Scaling UNIX_TIME = createStandard(1.8e9, 60);

  private static Scaling createStandard(double mean, double deviation) {
    return Scaling.standard(new double[] {mean}, new double[] {deviation});
  }

  /** The model predicts its input {@code x} as the clean sample. */
  private static Denoiser.Builder createIdentity(Integer... shape) {
    Signature signature =
        new Signature(
            List.of(shape),
            false,
            true,
            List.of(new Signature.Condition("x", List.of(shape), false, 0)));
    long rowBytes = (long) Float.BYTES * signature.width();
    ScoreModel model =
        ScoreModel.of(
            signature,
            (_, buffers, rows) ->
                MemorySegment.copy(
                    buffers.conditions().getFirst(), 0, buffers.output(), 0, rowBytes * rows));
    return Denoiser.builder(model, Models.config("prediction_type", "sample"));
  }

  private static Request createRequest(Denoiser denoiser) {
    return denoiser.sampler().steps(2).build().request().seed(1);
  }

  @Test
  void unixTimesKeepTheirSecondsInAndOut() {
    double[] times = {1_800_000_001.5, 1_799_999_950, 1_800_000_077};
    double[] quantiles = IntStream.rangeClosed(-100, 100).mapToDouble(i -> 1.8e9 + i).toArray();
    for (Scaling scaling :
        List.of(
            UNIX_TIME,
            Scaling.minMax(new double[] {1.8e9 - 100}, new double[] {1.8e9 + 100}),
            Scaling.quantile(new double[][] {quantiles}))) {
      try (Denoiser denoiser =
          createIdentity(1).scaling("x", scaling).sampleScaling(scaling).build()) {
        assertThat(createRequest(denoiser).inputRows("x", times).batch(2).sampleDoubles(3))
            .containsExactly(times, within(1e-3));
        assertThat(
                createRequest(denoiser).inputRows("x", times).samplesPerRow(2).sampleDoubles(4)[3])
            .isCloseTo(times[1], within(1e-3));
        assertThat(denoiser.offsets()).containsExactly(1.8e9);
        assertThat(createRequest(denoiser.centered()).input("x", -50f).sample(1)[0])
            .isCloseTo(-50, within(1e-3f));
      }
    }
  }

  @Test
  void knownDoublesAreKeptAndWholeColumnsAreRoundedInDouble() {
    try (Denoiser denoiser = createIdentity(2).sampleScaling(UNIX_TIME).wholeColumns(1).build()) {
      Request request = denoiser.sampler().steps(2).impute(1).build().request();
      assertThat(
              request
                  .input("x", 0f, 0.12f)
                  .known(new double[] {1_800_000_000.25, Double.NaN})
                  .sampleDoubles(1))
          .containsExactly(1_800_000_000.25, 1_800_000_007);
    }
  }

  @Test
  void onlyColumnsThatFloat32CannotResolveAreDoubles() {
    Scaling scaling =
        Scaling.standard(
            new double[] {43, 2015, 40.7, 1e8, 0.1, 1.8e9, 1.8e9, 40.7, 1e8},
            new double[] {12, 3, 0.05, 5e7, 0, 60, 3e7, 1e-4, 5e7});
    try (Denoiser denoiser =
        createIdentity(9).sampleScaling(scaling).wholeColumns(0, 1, 8).build()) {
      assertThat(denoiser.doubleColumns()).containsExactly(5, 6, 7, 8);
    }
  }

  @Test
  void unsignedPixelsAreScaledByChannel() {
    Scaling perChannel = Scaling.standard(new double[] {0, 100, 200}, new double[] {1, 2, 4});
    byte[] pixels = {
      0, 1, 2, (byte) 255, 100, 102, 104, (byte) 128, (byte) 200, (byte) 204, (byte) 208, 0
    };
    float[] expected = {0, 1, 2, 255, 0, 1, 2, 14, 0, 1, 2, -50};
    try (Denoiser denoiser = createIdentity(3, 2, 2).scaling("x", perChannel).build();
        Workspace workspace = denoiser.sampler().steps(2).build().workspace(1)) {
      assertThat(createRequest(denoiser).input("x", pixels).sample(1))
          .containsExactly(expected, within(1e-3f));
      float[] sample = new float[12];
      workspace.input("x").set(pixels);
      workspace.sample(1, 0, sample);
      assertThat(sample).containsExactly(expected, within(1e-3f));
    }
    try (Denoiser denoiser = createIdentity(3, 2, 2).sampleScaling(perChannel).build()) {
      assertThat(createRequest(denoiser).input("x", expected).sample(1))
          .containsExactly(
              new float[] {0, 1, 2, 255, 100, 102, 104, 128, 200, 204, 208, 0}, within(1e-2f));
    }
    assertThatIllegalArgumentException()
        .isThrownBy(() -> createIdentity(3, 3, 2, 2).scaling("x", perChannel).build())
        .withMessageContaining("nest the values");
  }
}
