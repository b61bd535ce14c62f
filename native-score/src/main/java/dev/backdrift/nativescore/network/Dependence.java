package dev.backdrift.nativescore.network;

/** Which of a model's inputs a value changes with. This decides how often it is computed. */
public record Dependence(boolean time, boolean conditions, boolean state) {
  /** A constant. */
  public static final Dependence NONE = new Dependence(false, false, false);

  /** The time alone. */
  public static final Dependence TIME = new Dependence(true, false, false);

  /** The conditions alone. */
  public static final Dependence CONDITIONS = new Dependence(false, true, false);

  /** The state alone. */
  public static final Dependence STATE = new Dependence(false, false, true);

  /** Returns the dependence of a value that is computed from both. */
  public Dependence and(Dependence other) {
    return new Dependence(time || other.time, conditions || other.conditions, state || other.state);
  }

  /** Returns whether the value depends on nothing. */
  public boolean isConstant() {
    return !time && !conditions && !state;
  }
}
