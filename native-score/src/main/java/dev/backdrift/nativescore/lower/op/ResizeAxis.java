package dev.backdrift.nativescore.lower.op;

import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Window;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.nativescore.tensor.LoadBudget;

/**
 * The input indices and weights of each output of a {@code Resize} along one axis.
 *
 * @param sizeGiven whether the node gives the output sizes, so that the exact scale is {@code
 *     outputs / size} and {@code scale} is that ratio rounded
 * @param roiStart with {@code roiEnd}, the region for {@code tf_crop_and_resize}; else 0 and 1
 */
record ResizeAxis(
    OnnxNode node,
    int size,
    int outputs,
    float scale,
    boolean sizeGiven,
    double roiStart,
    double roiEnd) {
  static final String CROP = "tf_crop_and_resize";

  /** Returns an axis that keeps its size and its elements. */
  static ResizeAxis identity(OnnxNode node, int size) {
    return new ResizeAxis(node, size, size, 1, true, 0, 1);
  }

  static String getCoordinateMode(OnnxNode node) {
    return node.choice(
        "coordinate_transformation_mode",
        "half_pixel",
        "pytorch_half_pixel",
        "half_pixel_symmetric",
        "align_corners",
        "asymmetric",
        CROP);
  }

  boolean isIdentity() {
    return scale == 1 && roiStart == 0 && roiEnd == 1;
  }

  boolean isAntialiased() {
    return scale < 1 && node.integer("antialias", 0) != 0;
  }

  /** Returns 1 for each output that takes {@code extrapolation_value}, and 0 for the others. */
  double[] computeExtrapolationMask(LoadBudget budget) {
    budget.charge(4L * outputs);
    double[] mask = new double[outputs];
    for (int output = 0; output < outputs; output++) {
      float coordinate = computeCoordinate(output, CROP);
      mask[output] = coordinate < 0 || coordinate > size - 1 ? 1 : 0;
    }
    return mask;
  }

  /** Returns each output's input index; unless {@code exact}, from coordinates in float32. */
  int[] computeNearestIndices(LoadBudget budget, boolean exact) {
    int[] indices = budget.allocateIndices(outputs);
    String mode = getCoordinateMode(node);
    String rounding =
        node.choice("nearest_mode", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil");
    for (int output = 0; output < outputs; output++) {
      double coordinate =
          exact ? computeExactCoordinate(output, mode) : computeCoordinate(output, mode);
      double index =
          switch (rounding) {
            case "floor" -> Math.floor(coordinate);
            case "ceil" -> Math.ceil(coordinate);
            case "round_prefer_floor" -> Math.ceil(coordinate - 0.5);
            default -> Math.floor(coordinate + 0.5);
          };
      indices[output] = Math.clamp((long) index, 0, size - 1);
    }
    return indices;
  }

  /** Returns the linear or cubic filter; antialiasing widens it by {@code 1 / scale}. */
  Window.Taps computeTaps(ImageTensor images, int direction, boolean cubic, LoadBudget budget) {
    float filterScale = isAntialiased() ? scale : 1;
    int radius = (int) Math.ceil((cubic ? 2 : 1) / (double) filterScale);
    int count = isIdentity() ? 1 : 2 * radius;
    String mode = getCoordinateMode(node);
    float coefficient = node.real("cubic_coeff_a", -0.75f);
    boolean excludesOutside = node.integer("exclude_outside", 0) != 0;
    int[] indices = budget.allocateIndices((long) outputs * count);
    float[] weights = new float[indices.length];
    for (int output = 0; output < outputs; output++) {
      float coordinate = count == 1 ? output : computeCoordinate(output, mode);
      if (mode.equals(CROP)) {
        // The caller replaces outputs beyond the input, so any finite weights serve for them.
        coordinate = Math.clamp(coordinate, 0, size - 1);
      }
      int first = (int) Math.floor(coordinate) - (count - 1) / 2;
      float total = 0;
      for (int tap = 0; tap < count; tap++) {
        int index = Math.clamp(first + (long) tap, 0, size - 1);
        float distance = Math.abs(coordinate - (first + tap)) * filterScale;
        float weight =
            excludesOutside && index != first + tap
                ? 0
                : cubic ? evaluateCubic(distance, coefficient) : Math.max(0, 1 - distance);
        indices[output * count + tap] = index;
        weights[output * count + tap] = count == 1 ? 1 : weight;
        total += weights[output * count + tap];
      }
      for (int tap = 0; (excludesOutside || filterScale < 1) && tap < count; tap++) {
        weights[output * count + tap] /= total;
      }
    }
    return images.createTaps(direction, indices, count, Matrix.of(outputs, count, weights));
  }

  /**
   * With {@code sizes}, a coordinate is one division of integers, so that a rounded scale cannot
   * move it across an integer or a tie. {@code scales} and {@code roi} are float32 values, and
   * float32 arithmetic on them recovers the intended ratio, such as 3 for {@code 1 / 0.33333334}.
   */
  private double computeExactCoordinate(int output, String mode) {
    if (!sizeGiven || mode.equals(CROP)) {
      return computeCoordinate(output, mode);
    }
    return switch (mode) {
      case "asymmetric" -> (double) output * size / outputs;
      case "align_corners" -> outputs > 1 ? output * (size - 1.0) / (outputs - 1) : 0;
      default ->
          outputs == 1 && mode.equals("pytorch_half_pixel")
              ? 0
              : ((2.0 * output + 1) * size - outputs) / (2.0 * outputs);
    };
  }

  /** Returns an output's coordinate in the input, in float32. */
  private float computeCoordinate(int output, String mode) {
    float halfPixel = (output + 0.5f) / scale - 0.5f;
    return switch (mode) {
      case "half_pixel" -> halfPixel;
      case "pytorch_half_pixel" -> outputs > 1 ? halfPixel : 0;
      case "half_pixel_symmetric" -> size / 2f * (1 - outputs / (scale * size)) + halfPixel;
      case "align_corners" -> outputs > 1 ? output * (size - 1f) / (outputs - 1f) : 0;
      case "asymmetric" -> output / scale;
      default -> {
        double fraction = outputs > 1 ? output / (outputs - 1.0) : 0.5;
        yield (float) ((roiStart * (1 - fraction) + roiEnd * fraction) * (size - 1));
      }
    };
  }

  /** Keys' cubic convolution kernel with coefficient {@code a}, at distance {@code d}. */
  private static float evaluateCubic(float d, float a) {
    if (d > 2) {
      return 0;
    }
    return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
  }
}
