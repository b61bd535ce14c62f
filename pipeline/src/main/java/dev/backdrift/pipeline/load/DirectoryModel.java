package dev.backdrift.pipeline.load;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.pipeline.manifest.CalibrationFile;
import dev.backdrift.pipeline.manifest.ModelManifest;
import dev.backdrift.pipeline.manifest.TunedPlansFile;
import dev.backdrift.pipeline.verify.ModelVerifier;
import dev.backdrift.pipeline.verify.TimestepScaleCheck;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * A model that was loaded from a directory. Closing the denoiser closes the network.
 *
 * @param network the engine's own model, without any wrapper
 */
public record DirectoryModel(
    LoadedModel model,
    NetworkLoader loader,
    ScoreModel network,
    CalibrationFile calibration,
    TunedPlansFile tunedPlans,
    ModelVerifier verifier) {

  /** Loads the weights and builds the denoiser. After a failure nothing is left open. */
  public static DirectoryModel load(NetworkLoader loader, boolean verifies) {
    ModelManifest manifest = loader.manifest();
    List<Path> weightFiles = loader.listWeightFiles();
    TimestepScaleCheck.requireSameScale(manifest);
    String hash = LoadedModel.hashFiles("", weightFiles);
    NetworkLoader.Result result = loader.load();
    ScoreModel network = result.network();
    TunedPlansFile tunedPlans = new TunedPlansFile(manifest, hash);
    Layout layout;
    CalibrationFile calibration;
    Denoiser.Builder builder;
    try {
      Signature signature = network.signature();
      layout = manifest.table().createLayout(signature);
      calibration = new CalibrationFile(manifest, hash, signature, loader.library());
      ScoreModel wrapped =
          TokenTimeModel.wrapIfNeeded(
              network,
              loader,
              () -> {
                if (!LoadedModel.hashFiles("", weightFiles).equals(hash)) {
                  throw createChangedError(manifest);
                }
                return loader.loadWithTimeAsCondition(signature);
              });
      builder =
          manifest
              .createBuilder(wrapped, layout)
              .calibration(calibration::read)
              .tunedPlans(tunedPlans::read);
    } catch (RuntimeException | Error e) {
      network.close();
      throw e;
    }
    // From here the builder, and then the denoiser, closes the network.
    Denoiser denoiser = FileErrors.withFileContext(manifest.directory(), builder::build);
    try {
      ModelVerifier verifier =
          new ModelVerifier(
              manifest,
              network,
              denoiser,
              layout.wholeColumns(),
              loader.library() == null ? loader::loadWithTimeAsCondition : null);
      if (verifies) {
        verifier.requireValid();
      }
      LoadedModel model =
          new LoadedModel(
              denoiser,
              layout,
              manifest.directory().toString(),
              result.engine(),
              result.reason(),
              hash,
              manifest.settingsFile().computeHash(),
              weightFiles);
      return new DirectoryModel(model, loader, network, calibration, tunedPlans, verifier);
    } catch (RuntimeException | Error e) {
      denoiser.close();
      throw e;
    }
  }

  /** Closes this load, and throws, unless it has the hashes of an earlier one. */
  public void requireHashes(String modelHash, String settingsHash) {
    if (!modelHash.equals(model.modelHash()) || !settingsHash.equals(model.settingsHash())) {
      model.denoiser().close();
      throw createChangedError(loader.manifest());
    }
  }

  private static IllegalArgumentException createChangedError(ModelManifest manifest) {
    return FileErrors.createFileError(manifest.directory(), "has changed since it was loaded");
  }

  /** Returns the files that decide the samples now; a fitted file may be newer than the load. */
  public List<Path> listFiles() {
    ModelManifest manifest = loader.manifest();
    List<Path> optional = new ArrayList<>(manifest.configFiles());
    optional.add(manifest.getCalibrationFile());
    optional.add(manifest.getTunedPlansFile());
    if (loader.int16()) {
      // The probe's inputs decide which layers run in int16.
      optional.add(manifest.getProbeFile());
    }
    return Stream.concat(model.weightFiles().stream(), optional.stream().filter(Files::exists))
        .toList();
  }
}
