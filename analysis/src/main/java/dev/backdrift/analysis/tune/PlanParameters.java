package dev.backdrift.analysis.tune;

import static dev.backdrift.sampler.options.SamplingOption.GUIDANCE;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static dev.backdrift.sampler.options.SamplingOption.STEP_TABLE;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.StepTable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;

/**
 * A plan in the coordinates in which it is fitted. With all gains at zero it is DDIM, DDPM or
 * DPM-Solver++, so a small change gives a consistent solver. Immutable.
 *
 * <pre>
 * D  = m + r1 (m - m1) + r2 (m1 - m2)
 * k  = exp(-eta^2 h), where h is the step's length in log sigma
 * x' = exp(gx) k (noise' / noise) x + exp(gm) (signal' - k signal noise' / noise) D
 *      + exp(gz) noise' sqrt(1 - k^2) z
 * </pre>
 *
 * The last step returns {@code exp(gm) D + gx (x - signal m)}.
 */
@SuppressWarnings("EnumOrdinal") // Ordinals index private arrays only.
final class PlanParameters {
  /** Above this many steps, a parameter changes linearly between this many knots. */
  private static final int MAX_KNOTS = 10;

  /** Bounds the length of a step from pure noise, which is infinite. */
  private static final double MAX_STEP_LENGTH = 4;

  private static final double MAX_LENGTH_RATIO = 2;

  /** A parameter of each step, with its finite difference, which is also its unit. */
  enum Kind {
    LEVEL(LevelAxis.MAX_GAP),
    ETA(0.08),
    /** r1 over the ratio of this step's length to the previous one's. */
    SLOPE(0.05),
    /** r2 over that ratio. */
    PREVIOUS_SLOPE(0.05),
    STATE_GAIN(0.01),
    ESTIMATE_GAIN(0.01),
    NOISE_GAIN(0.03),
    /** The logarithm of the factor on the guidance weight. */
    GUIDANCE_GAIN(0.05);

    final double unit;

    Kind(double unit) {
      this.unit = unit;
    }
  }

  /**
   * What all plans of one fit share.
   *
   * @param clips whether the last step must return its estimate, so that samples stay in the range
   */
  record Space(LevelAxis axis, boolean isStochastic, boolean clips, double guidance) {}

  /** One free variable: a change of one kind of parameter, with a weight for each step. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  record Direction(Kind kind, double[] weights) {}

  private final Space space;

  /** By kind, and then by step. */
  private final double[][] values;

  private final int[] levelIndices;

  private PlanParameters(Space space, double[][] values) {
    this.space = space;
    this.values = values;
    levelIndices = space.axis.snap(values[Kind.LEVEL.ordinal()]);
    Arrays.setAll(values[Kind.LEVEL.ordinal()], i -> space.axis.getCoordinate(levelIndices[i]));
  }

  /** Returns a solver without gains. A slope of 0 is first order, and 0.5 is second order. */
  static PlanParameters createSolver(Space space, double[] positions, double eta, double slope) {
    double[][] values = new double[Kind.values().length][positions.length];
    values[Kind.LEVEL.ordinal()] = positions.clone();
    Arrays.fill(values[Kind.ETA.ordinal()], eta);
    Arrays.fill(values[Kind.SLOPE.ordinal()], 0, positions.length - 1, slope);
    return new PlanParameters(space, values);
  }

  int getStepCount() {
    return levelIndices.length;
  }

  private double get(Kind kind, int step) {
    return values[kind.ordinal()][step];
  }

  private boolean isFree(Kind kind, int step) {
    boolean isLast = step == getStepCount() - 1;
    boolean returnsEstimate = isLast && space.clips;
    return switch (kind) {
      case LEVEL -> true;
      case ETA, NOISE_GAIN -> space.isStochastic && !isLast;
      case SLOPE -> step >= 1 && !returnsEstimate;
      case PREVIOUS_SLOPE -> step >= 2 && !returnsEstimate;
      case STATE_GAIN, ESTIMATE_GAIN -> !returnsEstimate;
      case GUIDANCE_GAIN -> space.guidance != 1;
    };
  }

  /** Lists the free variables. The last step always has its own. */
  List<Direction> listDirections() {
    int last = getStepCount() - 1;
    int knotCount = Math.min(last, MAX_KNOTS - 1);
    double spacing = knotCount < 2 ? 1 : (last - 1.0) / (knotCount - 1);
    List<Direction> directions = new ArrayList<>();
    for (Kind kind : Kind.values()) {
      for (int knot = 0; knot <= knotCount; knot++) {
        double[] weights = new double[last + 1];
        if (knot == knotCount) {
          weights[last] = isFree(kind, last) ? 1 : 0;
        }
        for (int step = 0; knot < knotCount && step < last; step++) {
          weights[step] = isFree(kind, step) ? Math.max(0, 1 - Math.abs(step / spacing - knot)) : 0;
        }
        if (Arrays.stream(weights).sum() > 1e-9) {
          directions.add(new Direction(kind, weights));
        }
      }
    }
    return directions;
  }

