package dev.backdrift.sampler.run.imputation;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.backdrift.kernel.Categories.Logits;
import dev.backdrift.kernel.Operands;
import dev.backdrift.sampler.plan.Conditioning;
import dev.backdrift.sampler.plan.Operation;
import dev.backdrift.sampler.plan.Program;
import dev.backdrift.sampler.run.MultinomialState;
import dev.backdrift.sampler.run.SamplingLoop;
import dev.backdrift.sampler.run.TileState;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;

/**
 * A particle filter for each row of a tile, whose particles take turns as the loop's state. The
 * known cells follow one path from noise to their values, and the process is Markov, so weighting
 * by that path gives the law under the known values as the particles grow many.
 *
 * <p>The path of a rare class says little until the last steps, when the numbers have chosen their
 * mode. So the weights are twisted (Whiteley and Lee, 2014) by the probability that the cells end
 * in their known values: the network's own for classes, and Student's t about its estimate for
 * numbers. Each step divides out the twist of the step before, so the law is unchanged.
 */
final class ParticleFilter {
  /** Keeps a known class that no particle allows from hiding the other evidence. */
  private static final double MIN_PROBABILITY = 1e-300;

  /** Heavy tails keep a known number far from its estimate from deciding the weights alone. */
  private static final double DEGREES_OF_FREEDOM = 3;

  /** The largest estimated variance of the logarithm of a row's likelihood that is accepted. */
  private static final double MAX_LOG_LIKELIHOOD_VARIANCE = 0.5;

  private final SamplingLoop loop;
  private final Program program;
  private final TileState tile;
  private final int width;
  private final MultinomialState classes;
  private final MemorySegment state;
  private final MemorySegment known;

  /** Updates the target of the known cells' path. */
  private final Operands onTarget;

  /** Takes the clean estimate of the particle that is weighted. */
  private final MemorySegment estimate;

  /** The known cells at the present level, and NaN elsewhere. */
  private final float[] path;

  private final float[] staged;

  /** The states, by particle and then row. */
  private float[] current;

  private float[] next;

  /** By row and then particle: which stored particle is its parent, and its weight's logarithm. */
  private final int[] parents;

  private final double[] logWeights;

  /** The logarithms of the stored particles' twists, in the same order. */
  private double[] currentTwists;

  private double[] nextTwists;
  private final double[] weights;

  /** Whether a stored particle gave the known classes a probability of 0. */
  private final boolean[] impossible;

  /** For each row, the probability of its known classes after this step, and at the end. */
  private final double[] stepProbabilities;

  private final double[] finalProbabilities;

  /**
   * For each row, the squared coefficients of variation of its weights, summed over resamplings.
   */
  private final double[] weightVariances;

  private int count;
  private int rows;
  private int currentParticle;

  ParticleFilter(SamplingLoop loop, Program program, MemorySegment known) {
    this.loop = loop;
    this.program = program;
    this.known = known;
    tile = loop.tile;
    width = tile.width;
    classes = tile.requireClasses();
    state = tile.values;
    onTarget = tile.createOperands(tile.allocateMatrix(), known);
    estimate = tile.allocateMatrix();
    int capacity = tile.capacity;
    int initialCount = program.particleCount();
    path = new float[capacity * width];
    staged = new float[path.length];
    weights = new double[initialCount * Conditioning.MAX_PARTICLE_GROWTH];
    parents = new int[Math.max(weights.length, Math.multiplyExact(capacity, initialCount))];
    current = new float[Math.multiplyExact(parents.length, width)];
    next = new float[current.length];
    logWeights = new double[parents.length];
    currentTwists = new double[parents.length];
    nextTwists = new double[parents.length];
    impossible = new boolean[parents.length];
    stepProbabilities = new double[capacity];
    finalProbabilities = new double[capacity];
    weightVariances = new double[capacity];
  }

  /** Returns how many rows fit into the buffers with this many particles each. */
  int getMaxRows(int particleCount) {
    return parents.length / particleCount;
  }

  /** Sets the particles for each row of the next run. */
  void setCount(int particleCount) {
    count = particleCount;
  }

  /** Returns whether a row's weights in the last run were too uneven for its particle count. */
  boolean isDegenerate(int row) {
    // Probabilities that have all underflowed give even weights, which choose nothing.
    return weightVariances[row] > MAX_LOG_LIKELIHOOD_VARIANCE * count
        || impossible[row * count + parents[row * count]];
  }

  /** Returns false if the timeout ended the run. */
  boolean execute(Operation.ParticleOperation operation) {
    boolean complete = true;
    switch (operation) {
      case Operation.InitializeParticles _ -> initialize();
      case Operation.DrawPathTarget draw -> tile.blendKnown(1, draw.noise(), onTarget);
      case Operation.ForEachParticle each -> {
        // Counts down, so that particle 0, whose estimate is published, ends the step.
        for (int particle = count - 1; particle >= 0; particle--) {
          currentParticle = particle;
          complete = loop.execute(each.body(), particle == 0);
        }
      }
      case Operation.LoadParticle _ -> load(currentParticle);
      case Operation.WeightParticle weighting -> updateWeights(currentParticle, weighting);
      case Operation.StoreParticle _ -> store(currentParticle);
      case Operation.ResampleParticles resampling -> resample(resampling);
    }
    return complete;
  }

