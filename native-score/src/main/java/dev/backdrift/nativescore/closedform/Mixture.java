package dev.backdrift.nativescore.closedform;

import static dev.backdrift.nativescore.closedform.LoweredModel.ofAlphaBar;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.sampler.ClosedFormModel;
import dev.backdrift.sampler.data.RowSource;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.IntStream;

/**
 * Equally likely Gaussians in d dimensions, each standard normal within its own random subspace of
 * k dimensions. Each centre lies off its subspace, in a random direction.
 *
 * @param distance of each centre from the origin
 * @param seed picks the subspaces and centres
 */
public record Mixture(int components, int k, int d, double distance, long seed) {
  /** Bounds the work of making the bases orthonormal. */
  private static final double MAX_BASIS_WORK = 2e10;

  private static final double MAX_DISTANCE = 20;

  /** Refuses sizes that do not fit. */
  public Mixture {
    require(
        components >= 1 && k >= 1 && k < d && distance >= 0 && distance <= MAX_DISTANCE,
        "a mixture needs 1 component or more, k from 1 to d - 1, and a distance from 0 to %.0f",
        MAX_DISTANCE);
    double values = (double) components * (k + 1) * d;
    require(
        values <= LoweredModel.MAX_VALUES && values * k <= MAX_BASIS_WORK,
        "the mixture is too large: components (k + 1) d is at most 2^26, and k times that 2e10");
  }

  /** Returns the exact model; the caller owns it. */
  public ClosedFormModel compile() {
    float[] directions = directions();
    Matrix basis = Matrix.of(components * (k + 1), d, directions);
    // The state along each component's axes, and after them along each centre.
    Value along = Value.state(d).dense(basis.transposed());
    Value inside = along.slice(0, components * k);
    Value towards = along.slice(components * k, along.width());
    // The log likelihoods, less the terms that all components share.
    Value weights =
        inside
            .mul(inside)
            .sum(k)
            .mul(ofAlphaBar(abar -> abar / (2 * (1 - abar))))
            .add(towards.mul(ofAlphaBar(abar -> distance * Math.sqrt(abar) / (1 - abar))))
            .softmax(components);
    Value weightOfAxis =
        weights.gather(IntStream.range(0, components * k).mapToObj(axis -> axis / k).toList());
    Value estimate =
        Value.concat(
                List.of(
                    inside.mul(ofAlphaBar(Math::sqrt)).mul(weightOfAxis),
                    weights.mul(Value.constant((float) distance))))
            .dense(basis);
    return new LoweredModel(estimate, List.of(d), dataSeed -> data(directions, dataSeed));
  }

  /** Unit vectors, row by row: every component's axes, then every centre's direction. */
  float[] directions() {
    // Random's algorithm is specified, so a seed names the same mixture on every JDK.
    Random random = new Random(seed);
    float[] directions = new float[components * (k + 1) * d];
    for (int component = 0; component < components; component++) {
      double[][] frame = new double[k + 1][d];
      for (int axis = 0; axis <= k; axis++) {
        double[] vector = frame[axis];
        for (int i = 0; i < d; i++) {
          vector[i] = random.nextGaussian();
        }
        for (int earlier = 0; earlier < axis; earlier++) {
          double overlap = dot(vector, frame[earlier]);
          for (int i = 0; i < d; i++) {
            vector[i] -= overlap * frame[earlier][i];
          }
        }
        double length = Math.sqrt(dot(vector, vector));
        for (int i = 0; i < d; i++) {
          vector[i] /= length;
          directions[start(component, axis) + i] = (float) vector[i];
        }
      }
    }
    return directions;
  }

  /** Where a component's axis begins in {@link #directions}; axis k is the centre's direction. */
  int start(int component, int axis) {
    return d * (axis < k ? component * k + axis : components * k + component);
  }

  private RowSource data(float[] directions, long dataSeed) {
    SplittableRandom random = new SplittableRandom(dataSeed);
    return (into, rows) -> {
      for (int row = 0; row < rows; row++) {
        int component = random.nextInt(components);
        for (int axis = 0; axis <= k; axis++) {
          float amount = (float) (axis < k ? random.nextGaussian() : distance);
          int from = start(component, axis);
          for (int i = 0; i < d; i++) {
            into[row * d + i] = (axis == 0 ? 0 : into[row * d + i]) + amount * directions[from + i];
          }
        }
      }
    };
  }

  private static double dot(double[] a, double[] b) {
    double sum = 0;
    for (int i = 0; i < a.length; i++) {
      sum += a[i] * b[i];
    }
    return sum;
  }
}
