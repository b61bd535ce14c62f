package dev.backdrift.pipeline.verify;

import static dev.backdrift.sampler.options.SamplingOption.RULE;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.manifest.ModelManifest;
import dev.backdrift.pipeline.report.SamplingRunCheck;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.NonFiniteException;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.SchedulerConfig;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.Spacing;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/**
 * Compares a whole sampling run with the result in {@code run.safetensors}.
 *
 * @param callTolerance the relative rounding error of one model call
 */
record SamplingRunVerifier(
    ModelManifest manifest, Denoiser model, List<Integer> wholeColumns, double callTolerance) {
  /** A whole run accumulates this many times the rounding error of one model call. */
  private static final int ERROR_GROWTH = 10;

  SamplingRunCheck verify() {
    if (model.categorical().isPresent()) {
      throw FileErrors.createFileError(
          manifest.getRunFile(), "cannot be replayed for a model with categories; delete it");
    }
    Sampler.Builder builder =
        model.sampler().defaults(manifest.settings().parseRunOptions()).redrawInvalid(false);
    if (!manifest.settings().parseRunOptions().has(RULE)) {
      // The run was saved under the config's rule, also where the planner would replace it.
      builder.rule(model.config().rule());
    }
    Plan plan = builder.plan();
    if (!plan.isDeterministic()) {
      throw FileErrors.createFileError(
          manifest.getRunFile(),
          "cannot be replayed under rule %s, which draws noise; name your sampler in backdrift.json, as in \"defaults\": {\"rule\": \"ddim\", \"steps\": 50}"
              .formatted(plan.rule()));
    }
    // Departures from diffusers are by design, and say nothing against the model directory.
    Set<String> fingerprints = new HashSet<>();
    List<SamplingRunCheck> replays = new ArrayList<>();
    for (Sampler sampler : createCandidates(builder, plan, model.config())) {
      for (boolean keptEpsilon : new boolean[] {false, true}) {
        Sampler candidate =
            keptEpsilon ? sampler.toBuilder().recomputeEpsilon(false).build() : sampler;
        if (fingerprints.add(candidate.plan().fingerprint())) {
          replays.add(replay(candidate, keptEpsilon));
          if (replays.getLast().agrees()) {
            return replays.getLast();
          }
        }
      }
    }
    return Collections.min(replays, Comparator.comparingDouble(SamplingRunCheck::difference));
  }

  /** Returns the default sampler and, unless a spacing is named, those on the config's own grid. */
  private static List<Sampler> createCandidates(
      Sampler.Builder builder, Plan plan, SchedulerConfig config) {
    List<Sampler> samplers = new ArrayList<>(List.of(builder.build()));
    if (plan.requestedSpacing() != Spacing.AUTO) {
      return samplers;
    }
    Spacing own = config.diffusersSpacing(plan.rule());
    for (Spacing spacing :
        own == Spacing.LEADING ? List.of(Spacing.EVEN_OFFSET, own) : List.of(own)) {
      try {
        samplers.add(builder.spacing(spacing).build());
      } catch (IllegalArgumentException _) {
        // The grid does not exist at this step count, so the run was not saved on it.
      }
    }
    return samplers;
  }

  private SamplingRunCheck replay(Sampler sampler, boolean keptEpsilon) {
    Signature signature = model.signature();
    ReferenceTensors tensors = new ReferenceTensors(manifest.getRunFile());
    float[] expected = tensors.readRows(Layout.of("result", signature.shape()));
    int rows = expected.length / signature.width();
    Request request = sampler.request();
    request.start(tensors.readRows(Layout.of("start", signature.shape()), rows));
    for (Signature.Condition input : signature.conditions()) {
      request.inputRows(
          input.name(), tensors.readRows(Layout.of(input.name(), input.shape()), rows));
    }
    double difference;
    try {
      float[] actual = FileErrors.withFileContext(tensors.file(), () -> request.sample(rows));
      difference = computeDifference(actual, expected);
    } catch (NonFiniteException _) {
      difference = Double.POSITIVE_INFINITY;
    }
    return new SamplingRunCheck(
        sampler.plan(), rows, difference, ERROR_GROWTH * callTolerance, keptEpsilon);
  }

  private double computeDifference(float[] actual, float[] expected) {
    int width = model.signature().width();
    float[] center = toUserUnits(0);
    float[] one = toUserUnits(1);
    double largest = 0;
    for (int column = 0; column < width; column++) {
      double scale = Math.abs(one[column] - center[column]);
      double error = 0;
      for (int i = column; i < expected.length; i += width) {
        scale = Math.max(scale, Math.abs(expected[i] - center[column]));
        error = Math.max(error, Math.abs(actual[i] - expected[i]));
      }
      // The user's own result may not have been rounded, and both are float32.
      error -= (wholeColumns.contains(column) ? 0.5 : 0) + Math.ulp(center[column]);
      largest = Math.max(largest, error > 0 ? error / scale : 0);
    }
    return largest;
  }

  private float[] toUserUnits(float value) {
    float[] row = new float[model.signature().width()];
    Arrays.fill(row, value);
    model.sampleScaling().ifPresent(scaling -> scaling.toUser(row, 1, row.length));
    return row;
  }
}
