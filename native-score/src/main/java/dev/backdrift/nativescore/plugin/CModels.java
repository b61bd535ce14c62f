package dev.backdrift.nativescore.plugin;

import dev.backdrift.sampler.model.ScoreModel;
import java.nio.file.Path;

/**
 * Loads a model from a shared library that implements {@code backdrift_model.h}, which is in this
 * jar under {@code META-INF/include}. Safe to call from any thread.
 */
public final class CModels {
  private CModels() {}

  /**
   * Creates the library's model; the caller owns the result. The library runs with all the rights
   * of this process, and stays loaded until the process ends.
   *
   * @param folder passed to the library, which may read its weights there
   * @throws IllegalArgumentException if the library does not load, implements another version of
   *     the header, or fails to create a model
   */
  public static ScoreModel load(Path library, Path folder) {
    return CModel.create(new ModelFunctions(library, SharedLibrary.functionTable(library)), folder);
  }
}
