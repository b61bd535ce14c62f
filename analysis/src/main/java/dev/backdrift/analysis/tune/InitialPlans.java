package dev.backdrift.analysis.tune;

import dev.backdrift.analysis.tune.PlanParameters.Space;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.DoubleUnaryOperator;
import java.util.stream.IntStream;

/** The solvers from which a fit starts: first and second order, on a range of grids. */
final class InitialPlans {
  /** Stands for the infinite sigma of pure noise when levels are spaced. */
  private static final double MAX_SIGMA = 200;

  private static final double[] FIRST_SIGMAS = {Double.POSITIVE_INFINITY, 15};
  private static final double[] LAST_SIGMAS = {0.01, 0.05, 0.25};

  /** Levels are even in {@code forward(sigma)}. */
  private record Warp(DoubleUnaryOperator forward, DoubleUnaryOperator inverse) {}

  private static final List<Warp> WARPS =
      List.of(
          new Warp(StrictMath::log, StrictMath::exp),
          new Warp(sigma -> StrictMath.pow(sigma, 1.0 / 7), root -> StrictMath.pow(root, 7)),
          new Warp(sigma -> sigma / (1 + sigma), noise -> noise / (1 - noise)),
          new Warp(sigma -> sigma / (3 + sigma), noise -> 3 * noise / (1 - noise)));

  private InitialPlans() {}

  /** Returns one family of plans for each order. */
  static List<List<PlanParameters>> listFamilies(Space space, int stepCount) {
    List<double[]> grids = listGrids(space.axis(), stepCount);
    List<Double> etas = space.isStochastic() ? List.of(1.0, 0.6) : List.of(0.0);
    List<List<PlanParameters>> families = new ArrayList<>();
    for (double slope : stepCount < 3 ? new double[] {0} : new double[] {0, 0.5}) {
      families.add(
          grids.stream()
              .flatMap(grid ->
                  etas.stream().map(eta -> PlanParameters.createSolver(space, grid, eta, slope)))
              .toList());
    }
    return families;
  }

  private static List<double[]> listGrids(LevelAxis axis, int stepCount) {
    List<double[]> grids = new ArrayList<>();
    for (Warp warp : WARPS) {
      for (double firstSigma : FIRST_SIGMAS) {
        for (double lastSigma : LAST_SIGMAS) {
          double topSigma = Math.min(firstSigma, axis.getLevel(0).sigma());
          double first = warp.forward.applyAsDouble(Math.min(topSigma, MAX_SIGMA));
          double last = warp.forward.applyAsDouble(lastSigma);
          double[] grid =
              IntStream.range(0, stepCount)
                  .mapToDouble(i ->
                      i == 0
                          ? topSigma
                          : warp.inverse.applyAsDouble(
                              first + (last - first) * i / (stepCount - 1)))
                  .map(axis::locateSigma)
                  .toArray();
          if (grids.stream().noneMatch(other -> Arrays.equals(other, grid))) {
            grids.add(grid);
          }
        }
      }
    }
    return grids;
  }
}
