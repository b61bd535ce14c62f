package dev.backdrift.bench.peers;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;

/** Utterances from token ids to audio, each of a length that has not run before. */
final class SupertonicWorkload implements PipelineWorkload<SupertonicWorkload.Utterance> {
  private static final int STEP_COUNT = 5;
  private static final int VOCABULARY_SIZE = 163;

  record Utterance(HostTensor ids, HostTensor style, HostTensor start) {
    HostTensor createTextMask() {
      return HostTensor.generate(_ -> 1, 1, 1, ids.shape()[1]);
    }

    HostTensor createLatentMask() {
      return HostTensor.generate(_ -> 1, 1, 1, start.shape()[2]);
    }
  }

  @Override
  public String name() {
    return "supertonic";
  }

  @Override
  public List<String> graphFiles() {
    return List.of("text_encoder.onnx", "vector_estimator.onnx", "vocoder.onnx");
  }

  @Override
  public String expectedFile() {
    return "wav.npy";
  }

  @Override
  public Utterance readReferenceRequest(Path directory) {
    return new Utterance(
        HostTensor.read(directory.resolve("text_ids.npy")),
        HostTensor.read(directory.resolve("style_ttl.npy")),
        HostTensor.read(directory.resolve("start.npy")));
  }

  /** From 2 to 11 seconds of speech. */
  @Override
  public List<Utterance> createRequests(
      Utterance reference, int round, boolean quick, Random random) {
    return IntStream.range(0, quick ? 3 : 20)
        .mapToObj(i -> createUtterance(reference, 30 + 7 * i + round, random))
        .toList();
  }

  static Utterance createUtterance(Utterance reference, int tokenCount, Random random) {
    return new Utterance(
        HostTensor.generate(_ -> random.nextInt(VOCABULARY_SIZE), 1, tokenCount),
        reference.style,
        HostTensor.generateGaussian(random, 1, 1, reference.start.shape()[1], tokenCount - 4));
  }

  @Override
  public float[] runRequest(List<GraphRunner> graphs, Utterance utterance) {
    Map<String, HostTensor> inputs =
        new HashMap<>(
            Map.of("style_ttl", utterance.style, "text_mask", utterance.createTextMask()));
    inputs.put("text_ids", utterance.ids);
    inputs.put("text_emb", graphs.get(0).run(inputs, "text_emb"));
    inputs.remove("text_ids");
    inputs.put("latent_mask", utterance.createLatentMask());
    inputs.put("total_step", new HostTensor(new float[] {STEP_COUNT}, 1));
    HostTensor state = utterance.start;
    for (int step = 0; step < STEP_COUNT; step++) {
      inputs.put("noisy_latent", state);
      inputs.put("current_step", new HostTensor(new float[] {step}, 1));
      state = graphs.get(1).run(inputs, "denoised_latent");
    }
    return graphs.get(2).run(Map.of("latent", state), "wav_tts").values();
  }
}
