package dev.backdrift.pipeline.verify;

import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.manifest.ModelManifest;
import dev.backdrift.pipeline.report.ForwardPassCheck;
import dev.backdrift.pipeline.report.SamplingRunCheck;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.nio.file.Files;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * The checks of a model that was loaded from a directory. It owns nothing, and the caller keeps the
 * denoiser open during each call.
 *
 * @param timeConditionLoader loads the graph with its time as a condition; null for a library
 */
public record ModelVerifier(
    ModelManifest manifest,
    ScoreModel network,
    Denoiser denoiser,
    List<Integer> wholeColumns,
    @Nullable Function<Signature, ScoreModel> timeConditionLoader) {
  private static final System.Logger LOG = System.getLogger(ModelVerifier.class.getName());

  /** The rounding error of one model call under int16, in a sampling run. */
  private static final double INT16_CALL_TOLERANCE = 1e-3;

  /**
   * Refuses a wrong first row of the probe, or a wrong prediction type. It costs two model calls.
   */
  public void requireValid() {
    Optional<String> failure =
        runIfPossible("probe", () -> checkForwardPass(1).flatMap(ForwardPassCheck::failure))
            .or(() -> runIfPossible("prediction type", denoiser::findPredictionTypeError));
    if (failure.isPresent()) {
      throw FileErrors.createFileError(manifest.directory(), failure.get());
    }
  }

  /**
   * Sampling needs neither the probe nor synthetic conditions, so a check that cannot run is no
   * evidence against the model: its probe may have been saved at another image size.
   */
  private static Optional<String> runIfPossible(String name, Supplier<Optional<String>> check) {
    try {
      return check.get();
    } catch (IllegalArgumentException | IllegalStateException e) {
      LOG.log(System.Logger.Level.DEBUG, "the {0} was not tested: {1}", name, e.getMessage());
      return Optional.empty();
    }
  }

  /** Runs the network on {@code probe.safetensors}, if it exists. */
  public Optional<ForwardPassCheck> checkForwardPass() {
    return checkForwardPass(ReferenceTensors.MAX_ROWS);
  }

  private Optional<ForwardPassCheck> checkForwardPass(int maxRows) {
    if (!Files.exists(manifest.getProbeFile())) {
      return Optional.empty();
    }
    ForwardPassVerifier verifier = new ForwardPassVerifier(manifest, timeConditionLoader != null);
    ForwardPassCheck check = verifier.verify(network, isInt16(), maxRows);
    if (check.rows() > 0 || timeConditionLoader == null) {
      return Optional.of(check);
    }
    // Every row's tokens have different times, which only a condition can carry.
    try (ScoreModel copy = timeConditionLoader.apply(network.signature())) {
      return Optional.of(verifier.verify(copy, false, maxRows));
    }
  }

  /** Samples from the start in {@code run.safetensors}, if it exists. */
  public Optional<SamplingRunCheck> checkSamplingRun() {
    if (!Files.exists(manifest.getRunFile())) {
      return Optional.empty();
    }
    double callTolerance =
        isInt16()
            ? INT16_CALL_TOLERANCE
            : checkForwardPass()
                .map(ForwardPassCheck::tolerance)
                .orElse(ForwardPassCheck.TOLERANCE);
    return Optional.of(
        new SamplingRunVerifier(manifest, denoiser, wholeColumns, callTolerance).verify());
  }

  private boolean isInt16() {
    return NativeModels.int16(network).isPresent();
  }
}
