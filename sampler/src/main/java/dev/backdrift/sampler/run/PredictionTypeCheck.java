package dev.backdrift.sampler.run;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.process.DiscreteProcess;
import dev.backdrift.sampler.process.EdmProcess;
import dev.backdrift.sampler.process.FlowProcess;
import dev.backdrift.sampler.process.NoiseProcess;
import dev.backdrift.sampler.process.OutputType;
import dev.backdrift.sampler.process.OutputType.Clean;
import dev.backdrift.sampler.process.OutputType.Epsilon;
import dev.backdrift.sampler.process.OutputType.Residual;
import dev.backdrift.sampler.process.OutputType.Score;
import dev.backdrift.sampler.process.OutputType.V;
import dev.backdrift.sampler.process.OutputType.Velocity;
import dev.backdrift.sampler.process.Parameterization;
import dev.backdrift.sampler.process.TimestepEncoder;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Tests the prediction type without data. At the top level the state is pure noise, so the noise
 * that the output implies must equal the state, and the implied clean sample must not depend on it.
 *
 * <p>A declared type that passes costs one model call. Other types are tested only after it fails,
 * and more strictly, since an untrained network must pass none of them.
 */
public final class PredictionTypeCheck {
  /** Above this alpha-bar, the state holds too much signal for either property to hold. */
  private static final double MAX_TOP_ALPHA_BAR = 0.025;

  private static final int VALUE_COUNT = 4096;
  private static final int MAX_ROWS = 64;

  /** The largest relative error with which a trained network predicts pure noise. */
  static final double MAX_NOISE_ERROR = 0.7;

  private static final double MAX_CLEAN_SLOPE = 0.5;

  /** For another type: the slope's tolerance, from its ideal value and between two levels. */
  private static final double SLOPE_TOLERANCE = 0.2;

  /**
   * Evidence of training: at a lower level, the output varies between rows by more than {@code
   * minimum} noise deviations, and by more than {@code ratio} times as much as at the top level.
   */
  private record VariationThreshold(double minimum, double ratio) {}

  private static final List<VariationThreshold> THRESHOLDS =
      List.of(new VariationThreshold(0.2, 3), new VariationThreshold(0.1, 10));

  private final ModelContext context;
  private final NoiseProcess process;
  private final Parameterization declared;
  private final Level top;

  public PredictionTypeCheck(ModelContext context) {
    this.context = context;
    process = context.properties().scheduler().process();
    declared = context.properties().scheduler().network();
    top = process.top();
  }

  /** Returns how the declared type fails the test, if it does. */
  public Optional<String> findFailure() {
    if (top.alphaBar() > MAX_TOP_ALPHA_BAR
        || !Double.isFinite(context.properties().timestepEncoder().computeInput(top))) {
      return Optional.empty();
    }
    return evaluate(declared, top, 1).describeFailure();
  }

  /** Returns an error message if the declared type fails the test and another type passes it. */
  public Optional<String> findError() {
    Optional<String> failure = findFailure();
    if (failure.isEmpty()) {
      return failure;
    }
    String passing =
        listAlternatives().stream()
            .filter(this::passesStrictly)
            .map(type -> getName(type.output()))
            .collect(Collectors.joining(" or "));
    if (passing.isEmpty()) {
      return Optional.empty();
    }
    return Optional.of(
        ("the prediction type is declared as %s, but at the top level the output does not follow"
                + " the state as that type requires: %s. The network passes the same test as %s."
                + " Correct %s; if the network has categorical columns, declare them")
            .formatted(
                getName(declared.output()),
                failure.get(),
                passing,
                process instanceof DiscreteProcess
                    ? "prediction_type"
                    : "the process or prediction_type"));
  }

  private List<Parameterization> listAlternatives() {
    return switch (process) {
      case DiscreteProcess _ -> listTypes(new Epsilon(), new Score(), new V(), new Clean());
      case EdmProcess edm ->
          listTypes(new Epsilon(), new Clean(), new Residual(edm.sigmaData(), false));
      case FlowProcess flow ->
          listTypes(
              new Velocity(flow.dataAtOne()),
              new Velocity(!flow.dataAtOne()),
              new Epsilon(),
              new Clean());
    };
  }

