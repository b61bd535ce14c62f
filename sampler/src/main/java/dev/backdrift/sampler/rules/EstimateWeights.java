package dev.backdrift.sampler.rules;

/** A weighted sum of this step's estimate and the three before it. */
public record EstimateWeights(double now, double back1, double back2, double back3) {
  public static final EstimateWeights NONE = new EstimateWeights(0, 0, 0, 0);

  /** The estimate made {@code age} steps ago, alone. */
  public static EstimateWeights on(int age) {
    return new EstimateWeights(
        age == 0 ? 1 : 0, age == 1 ? 1 : 0, age == 2 ? 1 : 0, age == 3 ? 1 : 0);
  }

  public EstimateWeights times(double factor) {
    return new EstimateWeights(now * factor, back1 * factor, back2 * factor, back3 * factor);
  }

  public EstimateWeights plus(EstimateWeights other) {
    return new EstimateWeights(
        now + other.now, back1 + other.back1, back2 + other.back2, back3 + other.back3);
  }

  public EstimateWeights minus(EstimateWeights other) {
    return plus(other.times(-1));
  }

  /** How many earlier estimates must be kept. */
  public int depth() {
    return back3 != 0 ? 3 : back2 != 0 ? 2 : back1 != 0 ? 1 : 0;
  }
}
