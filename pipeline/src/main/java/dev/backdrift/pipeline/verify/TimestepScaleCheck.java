package dev.backdrift.pipeline.verify;

import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.manifest.ModelManifest;
import dev.backdrift.pipeline.manifest.ModelSettings;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.level.Level;
import java.math.BigDecimal;
import java.math.MathContext;
import java.nio.file.Files;
import java.util.List;

/** A probe's times show the scale that the network was trained on, which plans must use too. */
public final class TimestepScaleCheck {
  /** Times this many times larger or smaller than the schedule's are on another scale. */
  private static final int MISMATCH_RATIO = 20;

  private TimestepScaleCheck() {}

  /** Refuses a model whose plans would give the network times on another scale. */
  public static void requireSameScale(ModelManifest manifest) {
    double largest = 0;
    boolean fractional = false;
    boolean negative = false;
    for (float time : readProbeTimes(manifest)) {
      largest = Math.max(largest, Math.abs(time));
      fractional |= time != Math.rint(time);
      negative |= time < 0;
    }
    ModelSettings.Timestep timestep = manifest.settings().timestep();
    Schedule schedule = manifest.config().schedule();
    List<Level> ends = List.of(schedule.level(0), schedule.level(schedule.size() - 1));
    double low = manifest.getTimeInput(ends.getFirst());
    double high = manifest.getTimeInput(ends.getLast());
    double maxInput = Math.max(Math.abs(low), Math.abs(high));
    if (!isTimeProportional(manifest)) {
      // Training may cover only a small part of such a range, so only times outside it are
      // evidence.
      if ((negative && Math.min(low, high) >= 0) || largest > 2 * (maxInput + 1)) {
        throw FileErrors.createFileError(
            manifest.directory(),
            "the probe's times lie outside the range that sampling would give the model, %.4g to %.4g. Check timestep in backdrift.json, and for EDM whether the network is preconditioned (it takes sigma) or raw (it takes ln(sigma) / 4)"
                .formatted(Math.min(low, high), Math.max(low, high)));
      }
      return;
    }
    // The largest time input before scaling.
    double levels = schedule.size();
    if (schedule.isContinuous()) {
      levels =
          Math.rint(ends.stream().mapToDouble(manifest.config()::timeInput).max().orElseThrow());
      maxInput = Math.max(maxInput, levels * Math.abs(timestep.getScale()));
    }
    // Small integer times may be the lowest levels, or placeholders.
    boolean tooSmall =
        fractional && maxInput > 2 && largest <= Math.max(1, maxInput / MISMATCH_RATIO);
    boolean isMismatch =
        timestep.scale().isPresent()
            ? largest > MISMATCH_RATIO * Math.max(maxInput, Math.abs(timestep.getScale()))
            : tooSmall || largest > 2 * (maxInput + 1);
    if (isMismatch) {
      double likelyMax = Math.pow(10, Math.max(0, Math.ceil(Math.log10(largest))));
      throw FileErrors.createFileError(
          manifest.directory(),
          ("the probe's times go up to %s, but sampling would give the model times up to %s. If its"
                  + " time runs to %s, put \"timestep\": {\"scale\": %s} in backdrift.json, with an"
                  + " \"offset\" of 1 if it never starts at 0. If the probe's times are just not"
                  + " typical, put \"timestep\": {\"scale\": 1}")
              .formatted(
                  formatNumber(largest),
                  formatNumber(maxInput),
                  formatNumber(likelyMax),
                  formatNumber(likelyMax / levels)));
    }
  }

  /** Returns whether the time input is proportional to the level's index, or to a flow's t. */
  private static boolean isTimeProportional(ModelManifest manifest) {
    Schedule schedule = manifest.config().schedule();
    boolean isEdm = schedule.isContinuous() && schedule.level(schedule.size() - 1).alphaBar() > 0;
    return !isEdm
        && manifest.settings().timestep().input().parseString("level"::equals).orElse(true);
  }

  private static float[] readProbeTimes(ModelManifest manifest) {
    if (!Files.exists(manifest.getProbeFile())) {
      return new float[0];
    }
    try {
      ReferenceTensors probe = new ReferenceTensors(manifest.getProbeFile());
      return probe.readRows(probe.tensors().getLayout(manifest.denoiser().roles().timestep()));
    } catch (IllegalArgumentException _) {
      // Sampling does not need the probe, and running it reports the fault.
      return new float[0];
    }
  }

  private static String formatNumber(double number) {
    return BigDecimal.valueOf(number)
        .round(new MathContext(7))
        .stripTrailingZeros()
        .toPlainString();
  }
}
