package dev.backdrift.kernel;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.kernel.Categories.Column;
import dev.backdrift.kernel.Categories.Logits;
import dev.backdrift.kernel.Categories.OneHotInput;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.SplittableRandom;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class CategoriesTest {
  private static final List<Column> COLUMNS =
      List.of(new Column(1, 3), new Column(4, 1), new Column(7, 21));
  private static final int WIDTH = 29;

  private final Arena arena = Arena.ofAuto();
  private final Kernel kernel = new Kernel(arena);

  @BeforeAll
  static void warmUp() {
    Kernel.warmUp();
  }

  /** The formula in double, with the uniform of docs/noise.md, must give the same class. */
  @ParameterizedTest
  @CsvSource({"0, 0.3, 1", "0.4, 0.45, 1", "0.2, 0.9, 2.5", "0.9, 1, 1", "0, 1, 1"})
  void everyCellFollowsTheFormulaAtItsOwnUniform(double from, double to, float guidance) {
    int rows = 3000;
    MemorySegment logits = createRandomLogits(rows, 1);
    MemorySegment base = createRandomLogits(rows, 2);
    Categories tile = createRandomizedTile(rows, 70);
    int[] before = readClasses(tile, rows);
    tile.drawUniforms(0, rows, 5, 1, 70);
    assertThat(
            tile.denoiseClasses(
                rows, from, to, new Logits(logits, guidance == 1 ? null : base, guidance)))
        .isTrue();
    for (int cell = 0; cell < before.length; cell++) {
      Column column = COLUMNS.get(cell % 3);
      double[] p = new double[column.classes()];
      for (int k = 0; k < p.length; k++) {
        long index = (long) (cell / 3) * WIDTH + column.offset() + k;
        double plain = base.getAtIndex(JAVA_FLOAT, index);
        p[k] = Math.exp(plain + guidance * (logits.getAtIndex(JAVA_FLOAT, index) - plain));
      }
      assertThat(tile.getClassIndex(cell / 3, cell % 3))
          .as("cell %d", cell)
          .isEqualTo(invertCdf(p, before[cell], from, to, computeUniform(5, 1, 70 * 3 + cell)));
    }
  }

  @ParameterizedTest
  @CsvSource({"0, 0.3", "0.4, 0.45", "0.9, 1"})
  void rowWeightIsTheProbabilityThatKnownCellsAreUnchanged(double from, double to) {
    int rows = 50;
    int points = 20_000;
    MemorySegment logits = createRandomLogits(rows, 1);
    Categories tile = createRandomizedTile(rows, 70);
    int[] known = readClasses(tile, rows);
    for (int cell = 0; cell < known.length; cell += 4) {
      known[cell] = Categories.UNKNOWN;
    }
    double[] probabilities = new double[rows];
    Arrays.fill(probabilities, 1);
    tile.multiplyLikelihoods(known, probabilities, rows, from, to, new Logits(logits, null, 1));

    double[] expected = new double[rows];
    Arrays.fill(expected, 1);
    for (int cell = 0; cell < known.length; cell++) {
      Column column = COLUMNS.get(cell % 3);
      long start = (long) (cell / 3) * WIDTH + column.offset();
      double[] p = new double[column.classes()];
      Arrays.setAll(p, k -> Math.exp(logits.getAtIndex(JAVA_FLOAT, start + k)));
      if (known[cell] != Categories.UNKNOWN) {
        int unchangedCount = 0;
        for (int i = 0; i < points; i++) {
          unchangedCount +=
              invertCdf(p, known[cell], from, to, (i + 0.5) / points) == known[cell] ? 1 : 0;
        }
        expected[cell / 3] *= (double) unchangedCount / points;
      }
    }
    assertThat(probabilities).containsExactly(expected, within(4.0 / points));
  }

  /** Inverts the cumulative class weights, with the current class's extra weight last. */
  private static int invertCdf(double[] p, int currentClass, double from, double to, double u) {
    double sum = Arrays.stream(p).sum();
    double alpha = from / to;
    double[] q = Arrays.stream(p).map(value -> to * value / sum + (1 - to) / p.length).toArray();
    double remainder = u * (alpha * q[currentClass] + (1 - alpha) / p.length);
    for (int k = 0; k < p.length; k++) {
      remainder -= q[k] * (1 - alpha) / p.length;
      if (remainder < 0) {
        return k;
      }
    }
    return currentClass;
  }

  private static double computeUniform(long seed, long draw, long position) {
    long[] state = new long[2];
    ScalarNoise.runThreefry(position / 64 * 16 + position % 32 / 2, ~draw, seed, 0, state);
    return ((state[(int) (position % 64 / 32)] >>> (position % 2 * 32 + 8)) & 0xFFFFFF) * 0x1p-24;
  }

  @Test
  void imposeKeepsTheKnownClassWithTheGivenProbability() {
    int rows = 60_000;
    Categories tile = createTile(allocateMatrix(rows), rows);
    int[] known = new int[3 * rows];
    for (int row = 0; row < rows; row++) {
      known[3 * row] = 2;
      known[3 * row + 2] = Categories.UNKNOWN;
    }
    tile.drawUniforms(0, rows, 1, 0, 0);
    tile.imposeKnownClasses(known, rows, 0.7);
    double[] frequencies = new double[3];
    for (int row = 0; row < rows; row++) {
      frequencies[tile.getClassIndex(row, 0)] += 1.0 / rows;
      assertThat(tile.getClassIndex(row, 2)).isZero();
    }
    // Four standard errors.
    assertThat(frequencies).containsExactly(new double[] {0.1, 0.1, 0.8}, within(0.0065));
  }

  @Test
  void tilesOfAnySizeGiveTheSameClassesAndCode() {
    int rows = 200;
    MemorySegment logits = createRandomLogits(rows, 3);
    Categories whole = createRandomizedTile(rows, 1L << 39);
    whole.drawUniforms(0, rows, 5, 1, 1L << 39);
    whole.denoiseClasses(rows, 0.3, 0.6, new Logits(logits, null, 1));
    for (int first = 0, size = 1; first + size <= rows; first += size++) {
      MemorySegment code = allocateMatrix(size).fill((byte) 0);
      Categories part = createTile(code, size);
      part.drawUniforms(0, size, 5, 0, (1L << 39) + first);
      part.randomizeClasses(size, 0);
      for (int row = 0; row < size; row++) {
        part.drawUniforms(row, 1, 5, 1, (1L << 39) + first + row);
      }
      part.denoiseClasses(size, 0.3, 0.6, new Logits(logits.asSlice(4L * WIDTH * first), null, 1));
      float[] expected = new float[size * WIDTH];
      for (int cell = 0; cell < 3 * size; cell++) {
        int index = cell / 3 * WIDTH + COLUMNS.get(cell % 3).offset();
        Arrays.fill(expected, index, index + COLUMNS.get(cell % 3).classes(), -9);
        expected[index + whole.getClassIndex(first + cell / 3, cell % 3)] = 2;
      }
      assertThat(code.toArray(JAVA_FLOAT)).isEqualTo(expected);
    }
  }

  @ParameterizedTest
  @ValueSource(floats = {Float.NaN, Float.POSITIVE_INFINITY, Float.NEGATIVE_INFINITY})
  void aLogitThatIsNotFiniteFailsItsRowAlone(float nonFiniteValue) {
    MemorySegment logits = createRandomLogits(40, 4);
    logits.setAtIndex(JAVA_FLOAT, 17 * WIDTH + 12, nonFiniteValue);
    Categories tile = createRandomizedTile(40, 0);
    assertThat(tile.denoiseClasses(40, 0.5, 1, new Logits(logits, null, 1))).isFalse();
    for (int row = 0; row < 40; row++) {
      assertThat(tile.hasFailed(row)).isEqualTo(row == 17);
    }
  }

  @Test
  void rejectsOutOfRangeArguments() {
    Categories tile = createRandomizedTile(4, 0);
    assertThatIndexOutOfBoundsException().isThrownBy(() -> createTile(allocateMatrix(3), 4));
    assertThatIndexOutOfBoundsException().isThrownBy(() -> tile.drawUniforms(2, 3, 0, 0, 0));
    assertThatIndexOutOfBoundsException()
        .isThrownBy(() -> tile.imposeKnownClasses(new int[] {3, 0, 0}, 1, 1));
    assertThatIndexOutOfBoundsException()
        .isThrownBy(() -> tile.denoiseClasses(4, 0, 1, new Logits(allocateMatrix(3), null, 1)));
    assertThatIllegalArgumentException()
        .isThrownBy(() -> tile.denoiseClasses(4, 0.6, 0.5, new Logits(allocateMatrix(4), null, 1)));
  }

  private Categories createRandomizedTile(int rows, long rowIndex) {
    Categories tile = createTile(allocateMatrix(rows), rows);
    tile.drawUniforms(0, rows, 5, 0, rowIndex);
    tile.randomizeClasses(rows, 0);
    return tile;
  }

  private Categories createTile(MemorySegment code, int rows) {
    return new Categories(kernel, arena, COLUMNS, new OneHotInput(code, WIDTH, 2, -9), rows);
  }

  private static int[] readClasses(Categories tile, int rows) {
    int[] classes = new int[3 * rows];
    Arrays.setAll(classes, cell -> tile.getClassIndex(cell / 3, cell % 3));
    return classes;
  }

  private MemorySegment allocateMatrix(int rows) {
    return arena.allocate(JAVA_FLOAT, (long) rows * WIDTH);
  }

  private MemorySegment createRandomLogits(int rows, long seed) {
    SplittableRandom random = new SplittableRandom(seed);
    MemorySegment values = allocateMatrix(rows);
    for (long i = 0; i < (long) rows * WIDTH; i++) {
      values.setAtIndex(JAVA_FLOAT, i, (float) (100 + 2 * random.nextGaussian()));
    }
    return values;
  }
}
