package dev.backdrift.sampler.data;

/** The map of one column between the user's units and the model's. Immutable. */
interface ColumnScaling {
  /** Standardised data passes this magnitude about once in 400 values. */
  double NORMAL_MAGNITUDE = 3;

  /** float32 holds every integer up to this magnitude. */
  double MAX_FLOAT_INTEGER = 0x1p24;

  double toModel(double value);

  double toUser(double value);

  /** Returns the magnitude that ordinary data reaches, in the model's units. */
  double typicalMagnitude();

  /** Returns the magnitude that no data has, in the model's units; infinite if none is implied. */
  default double limit() {
    return Double.POSITIVE_INFINITY;
  }

  /**
   * Returns whether float32 would lose the column's variation, in the user's units.
   *
   * @param whole whether its values are integers, each of which must be representable
   */
  boolean needsDouble(boolean whole);

  /** Returns what {@link Scaling#centered} subtracts: about the median, or 0. */
  default double computeOffset() {
    double center = needsDouble(false) ? toUser(0) : 0;
    // An integer offset keeps whole numbers whole.
    return Math.abs(center) < 1 ? center : Math.rint(center);
  }

  /**
   * Returns whether the spacing of float32 at {@code center} is coarse beside a standard deviation.
   * The tolerance is tighter where float32 skips integers, as it does for Unix times.
   */
  static boolean isFloatTooCoarse(double center, double deviation) {
    double spacing = Math.ulp((float) center);
    return spacing > 1
        ? spacing > deviation * 0x1p-20
        : deviation > 0 && spacing > deviation * 0x1p-12;
  }

  /** The model receives {@code (value - origin) / unit + shift}. */
  record Affine(double origin, double unit, double shift, double typicalMagnitude)
      implements ColumnScaling {
    @Override
    public double toModel(double value) {
      // As in scikit-learn, a constant column is shifted but not divided.
      return (value - origin) / (unit == 0 ? 1 : unit) + shift;
    }

    @Override
    public double toUser(double value) {
      return (value - shift) * unit + origin;
    }

    @Override
    public boolean needsDouble(boolean whole) {
      double magnitude = Math.max(-toUser(-typicalMagnitude), toUser(typicalMagnitude));
      return (whole && magnitude > MAX_FLOAT_INTEGER)
          || isFloatTooCoarse(origin, unit * typicalMagnitude / NORMAL_MAGNITUDE);
    }
  }

  /** The user's units are those of {@code base}, minus {@code offset}. */
  record Centered(ColumnScaling base, double offset, double typicalMagnitude, double limit)
      implements ColumnScaling {
    Centered(ColumnScaling base) {
      this(base, base.computeOffset(), base.typicalMagnitude(), base.limit());
    }

    @Override
    public double toModel(double value) {
      return base.toModel(value + offset);
    }

    @Override
    public double toUser(double value) {
      return base.toUser(value) - offset;
    }

    @Override
    public boolean needsDouble(boolean whole) {
      return false;
    }
  }
}
