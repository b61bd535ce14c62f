package dev.backdrift.analysis.tune;

import dev.backdrift.analysis.Estimate;
import dev.backdrift.analysis.compare.SampleSet;
import dev.backdrift.analysis.compare.StandardAxes;
import java.util.Arrays;
import java.util.random.RandomGenerator;

/**
 * A classifier two-sample test (Lopez-Paz and Oquab 2017). A network with one hidden layer learns
 * to tell samples from the reference on half of the rows, and is scored on the others. It shares no
 * feature with the fit's objective beyond the standardization of its inputs.
 */
final class TwoSampleClassifier {
  private static final int HIDDEN_WIDTH = 32;
  private static final int EPOCHS = 8;
  private static final float LEARNING_RATE = 0.01f;
  private static final float MAX_INPUT = 6;

  /** One row in this many of the reference fits the axes, and is then not used. */
  private static final int AXES_ROW_DIVISOR = 8;

  /** By input, and then by hidden unit. */
  private final float[][] inputWeights;

  private final float[] biases = new float[HIDDEN_WIDTH];
  private final float[] outputWeights = new float[HIDDEN_WIDTH];
  private final float[] activations = new float[HIDDEN_WIDTH];
  private final float[] gradients = new float[HIDDEN_WIDTH];
  private float outputBias;

  private TwoSampleClassifier(int inputWidth, RandomGenerator random) {
    inputWeights = new float[inputWidth][HIDDEN_WIDTH];
    for (float[] weights : inputWeights) {
      for (int unit = 0; unit < HIDDEN_WIDTH; unit++) {
        weights[unit] = (float) (random.nextGaussian() / Math.sqrt(inputWidth));
      }
    }
    for (int unit = 0; unit < HIDDEN_WIDTH; unit++) {
      biases[unit] = (float) (0.5 * random.nextGaussian());
    }
  }

  /** Returns the accuracy over all conditions, each with its own classifier; 0.5 is chance. */
  static Estimate measureAccuracy(SampleSet samples, SampleSet reference, RandomGenerator random) {
    long correctCount = 0;
    long testCount = 0;
    for (int group = 0; group < reference.groups().size(); group++) {
      float[] rows = reference.groups().get(group);
      int split = rows.length / reference.width() / AXES_ROW_DIVISOR * reference.width();
      StandardAxes axes = new StandardAxes(Arrays.copyOf(rows, split), reference.width());
      float[][] negatives = clamp(axes.project(Arrays.copyOfRange(rows, split, rows.length)));
      float[][] positives = clamp(axes.project(samples.groups().get(group)));
      int pairCount = Math.min(negatives.length, positives.length);
      int trainingCount = pairCount / 2;
      var classifier = new TwoSampleClassifier(axes.getAxisCount(), random);
      int updateCount = EPOCHS * trainingCount;
      for (int update = 0; update < updateCount; update++) {
        float rate = LEARNING_RATE * (1 - (float) update / updateCount);
        classifier.train(positives[random.nextInt(trainingCount)], 1, rate);
        classifier.train(negatives[random.nextInt(trainingCount)], 0, rate);
      }
      for (int row = trainingCount; row < pairCount; row++) {
        correctCount += classifier.computeLogit(positives[row]) > 0 ? 1 : 0;
        correctCount += classifier.computeLogit(negatives[row]) > 0 ? 0 : 1;
        testCount += 2;
      }
    }
    return new Estimate((double) correctCount / testCount, 0.5 / Math.sqrt((double) testCount));
  }

  private static float[][] clamp(float[][] rows) {
    for (float[] row : rows) {
      for (int i = 0; i < row.length; i++) {
        row[i] = Math.clamp(row[i], -MAX_INPUT, MAX_INPUT);
      }
    }
    return rows;
  }

  private float computeLogit(float[] row) {
    System.arraycopy(biases, 0, activations, 0, HIDDEN_WIDTH);
    for (int input = 0; input < row.length; input++) {
      addScaled(activations, row[input], inputWeights[input]);
    }
    float logit = outputBias;
    for (int unit = 0; unit < HIDDEN_WIDTH; unit++) {
      activations[unit] = Math.max(0, activations[unit]);
      logit += outputWeights[unit] * activations[unit];
    }
    return logit;
  }

  /** Takes one step of stochastic gradient descent on the logistic loss. */
  private void train(float[] row, int label, float rate) {
    float change = rate * (float) (label - 1 / (1 + StrictMath.exp(-computeLogit(row))));
    for (int unit = 0; unit < HIDDEN_WIDTH; unit++) {
      gradients[unit] = activations[unit] > 0 ? change * outputWeights[unit] : 0;
    }
    addScaled(outputWeights, change, activations);
    outputBias += change;
    addScaled(biases, 1, gradients);
    for (int input = 0; input < row.length; input++) {
      addScaled(inputWeights[input], row[input], gradients);
    }
  }

  private static void addScaled(float[] target, float factor, float[] source) {
    for (int i = 0; i < HIDDEN_WIDTH; i++) {
      target[i] += factor * source[i];
    }
  }
}
