package dev.backdrift.pipeline.load;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * A network whose time input has a value for each token. The engines compute what depends on the
 * time once for all rows, so known tokens need a second copy of the network, with the time as a
 * condition. That copy is loaded by the first sampler that has known values. Owns both.
 */
final class TokenTimeModel implements ScoreModel, ScoreModel.TokenTimes {
  private final ScoreModel sharedTimeModel;
  private final String timeName;
  private final List<Integer> timeShape;
  private final Supplier<ScoreModel> loader;
  private @Nullable ScoreModel timeConditionModel;

  private TokenTimeModel(
      ScoreModel sharedTimeModel,
      String timeName,
      List<Integer> timeShape,
      Supplier<ScoreModel> loader) {
    this.sharedTimeModel = sharedTimeModel;
    this.timeName = timeName;
    this.timeShape = timeShape;
    this.loader = loader;
  }

  /**
   * Returns the network itself, unless it takes clean known values and a time for each token.
   *
   * @param copyLoader loads the network with its time as a condition
   */
  static ScoreModel wrapIfNeeded(
      ScoreModel network, NetworkLoader loader, Supplier<ScoreModel> copyLoader) {
    if (loader.library() != null || !loader.manifest().settings().isKnownClean()) {
      return network;
    }
    List<Integer> timeShape = loader.readTimeShape();
    String timeName = loader.manifest().denoiser().roles().timestep();
    return timeShape.stream().allMatch(size -> size == 1)
        ? network
        : new TokenTimeModel(network, timeName, timeShape, copyLoader);
  }

  @Override
  public Signature signature() {
    return sharedTimeModel.signature();
  }

  @Override
  public Prepared prepare(List<Time> times) {
    return sharedTimeModel.prepare(times);
  }

  @Override
  public int preferredRows() {
    return sharedTimeModel.preferredRows();
  }

  @Override
  public Optional<TokenTimes> tokenTimes() {
    return Optional.of(this);
  }

  @Override
  public Prepared prepareWithCleanTokens(List<Time> times, double cleanInput) {
    int stride = findTokenStride();
    ScoreModel model = loadTimeConditionModel();
    List<Signature.Condition> conditions = model.signature().conditions();
    int timeIndex = conditions.stream().map(Signature.Condition::name).toList().indexOf(timeName);
    var tokens =
        new CleanTokenSession.Tokens(
            timeIndex, conditions.get(timeIndex).width(), stride, signature().width());
    // No value of this copy depends on the prepared time.
    Prepared prepared = model.prepare(List.of(new Time(cleanInput, 1)));
    return (buffers, arena) ->
        new CleanTokenSession(prepared, tokens, times, (float) cleanInput, buffers, arena);
  }

  /** Returns how many consecutive values of a row belong to one token. */
  private int findTokenStride() {
    List<Integer> sampleShape = signature().shape();
    int leadingOnes = (int) timeShape.stream().takeWhile(size -> size == 1).count();
    int trailingOnes = (int) timeShape.reversed().stream().takeWhile(size -> size == 1).count();
    List<Integer> tokenAxes = timeShape.subList(leadingOnes, timeShape.size() - trailingOnes);
    // At equal ranks the time is broadcast, which fixes the axes.
    int skippedAxes = timeShape.size() == sampleShape.size() ? leadingOnes : 0;
    List<Integer> candidates = sampleShape.subList(skippedAxes, sampleShape.size());
    int firstAxis = Collections.indexOfSubList(candidates, tokenAxes);
    if (firstAxis < 0) {
      throw new IllegalArgumentException(
          ("input '%s' has shape %s for each row, which matches no axes of the sample's %s, so a"
                  + " known token cannot get the clean time; export the sample with its tokens as an"
                  + " axis, or set \"known\": \"noisy\" in backdrift.json")
              .formatted(timeName, timeShape, sampleShape));
    }
    return candidates.stream().skip(firstAxis + (long) tokenAxes.size()).reduce(1, (a, b) -> a * b);
  }

  private synchronized ScoreModel loadTimeConditionModel() {
    if (timeConditionModel == null) {
      timeConditionModel = loader.get();
    }
    return timeConditionModel;
  }

  @Override
  public synchronized void close() {
    try (ScoreModel _ = timeConditionModel) {
      sharedTimeModel.close();
    }
  }
}