  private List<Parameterization> listTypes(OutputType... outputs) {
    // Only under EDM does the prediction type decide the time input.
    return Arrays.stream(outputs)
        .map(output -> new Parameterization(output, declared.unitState()))
        .map(type -> process instanceof EdmProcess ? type : type.withTime(declared.time()))
        .toList();
  }

  private String getName(OutputType output) {
    return switch (output) {
      case Epsilon _ -> "epsilon";
      case Score _ -> "score";
      case V _ -> "v_prediction";
      case Clean _ -> process instanceof EdmProcess ? "preconditioned" : "sample";
      case Residual _ -> "raw (not preconditioned)";
      case Velocity velocity ->
          process instanceof FlowProcess flow && flow.dataAtOne() == velocity.pointsAtData()
              ? "velocity"
              : "a velocity of the opposite sign (negate the output)";
    };
  }

  private boolean passesStrictly(Parameterization type) {
    Response atTop = evaluate(type, top, 2);
    if (atTop.describeFailure().isPresent()) {
      return false;
    }
    if (type.dividesBySignal()) {
      // A clean estimate of data with a large variance can also equal the state, but at one level
      // only.
      Response below = evaluate(type, findLevel(Math.max(4 * top.alphaBar(), 0.01)), 2);
      return Math.abs(atTop.getNoiseSlope() - 1) <= SLOPE_TOLERANCE
          && Math.abs(atTop.getNoiseSlope() - below.getNoiseSlope()) <= SLOPE_TOLERANCE;
    }
    if (type.output() instanceof Velocity) {
      return Math.abs(atTop.getCleanSlope()) <= SLOPE_TOLERANCE;
    }
    // An output near zero passes as any of the remaining types, so it must also show training:
    // it depends on the state at lower levels, and far less at the top.
    double variation =
        Stream.of(
                evaluate(type, findLevel(0.5), 2),
                evaluate(type, findLevel(0.9), 2),
                // A network for images may ignore a state that holds no image.
                evaluate(type, findLevel(0.9), 2, atTop.createCleanRows()))
            .mapToDouble(Response::getVariation)
            .max()
            .orElseThrow();
    return THRESHOLDS.stream()
        .anyMatch(threshold ->
            variation > Math.max(threshold.minimum(), threshold.ratio() * atTop.getVariation()));
  }

  private Level findLevel(double alphaBar) {
    return process.levels().stream()
        .min(Comparator.comparingDouble(level -> Math.abs(level.alphaBar() - alphaBar)))
        .orElseThrow();
  }

  /**
   * Runs the network with the inputs that {@code type} implies, on the same noise at any level.
   *
   * @param clean rows to noise to {@code level}; empty for pure noise
   */
  @SuppressWarnings("MustBeClosedChecker") // The lease owns the arena.
  private Response evaluate(Parameterization type, Level level, int minRows, double... clean) {
    int rows =
        Math.clamp(Math.ceilDiv(VALUE_COUNT, context.signature().width()), minRows, MAX_ROWS);
    int width = context.codec().modelWidth();
    TimestepEncoder encoder = context.properties().timestepEncoder();
    double input =
        new TimestepEncoder(type.time(), encoder.offset(), encoder.scale(), false)
            .computeInput(level);
    var time = new ScoreModel.Time(encoder.integer() ? Math.rint(input) : input, level.alphaBar());
    double noiseDeviation = context.properties().noiseDeviation();
    double stateDeviation = type.computeStateScale(level) * noiseDeviation;
    return context
        .lifecycle()
        .withNewLease(lease -> {
          Arena arena = Arena.ofConfined();
          lease.onClose(arena::close);
          // Class columns are zero in the state and the prediction, and add to no sum.
          TileState tile = new TileState(context.codec(), null, arena, rows);
          MemorySegment state = tile.values;
          tile.kernel.fillGaussian(state, 0, (long) rows * width, (float) stateDeviation, 0, 0, 0);
          for (int i = 0; i < clean.length; i++) {
            double signal = level.unitSignal() * stateDeviation * clean[i];
            state.setAtIndex(
                JAVA_FLOAT,
                i,
                (float) (signal + level.unitNoise() * state.getAtIndex(JAVA_FLOAT, i)));
          }
          List<MemorySegment> conditions =
              context.signature().conditions().stream()
                  .map(condition ->
                      ModelEvaluator.allocateRepeated(arena, rows, condition.createDefaultRow()))
                  .toList();
          ModelEvaluator evaluator =
              new ModelEvaluator(
                  context, context.prepare(List.of(time)), lease, arena, tile, conditions);
          evaluator.session.bind(rows);
          evaluator.evaluate(0, rows);
          double[] states = divide(state, stateDeviation);
          double[] outputs = divide(evaluator.prediction, noiseDeviation);
          lease.close();
          return new Response(type, level, width, states, outputs);
        });
  }

