package dev.backdrift.pipeline.load;

import dev.backdrift.nativescore.closedform.Mixture;
import dev.backdrift.nativescore.closedform.PointSet;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.sampler.ClosedFormModel;
import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.data.Sha256;
import dev.backdrift.sampler.text.NameSuggestions;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Supplier;

/** Loads closed-form models by name, such as {@code gaussian:k=8,d=1024}. */
public final class ClosedFormLoader {
  private final String name;
  private final Map<String, Double> parameters = new HashMap<>();

  private ClosedFormLoader(String name) {
    this.name = name;
  }

  /** Returns whether the text names a closed-form model and not a directory. */
  public static boolean isClosedForm(String name) {
    return name.matches("(?is)(gaussian|mixture|points):.*");
  }

  /** Loads the model, and refuses {@code int16}. The caller closes its denoiser. */
  public static LoadedModel load(String name, String schedule, boolean int16) {
    if (int16) {
      throw NetworkLoader.createInt16Error("this is a closed-form model");
    }
    String[] parts = name.split(":", 2);
    String kind = parts[0].toLowerCase(Locale.ROOT);
    ClosedFormLoader loader = new ClosedFormLoader(name);
    if (kind.equals("points")) {
      return loader.loadPoints(Path.of(parts[1]), schedule);
    }
    ClosedFormModel model =
        kind.equals("gaussian") ? loader.createGaussian(parts[1]) : loader.createMixture(parts[1]);
    return loader.createModel(
        () -> Denoiser.of(model, schedule),
        Layout.of("sample", model.signature().shape()),
        List.of());
  }

  private ClosedFormModel createGaussian(String pairs) {
    parseParameters(pairs, List.of("k", "d"));
    return new GaussianModel(getInteger("k"), getInteger("d"));
  }

  private ClosedFormModel createMixture(String pairs) {
    parseParameters(pairs, List.of("k", "d", "components", "distance", "seed"));
    Map.of("components", 4.0, "seed", 0.0).forEach(parameters::putIfAbsent);
    return new Mixture(
            getInteger("components"),
            getInteger("k"),
            getInteger("d"),
            parameters.getOrDefault("distance", 2.0),
            getInteger("seed"))
        .compile();
  }

  private LoadedModel loadPoints(Path file, String schedule) {
    try (RowReader reader = RowReader.open(file)) {
      Layout stored = reader.layout();
      if (reader.rows() > Math.min(PointSet.MAX_POINTS, PointSet.MAX_VALUES / stored.width())) {
        throw FileErrors.createFileError(
            file,
            "must hold at most 2^20 points and 2^26 values, got %d points of %d values"
                .formatted(reader.rows(), stored.width()));
      }
      Layout layout = new Layout("sample", stored.shape(), stored.columns(), List.of(), false);
      double[] points = new double[(int) reader.rows() * stored.width()];
      reader.read(points, (int) reader.rows());
      return createModel(
          () -> PointSet.denoiser(points, stored.shape(), schedule), layout, List.of(file));
    }
  }

  /** Hashes before the denoiser exists, so that an unreadable file leaves nothing open. */
  private LoadedModel createModel(Supplier<Denoiser> denoiser, Layout layout, List<Path> files) {
    String hash = LoadedModel.hashFiles(name, files);
    return new LoadedModel(
        denoiser.get(),
        layout,
        name,
        "closed-form",
        "the score is known exactly",
        hash,
        new Sha256().hex(),
        files);
  }

  private void parseParameters(String pairs, List<String> validKeys) {
    for (String pair : pairs.split(",", -1)) {
      String[] sides = pair.split("=", 2);
      if (sides.length < 2) {
        throw createError(
            "parameters must be NAME=NUMBER, as in k=8,d=1024, got " + NameSuggestions.quote(pair));
      }
      String key = sides[0].strip().toLowerCase(Locale.ROOT);
      if (!validKeys.contains(key)) {
        throw NameSuggestions.unknown("model setting", sides[0], validKeys);
      }
      try {
        if (parameters.put(key, Double.parseDouble(sides[1])) != null) {
          throw createError(key + " is given twice");
        }
      } catch (NumberFormatException _) {
        throw createError(key + " must be a number, got " + NameSuggestions.quote(sides[1]));
      }
    }
  }

  private int getInteger(String key) {
    Double value = parameters.get(key);
    if (value == null) {
      throw createError(key + " is missing, as in k=8,d=1024");
    }
    if (value.doubleValue() != value.intValue()) {
      throw createError(key + " must be an integer below 2^31, got " + value);
    }
    return value.intValue();
  }

  private IllegalArgumentException createError(String problem) {
    return new IllegalArgumentException("model '" + name + "': " + problem);
  }
}
