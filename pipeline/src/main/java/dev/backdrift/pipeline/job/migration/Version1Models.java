package dev.backdrift.pipeline.job.migration;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.load.DirectoryModel;
import dev.backdrift.pipeline.load.NetworkLoader;
import dev.backdrift.pipeline.manifest.ManifestReader;
import java.nio.file.Path;
import java.util.Optional;
import java.util.Set;

/** Reads a model directory again, for what releases up to 0.2.0 computed differently. */
public final class Version1Models {
  private static final Set<String> ENGINES_WITHOUT_GRAPH = Set.of("closed-form", "java", "library");

  private Version1Models() {}

  /** Loads the model with the int16 layers that release 0.2.0 chose. The caller closes it. */
  public static Pipeline reloadWithLegacyInt16Trial(Pipeline model) {
    DirectoryModel copy = DirectoryModel.load(createLoader(model), false);
    copy.requireHashes(model.modelHash(), model.settingsHash());
    return Pipeline.of(copy.model().denoiser(), model.name());
  }

  /** Describes how those releases miscomputed the model's graph on {@code engine}, if they did. */
  static Optional<String> findGraphFault(Pipeline model, String engine) {
    if (ENGINES_WITHOUT_GRAPH.contains(model.engine())) {
      return Optional.empty();
    }
    NetworkLoader loader = createLoader(model);
    Optional<String> exportFault = loader.findCorrectedExport();
    if (exportFault.isPresent() || !engine.equals("native")) {
      return exportFault.map(node -> "border weights that differ from PyTorch's in " + node);
    }
    return loader.findCorrectedNode().map(node -> "a native engine that could miscompute " + node);
  }

  private static NetworkLoader createLoader(Pipeline model) {
    Path directory = model.files().getFirst().getFileSystem().getPath(model.name());
    return new NetworkLoader(ManifestReader.read(directory), "native", null, true, true);
  }
}
