package dev.backdrift.bench.stress;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Workspace;
import java.util.Arrays;
import java.util.concurrent.CancellationException;

/** A small multistep sampler, and calls that report how they ended. */
final class SamplerFixture {
  static final int WIDTH = 3;
  static final int ROWS = 6;
  static final long SEED = 1;
  static final Sampler SAMPLER =
      createSampler(Denoiser.of(new GaussianModel(WIDTH, WIDTH), "log-snr"));
  static final float[] SERIAL = SAMPLER.request().seed(SEED).sample(ROWS);

  private SamplerFixture() {}

  static Sampler createSampler(Denoiser denoiser) {
    return denoiser.sampler().rule(Rule.sdeDpmSolver(2)).steps(4).build();
  }

  /** Samples one row, and says "right" only for the serial result. */
  static String sample(Workspace workspace, int row) {
    float[] out = new float[WIDTH];
    String outcome;
    try {
      workspace.sample(SEED, row, out);
      return Arrays.equals(out, 0, WIDTH, SERIAL, row * WIDTH, (row + 1) * WIDTH)
          ? "right"
          : "wrong";
    } catch (CancellationException _) {
      outcome = "cancelled";
    } catch (IllegalStateException e) {
      String message = String.valueOf(e.getMessage());
      outcome =
          message.contains("in use") ? "busy" : message.contains("is closed") ? "closed" : message;
    }
    return Arrays.equals(out, new float[WIDTH]) ? outcome : "written";
  }
}
