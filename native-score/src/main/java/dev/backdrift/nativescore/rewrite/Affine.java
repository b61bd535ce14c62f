package dev.backdrift.nativescore.rewrite;

import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.Value;

/** {@code scale * value + shift}, for two scalars. */
record Affine(double scale, Value value, double shift) {
  private static final int MAX_STEPS = 6;

  /** Extracts the scalar multiplications and additions that end a value. */
  static Affine of(Value outer) {
    double scale = 1;
    double shift = 0;
    Value value = outer;
    for (int step = 0; step < MAX_STEPS; step++) {
      if (!(value.operation() instanceof Binary binary)
          || !Float.isFinite(Graphs.asScalar(binary.right()))) {
        break;
      }
      float number = Graphs.asScalar(binary.right());
      switch (binary.function()) {
        case ADD -> shift += scale * number;
        case MUL -> scale *= number;
        case DIV -> scale /= number;
        default -> {
          return new Affine(scale, value, shift);
        }
      }
      value = binary.left();
    }
    return new Affine(scale, value, shift);
  }
}