  private void initialize() {
    rows = tile.rowCount();
    currentParticle = 0;
    store(0);
    for (int i = 0; i < rows * width; i++) {
      path[i] = Float.isNaN(known.getAtIndex(JAVA_FLOAT, i)) ? Float.NaN : next[i];
    }
    swapBuffers();
    Arrays.fill(parents, 0, rows * count, 0);
    Arrays.fill(logWeights, 0, rows * count, 0);
    Arrays.fill(currentTwists, 0, rows * count, 0);
    Arrays.fill(weightVariances, 0, rows, 0);
  }

  private void load(int particle) {
    for (int row = 0; row < rows; row++) {
      int parentOffset = parents[row * count + particle] * rows * width;
      for (int i = row * width; i < (row + 1) * width; i++) {
        staged[i] = Float.isNaN(path[i]) ? current[parentOffset + i] : path[i];
      }
    }
    MemorySegment.copy(staged, 0, state, JAVA_FLOAT, 0, rows * width);
    classes.imposeClasses(state, rows, 1);
  }

  private void store(int particle) {
    classes.writeClasses(state, rows);
    MemorySegment.copy(state, JAVA_FLOAT, 0, next, particle * rows * width, rows * width);
  }

  private void updateWeights(int particle, Operation.WeightParticle weighting) {
    loop.computeEstimate(weighting.estimate(), (float) program.clip().range(), estimate);
    Operation.AdvanceClasses step = weighting.classes();
    Logits logits = loop.getLogits(step);
    classes.computeLikelihoods(known, stepProbabilities, rows, step.from(), step.to(), logits);
    classes.computeLikelihoods(known, finalProbabilities, rows, step.from(), 1, logits);
    MemorySegment target = onTarget.state();
    for (int row = 0; row < rows; row++) {
      double stepSquares = 0;
      double finalPenalty = 0;
      for (int column : classes.numericColumns) {
        int i = row * width + column;
        if (!Float.isNaN(path[i])) {
          double value = estimate.getAtIndex(JAVA_FLOAT, i);
          double stepError =
              weighting.precision() > 0 ? value - target.getAtIndex(JAVA_FLOAT, i) : 0;
          double finalError = value - known.getAtIndex(JAVA_FLOAT, i);
          stepSquares += stepError * stepError;
          double ratio = finalError * finalError / (DEGREES_OF_FREEDOM * weighting.finalVariance());
          finalPenalty += (DEGREES_OF_FREEDOM + 1) / 2 * StrictMath.log1p(ratio);
        }
      }
      int index = row * count + particle;
      impossible[index] = finalProbabilities[row] == 0;
      double logFinal = logOf(finalProbabilities[row]) - finalPenalty;
      double twist = logFinal - logOf(stepProbabilities[row]) + weighting.precision() * stepSquares;
      double log = logFinal - currentTwists[row * count + parents[index]];
      // The step itself reports an output that is not finite.
      logWeights[index] += Double.isFinite(log) ? log : -Float.MAX_VALUE;
      nextTwists[index] = Double.isFinite(twist) ? twist : 0;
    }
  }

  private static double logOf(double probability) {
    return StrictMath.log(Math.max(probability, MIN_PROBABILITY));
  }

  private void resample(Operation.ResampleParticles resampling) {
    tile.advanceDraw(0);
    tile.drawClassUniforms();
    swapBuffers();
    MemorySegment target = onTarget.state();
    for (int row = 0; row < rows; row++) {
      if (!resampling.last()) {
        for (int column : classes.numericColumns) {
          int i = row * width + column;
          path[i] =
              resampling.onPath() * path[i]
                  + resampling.onTarget() * target.getAtIndex(JAVA_FLOAT, i);
        }
      }
      chooseParents(row, classes.categories.getRowUniform(row), resampling.last());
    }
  }

  private void chooseParents(int row, double uniform, boolean last) {
    int first = row * count;
    double maxLogWeight = Double.NEGATIVE_INFINITY;
    for (int k = 0; k < count; k++) {
      maxLogWeight = Math.max(maxLogWeight, logWeights[first + k]);
    }
    double sum = 0;
    double squares = 0;
    for (int k = 0; k < count; k++) {
      weights[k] = StrictMath.exp(logWeights[first + k] - maxLogWeight);
      sum += weights[k];
      squares += weights[k] * weights[k];
      parents[first + k] = k;
    }
    // Resampling loses diversity, so it requires an effective sample size below count / 2.
    if (!last && 2 * sum * sum >= count * squares) {
      return;
    }
    weightVariances[row] += count * squares / (sum * sum) - 1;
    int drawn = last ? 1 : count;
    double cumulativeWeight = weights[0];
    for (int k = 0, parent = 0; k < drawn; k++) {
      while (parent < count - 1 && cumulativeWeight <= (k + uniform) / drawn * sum) {
        cumulativeWeight += weights[++parent];
      }
      parents[first + k] = parent;
      logWeights[first + k] = 0;
    }
  }

  private void swapBuffers() {
    float[] stored = next;
    next = current;
    current = stored;
    double[] storedTwists = nextTwists;
    nextTwists = currentTwists;
    currentTwists = storedTwists;
  }
}
