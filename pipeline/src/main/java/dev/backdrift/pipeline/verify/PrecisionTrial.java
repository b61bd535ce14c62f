package dev.backdrift.pipeline.verify;

import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.pipeline.manifest.ModelManifest;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.NonFiniteException;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.options.Spacing;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;

/**
 * The short run, in the model's units, that compares int16 with float32 at load. Its first model is
 * the float32 reference. It decides the bits, so it ignores the directory's defaults.
 *
 * <p>Rows come in groups that share their conditions, and each group is returned relative to the
 * reference's mean. The error is thus measured against the spread within one condition, which can
 * be far below the spread between conditions.
 */
public final class PrecisionTrial implements Function<ScoreModel, float[]> {
  private static final int STEPS = 8;
  private static final int MAX_ROWS = 64;
  private static final int MAX_GROUP_SIZE = 8;

  /** The multiply-adds of one trial, which set its row count. */
  private static final long MULTIPLY_ADD_BUDGET = 1L << 31;

  private final ModelManifest manifest;
  private final boolean legacy;
  private final List<Group> groups = new ArrayList<>();
  private int groupSize;
  private boolean grouped;

  /** The inputs of consecutive rows, and their samples in float32. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Group(Map<String, float[]> inputs, float[] reference) {}

  /**
   * With {@code legacy}, it is release 0.2.0's trial: one group, each row with synthetic
   * conditions.
   */
  public PrecisionTrial(ModelManifest manifest, boolean legacy) {
    this.manifest = manifest;
    this.legacy = legacy;
  }

  @Override
  public float[] apply(ScoreModel model) {
    try (Denoiser denoiser = createDenoiser(model)) {
      Sampler sampler = createSampler(denoiser);
      boolean isReference = groups.isEmpty();
      if (isReference) {
        selectGroups(model, sampler);
      }
      int length = groups.getFirst().reference().length;
      float[] result = new float[groups.size() * length];
      for (int index = 0; index < groups.size(); index++) {
        Group group = groups.get(index);
        float[] samples =
            isReference
                ? group.reference()
                : sampleGroup(sampler, index, group.inputs()).orElse(null);
        if (samples == null) {
          // One row that is not finite fails the whole trial.
          Arrays.fill(result, Float.NaN);
          break;
        }
        float[] centered = grouped ? subtractMean(samples, group.reference()) : samples;
        System.arraycopy(centered, 0, result, index * length, length);
      }
      return result;
    }
  }

  /** Keeps the first candidate conditions whose float32 samples are finite. */
  private void selectGroups(ScoreModel model, Sampler sampler) {
    Signature signature = model.signature();
    long rowCost = STEPS * Math.max(1, NativeModels.multiplyAdds(model).orElseThrow());
    int rowCount = Math.clamp(MULTIPLY_ADD_BUDGET / rowCost, 1, MAX_ROWS);
    grouped = !legacy && !signature.conditions().isEmpty();
    groupSize = grouped ? Math.clamp(rowCount, 2, MAX_GROUP_SIZE) : rowCount;
    int groupCount = Math.max(1, rowCount / groupSize);
    TrialConditions source = new TrialConditions(signature);
    Iterator<Map<String, float[]>> candidates =
        grouped
            ? source.createCandidates(manifest.getProbeFile(), groupCount)
            : List.of(source.createSyntheticRows(rowCount)).iterator();
    while (groups.size() < groupCount && candidates.hasNext()) {
      Map<String, float[]> inputs = candidates.next();
      sampleGroup(sampler, groups.size(), inputs)
          .ifPresent(samples -> groups.add(new Group(inputs, samples)));
    }
    if (groups.isEmpty()) {
      throw new IllegalArgumentException(
          "precision int16 cannot be checked: the model's float32 samples are not finite for any trial input;"
              + " add a probe.safetensors with real inputs, or choose precision float32");
    }
  }

  /** Returns empty if a sample is not finite. */
  private Optional<float[]> sampleGroup(Sampler sampler, int index, Map<String, float[]> inputs) {
    Request request = sampler.request().seed(1).first((long) index * groupSize);
    inputs.forEach(grouped ? request::input : request::inputRows);
    try {
      return Optional.of(sampler.denoiser().inModelUnits(request.sample(groupSize)));
    } catch (NonFiniteException _) {
      return Optional.empty();
    }
  }

  /** Applies Bessel's correction to the reference's deviations, and keeps the errors unscaled. */
  private float[] subtractMean(float[] samples, float[] reference) {
    int width = reference.length / groupSize;
    double[] means = new double[width];
    for (int i = 0; i < reference.length; i++) {
      means[i % width] += (double) reference[i] / groupSize;
    }
    double correction = Math.sqrt(groupSize / (groupSize - 1.0));
    float[] centered = new float[samples.length];
    for (int i = 0; i < samples.length; i++) {
      centered[i] =
          (float)
              (correction * (reference[i] - means[i % width])
                  + ((double) samples[i] - reference[i]));
    }
    return centered;
  }

  private Denoiser createDenoiser(ScoreModel model) {
    Denoiser.Builder builder = manifest.createUnscaledBuilder(new BorrowedModel(model));
    // A one-hot code is compared as numbers, before its largest value hides the rounding.
    manifest.table().findMultinomial().ifPresent(builder::categorical);
    return builder.build();
  }

  /** Keeps release 0.2.0's grid, whose start was never raised, since the grid decides the bits. */
  private Sampler createSampler(Denoiser denoiser) {
    int steps = Math.min(STEPS, manifest.config().schedule().size());
    Sampler.Builder builder =
        denoiser.sampler().rule(Rule.ddim()).steps(steps).redrawInvalid(false);
    if (builder.plan().spacing().equals(Spacing.HIGHEST.toString())) {
      boolean leading = manifest.config().diffusersSpacing(Rule.ddim()) == Spacing.LEADING;
      builder.spacing(leading ? Spacing.EVEN_OFFSET : Spacing.EVEN);
    }
    return builder.build();
  }

  /** A model that closing leaves open. */
  private record BorrowedModel(ScoreModel model) implements ScoreModel {
    @Override
    public Signature signature() {
      return model.signature();
    }

    @Override
    public Prepared prepare(List<Time> times) {
      return model.prepare(times);
    }
  }
}