  /** Returns the plan moved along each direction by so many of its units. */
  PlanParameters move(List<Direction> directions, double... amounts) {
    double[][] moved = Arrays.stream(values).map(double[]::clone).toArray(double[][]::new);
    for (int i = 0; i < amounts.length; i++) {
      Direction direction = directions.get(i);
      for (int step = 0; step < getStepCount(); step++) {
        moved[direction.kind.ordinal()][step] +=
            amounts[i] * direction.kind.unit * direction.weights[step];
      }
    }
    return new PlanParameters(space, moved);
  }

  /** Returns the units along a direction from another plan, which rounding of levels affects. */
  double measureFrom(PlanParameters origin, Direction direction) {
    double product = 0;
    double squares = 0;
    for (int step = 0; step < getStepCount(); step++) {
      double weight = direction.weights[step];
      product += weight * (get(direction.kind, step) - origin.get(direction.kind, step));
      squares += weight * weight;
    }
    return product / squares / direction.kind.unit;
  }

  /** Returns the mean of this plan and another of the same size. */
  PlanParameters average(PlanParameters other) {
    double[][] means = new double[values.length][getStepCount()];
    for (Kind kind : Kind.values()) {
      Arrays.setAll(means[kind.ordinal()], step -> (get(kind, step) + other.get(kind, step)) / 2);
    }
    return new PlanParameters(space, means);
  }

  /** Interpolates this plan, of three steps or more, to another step count. */
  PlanParameters resize(int stepCount) {
    int last = getStepCount() - 1;
    double[][] resized = new double[values.length][stepCount];
    for (Kind kind : Kind.values()) {
      // A gain corrects a step's local error, which falls with the square of its length.
      double scale =
          switch (kind) {
            case STATE_GAIN, ESTIMATE_GAIN, NOISE_GAIN ->
                Math.min(1, Math.pow((last + 1.0) / stepCount, 2));
            default -> 1;
          };
      int excluded = kind == Kind.LEVEL ? 0 : 1;
      for (int step = 0; step < stepCount - 1; step++) {
        double position = (double) step * (last - excluded) / Math.max(1, stepCount - 1 - excluded);
        int below = (int) position;
        double change = get(kind, below + 1) - get(kind, below);
        resized[kind.ordinal()][step] = scale * (get(kind, below) + (position - below) * change);
      }
      resized[kind.ordinal()][stepCount - 1] = scale * get(kind, last);
    }
    return new PlanParameters(space, resized);
  }

  SamplingOptions toOptions() {
    StepTable table =
        new StepTable(IntStream.range(0, getStepCount()).mapToObj(this::computeStep).toList());
    return SamplingOptions.NONE
        .with(RULE, "tuned")
        .with(GUIDANCE, space.guidance)
        .with(STEP_TABLE, table);
  }

  private StepTable.Step computeStep(int step) {
    Level from = getLevel(step);
    boolean isLast = step == getStepCount() - 1;
    double ratio =
        isLast || step == 0 ? 1 : Math.min(MAX_LENGTH_RATIO, getLength(step) / getLength(step - 1));
    double r1 = ratio * getIfFree(Kind.SLOPE, step);
    double r2 = ratio * getIfFree(Kind.PREVIOUS_SLOPE, step);
    double onState = getIfFree(Kind.STATE_GAIN, step);
    double onEstimates = StrictMath.exp(getIfFree(Kind.ESTIMATE_GAIN, step));
    double onCurrent = 0;
    double noise = 0;
    if (isLast) {
      onCurrent = -onState * from.unitSignal();
    } else {
      Level to = getLevel(step + 1);
      double eta = getIfFree(Kind.ETA, step);
      double retention = StrictMath.exp(-eta * eta * getLength(step));
      double decay = retention * to.unitNoise() / from.unitNoise();
      onState = StrictMath.exp(onState) * decay;
      onEstimates *= to.unitSignal() - decay * from.unitSignal();
      noise =
          StrictMath.exp(getIfFree(Kind.NOISE_GAIN, step))
              * to.unitNoise()
              * Math.sqrt(1 - retention * retention);
    }
    return new StepTable.Step(
        from.time(),
        onState,
        onEstimates * (1 + r1) + onCurrent,
        onEstimates * (r2 - r1),
        0 - onEstimates * r2,
        noise,
        space.guidance * StrictMath.exp(getIfFree(Kind.GUIDANCE_GAIN, step)));
  }

  private double getIfFree(Kind kind, int step) {
    return isFree(kind, step) ? get(kind, step) : 0;
  }

  private Level getLevel(int step) {
    return space.axis.getLevel(levelIndices[step]);
  }

  private double getLength(int step) {
    return Math.min(MAX_STEP_LENGTH, getLevel(step).logSigma() - getLevel(step + 1).logSigma());
  }
}