  private static double[] divide(MemorySegment floats, double divisor) {
    double[] values = new double[(int) (floats.byteSize() / Float.BYTES)];
    Arrays.setAll(values, i -> floats.getAtIndex(JAVA_FLOAT, i) / divisor);
    return values;
  }

  /** Rows of the state, at scale 1, and the network's output for them, in noise deviations. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  private record Response(
      Parameterization type, Level level, int width, double[] state, double[] output) {
    Optional<String> describeFailure() {
      if (!type.dividesBySignal()) {
        return Math.abs(getCleanSlope()) <= MAX_CLEAN_SLOPE
            ? Optional.empty()
            : Optional.of(
                "the sample that it implies should not depend on the state, but moves with it");
      }
      Parameterization.Weights noise = type.computeNoiseWeights(level);
      double[] errors = combine(new Parameterization.Weights(noise.state() - 1, noise.output()));
      double errorSquares = dot(errors, errors);
      double stateSquares = dot(state, state);
      return errorSquares <= MAX_NOISE_ERROR * MAX_NOISE_ERROR * stateSquares
          ? Optional.empty()
          : Optional.of(
              "the noise that it predicts should be the state, but is off by "
                  + Math.round(100 * Math.sqrt(errorSquares / stateSquares))
                  + "%");
    }

    /** Returns the clean estimates, with every second row reversed, so that the rows differ. */
    double[] createCleanRows() {
      double[] clean = combine(type.computeCleanWeights(level));
      double[] rows = new double[clean.length];
      Arrays.setAll(rows, i -> clean[i / width % 2 == 0 ? i : i + width - 1 - 2 * (i % width)]);
      return rows;
    }

    double getNoiseSlope() {
      return getSlope(type.computeNoiseWeights(level));
    }

    double getCleanSlope() {
      return getSlope(type.computeCleanWeights(level));
    }

    /** Returns the output's standard deviation between rows, as a root mean square over columns. */
    double getVariation() {
      double squares = 0;
      for (int i = width; i < output.length; i++) {
        squares += Math.pow(output[i] - output[i - width], 2) / 2;
      }
      return Math.sqrt(squares / (output.length - width));
    }

    /** A row with no numeric column has a slope of zero. */
    private double getSlope(Parameterization.Weights mix) {
      return dot(state, combine(mix)) / Math.max(dot(state, state), Double.MIN_NORMAL);
    }

    private double[] combine(Parameterization.Weights mix) {
      double[] values = new double[state.length];
      Arrays.setAll(values, i -> mix.state() * state[i] + mix.output() * output[i]);
      return values;
    }

    private static double dot(double[] first, double[] second) {
      double sum = 0;
      for (int i = 0; i < first.length; i++) {
        sum += first[i] * second[i];
      }
      return sum;
    }
  }
}
