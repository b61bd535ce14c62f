package dev.backdrift.pipeline.load;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.data.Sha256;
import java.nio.file.Path;
import java.util.List;

/**
 * A denoiser and its identity. The receiver closes the denoiser.
 *
 * @param engineReason why that engine was selected
 * @param weightFiles the files that {@code modelHash} covers
 */
public record LoadedModel(
    Denoiser denoiser,
    Layout layout,
    String name,
    String engine,
    String engineReason,
    String modelHash,
    String settingsHash,
    List<Path> weightFiles) {

  /** Completes the layout with the columns that need double precision. */
  public LoadedModel {
    layout = layout.withDoubleColumns(denoiser.doubleColumns());
  }

  /** Describes a model that was built in Java. */
  public static LoadedModel fromJava(Denoiser denoiser, String name) {
    Layout layout =
        denoiser
            .categorical()
            .map(encoding ->
                Layout.of("sample", List.of(denoiser.sampleWidth()))
                    .withClasses(encoding.columns()))
            .orElse(Layout.of("sample", denoiser.signature().shape()));
    return new LoadedModel(
        denoiser,
        layout,
        name,
        "java",
        "the model was built in Java",
        hashFiles(name, List.of()),
        new Sha256().hex(),
        List.of());
  }

  /** Hashes a text followed by the content of files. */
  static String hashFiles(String prefix, List<Path> files) {
    Sha256 hash = new Sha256().add(prefix);
    files.forEach(file -> FileErrors.read(file, hash::addFile));
    return hash.hex();
  }
}
