package dev.backdrift.sampler.process;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.requireInRange;

import dev.backdrift.sampler.level.Level;
import java.util.function.DoubleUnaryOperator;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;

/** A table of alpha-bars, from the cleanest up; a level's time is its index. Immutable. */
public final class AlphaBarTable {
  /** The maximum size of a table, and the maximum step count of a plan. */
  public static final int MAX_LEVELS = 100_000;

  private final double[] alphaBars;

  private AlphaBarTable(double[] alphaBars) {
    requireSize(alphaBars.length);
    for (int i = 0; i < alphaBars.length; i++) {
      double previous = i == 0 ? 1 : alphaBars[i - 1];
      if (!(alphaBars[i] >= 0 && alphaBars[i] < previous)) {
        throw invalid(
            "alpha-bar must fall strictly from below 1 to no less than 0, but level %d has %s after %s",
            i, alphaBars[i], previous);
      }
    }
    this.alphaBars = alphaBars;
  }

  public static AlphaBarTable ofAlphaBars(double... alphaBars) {
    return new AlphaBarTable(alphaBars.clone());
  }

  public static AlphaBarTable ofBetas(double... betas) {
    double[] alphaBars = new double[betas.length];
    double product = 1;
    for (int i = 0; i < betas.length; i++) {
      if (!(betas[i] > 0 && (betas[i] < 1 || (betas[i] == 1 && i == betas.length - 1)))) {
        throw invalid(
            "beta %s is %s, but every beta must lie strictly between 0 and 1, except that the"
                + " last may be 1",
            i, betas[i]);
      }
      product *= 1 - betas[i];
      alphaBars[i] = product;
    }
    return new AlphaBarTable(alphaBars);
  }

  public static AlphaBarTable linear(int levels, double betaStart, double betaEnd) {
    return ofBetas(tabulateUnitInterval(levels, u -> betaStart + u * (betaEnd - betaStart)));
  }

  public static AlphaBarTable scaledLinear(int levels, double betaStart, double betaEnd) {
    double low = Math.sqrt(betaStart);
    double high = Math.sqrt(betaEnd);
    return ofBetas(tabulateUnitInterval(levels, u -> StrictMath.pow(low + u * (high - low), 2)));
  }

  public static AlphaBarTable sigmoid(int levels, double betaStart, double betaEnd) {
    return ofBetas(
        tabulateUnitInterval(
            levels, u -> betaStart + (betaEnd - betaStart) / (1 + StrictMath.exp(6 - 12 * u))));
  }

  public static AlphaBarTable cosine(int levels) {
    IntToDoubleFunction curve =
        t -> StrictMath.pow(StrictMath.cos(((double) t / levels + 0.008) / 1.008 * Math.PI / 2), 2);
    return ofBetas(
        tabulate(
            levels, t -> Math.min(1 - curve.applyAsDouble(t + 1) / curve.applyAsDouble(t), 0.999)));
  }

  /** The noise-to-signal variance is geometric from {@code low} to {@code high}. */
  public static AlphaBarTable logSnr(int levels, double low, double high) {
    // A run starts from plain noise, so a lone level is the noisiest.
    return new AlphaBarTable(
        tabulateUnitInterval(
            levels, u -> 1 / (1 + low * StrictMath.pow(high / low, levels == 1 ? 1 : u))));
  }

  /** Li and Yan's: beta starts at {@code T^-c0}, and grows by 1 + r to r = c1 log(T) / T. */
  public static AlphaBarTable liYan(int levels, double c0, double c1) {
    double first = StrictMath.pow(levels, -c0);
    double rate = c1 * StrictMath.log(levels) / levels;
    if (!(rate > 0 && rate < 1)) {
      throw invalid(
          "li-yan needs c1 log(T) / T between 0 and 1, but it is %s at T = %d; use more levels",
          rate, levels);
    }
    return ofBetas(
        tabulate(
            levels, t -> t == 0 ? first : rate * Math.min(first * StrictMath.pow(1 + rate, t), 1)));
  }

  /** Returns this schedule with its signal shifted and stretched to be zero at the last level. */
  public AlphaBarTable withZeroTerminalSnr() {
    double first = level(0).unitSignal();
    double last = level(size() - 1).unitSignal();
    return new AlphaBarTable(
        tabulate(
            size(),
            i -> StrictMath.pow((level(i).unitSignal() - last) * first / (first - last), 2)));
  }

  public int size() {
    return alphaBars.length;
  }

  /** Returns one level; 0 is the cleanest. */
  public Level level(int index) {
    return new Level(index, alphaBars[index]);
  }

  public boolean endsAtZero() {
    return alphaBars[size() - 1] == 0;
  }

  /** Replaces a zero terminal alpha-bar as diffusers does, for rules that work in sigma. */
  public AlphaBarTable withFiniteSigmas() {
    if (!endsAtZero()) {
      return this;
    }
    double[] floored = alphaBars.clone();
    floored[size() - 1] = Math.min(0x1p-24, size() == 1 ? 1 : alphaBars[size() - 2] / 2);
    return new AlphaBarTable(floored);
  }

  /** The level at a fractional index, with sigma interpolated linearly. */
  public Level interpolate(double index) {
    int below = (int) index;
    if (below == index) {
      return level(below);
    }
    double low = level(below).sigma();
    double sigma = low + (index - below) * (level(below + 1).sigma() - low);
    return new Level(index, Level.alphaBarOf(sigma));
  }

  /** The level with this alpha-bar; its index interpolates log sigma, and stays in range. */
  public Level locate(double alphaBar) {
    int below = 0;
    int above = size() - 1;
    if (alphaBar >= alphaBars[below] || alphaBar <= alphaBars[above]) {
      return new Level(alphaBar >= alphaBars[below] ? below : above, alphaBar);
    }
    while (above - below > 1) {
      int middle = (below + above) >>> 1;
      if (alphaBars[middle] >= alphaBar) {
        below = middle;
      } else {
        above = middle;
      }
    }
    double low = level(below).logSigma();
    double fraction = (new Level(0, alphaBar).logSigma() - low) / (level(above).logSigma() - low);
    return new Level(below + fraction, alphaBar);
  }

  private static double[] tabulateUnitInterval(int levels, DoubleUnaryOperator fromZeroToOne) {
    return tabulate(levels, i -> fromZeroToOne.applyAsDouble((double) i / Math.max(1, levels - 1)));
  }

  private static double[] tabulate(int levels, IntToDoubleFunction value) {
    requireSize(levels);
    return IntStream.range(0, levels).mapToDouble(value).toArray();
  }

  private static void requireSize(int levels) {
    requireInRange("the level count of a schedule", levels, 1, MAX_LEVELS);
  }
}
