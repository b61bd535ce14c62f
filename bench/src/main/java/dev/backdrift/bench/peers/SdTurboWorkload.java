package dev.backdrift.bench.peers;

import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Random;

/** A 512 x 512 image from token ids, in four guided Euler steps. */
final class SdTurboWorkload implements PipelineWorkload<SdTurboWorkload.Prompt> {
  private static final int[] TIMESTEPS = {999, 749, 499, 249};
  private static final double GUIDANCE = 3;
  private static final int VOCABULARY_SIZE = 4096;

  /**
   * One image's inputs.
   *
   * @param ids a row for the prompt and a row for the negative prompt
   * @param latents diffusers' initial state, whose deviation is the first sigma
   */
  record Prompt(HostTensor ids, HostTensor latents) {}

  @Override
  public String name() {
    return "sd-turbo";
  }

  @Override
  public List<String> graphFiles() {
    return List.of("text_encoder/model.onnx", "unet/model.onnx", "vae_decoder/model.onnx");
  }

  @Override
  public String expectedFile() {
    return "image.npy";
  }

  @Override
  public Prompt readReferenceRequest(Path directory) {
    return new Prompt(
        HostTensor.read(directory.resolve("input_ids.npy")),
        HostTensor.read(directory.resolve("start.npy")));
  }

  @Override
  public List<Prompt> createRequests(Prompt reference, int round, boolean quick, Random random) {
    int side = quick ? 16 : 64;
    return List.of(
        new Prompt(
            HostTensor.generate(_ -> random.nextInt(VOCABULARY_SIZE), reference.ids.shape()),
            HostTensor.generateGaussian(random, computeSigma(0), 1, 4, side, side)));
  }

  /** Returns noise over signal before a step, and 0 after the last one. */
  private static double computeSigma(int step) {
    return step < TIMESTEPS.length ? Math.sqrt(1 / computeAlphaBar(TIMESTEPS[step]) - 1) : 0;
  }

  /** Returns the signal's variance on Stable Diffusion's schedule. */
  static double computeAlphaBar(int timestep) {
    double alphaBar = 1;
    for (int level = 0; level <= timestep; level++) {
      double root = Math.sqrt(0.00085) + (Math.sqrt(0.012) - Math.sqrt(0.00085)) * level / 999;
      alphaBar *= 1 - root * root;
    }
    return alphaBar;
  }

  /** Returns the network's input, repeated in {@code rowCount} rows. */
  private static HostTensor scaleLatents(HostTensor latents, int step, int rowCount) {
    float[] values = latents.values();
    double scale = 1 / Math.hypot(computeSigma(step), 1);
    long[] shape = latents.shape().clone();
    shape[0] = rowCount;
    return HostTensor.generate(i -> scale * values[i % values.length], shape);
  }

  @Override
  public float[] runRequest(List<GraphRunner> graphs, Prompt prompt) {
    HostTensor text = graphs.get(0).run(Map.of("input_ids", prompt.ids), "last_hidden_state");
    HostTensor latents = prompt.latents;
    for (int step = 0; step < TIMESTEPS.length; step++) {
      Map<String, HostTensor> inputs =
          Map.of(
              "sample",
              scaleLatents(latents, step, 2),
              "timestep",
              new HostTensor(new float[] {TIMESTEPS[step]}),
              "encoder_hidden_states",
              text);
      HostTensor epsilon = graphs.get(1).run(inputs, "out_sample");
      float[] guided = epsilon.getRow(0);
      float[] negative = epsilon.getRow(1);
      float[] state = latents.values();
      double stepSize = computeSigma(step + 1) - computeSigma(step);
      latents =
          HostTensor.generate(
              i -> state[i] + stepSize * (negative[i] + GUIDANCE * (guided[i] - negative[i])),
              latents.shape());
    }
    return graphs.get(2).run(Map.of("latent_sample", latents), "sample").values();
  }
}
