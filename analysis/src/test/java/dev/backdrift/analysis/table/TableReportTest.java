package dev.backdrift.analysis.table;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.backdrift.analysis.table.TableReport.Gap;
import dev.backdrift.sampler.data.Classes;
import java.util.List;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Each fault is planted in samples that are otherwise drawn as the data is. */
class TableReportTest {
  private static final int ROWS = 4000;
  private static final Classes KINDS = Classes.of(List.of("a", "b", "rare", ""));
  private static final List<String> NAMES = List.of("kind", "size", "x", "y", "z");

  private final float[][] data = drawn(1);
  private final float[][] samples = drawn(2);

  /** The size is far larger for kind b than for the others. */
  private static float[][] drawn(long seed) {
    Random random = new Random(seed);
    float[][] columns = new float[NAMES.size()][ROWS];
    for (int row = 0; row < ROWS; row++) {
      double u = random.nextDouble();
      columns[0][row] = u < 0.5 ? 1 : u < 0.51 ? 2 : u < 0.6 ? 3 : 0;
      for (int column = 1; column < columns.length; column++) {
        columns[column][row] = (float) random.nextGaussian() + (column == 1 && u < 0.5 ? 20 : 0);
      }
    }
    return columns;
  }

  private TableReport report() {
    return new TableReport(
        IntStream.range(0, NAMES.size())
            .mapToObj(
                i -> new TableColumn(NAMES.get(i), i == 0 ? KINDS : null, data[i], samples[i]))
            .toList(),
        0);
  }

  @Test
  void faithfulSamplesLookLikeHeldOutRowsThoughTheDataHasGaps() {
    for (int row = 0; row < ROWS; row++) {
      data[0][row] = data[0][row] == 3 ? Float.NaN : data[0][row];
      data[2][row] = row % 20 == 0 ? Float.NaN : data[2][row];
    }
    TableReport report = report();
    assertThat(report.columns()).allMatch(gap -> gap.samples() < 0.06 && gap.heldOut() > 0);
    assertThat(report.pairs()).hasSize(10).allMatch(gap -> gap.samples() < gap.heldOut() + 0.04);
    assertThat(report.lost()).isEmpty();
    assertThat(report.brokenOrderings()).allMatch(gap -> gap.samples() < 0.001);
    assertThat(report.samples().copies()).isZero();
    assertThat(report.heldOut().copies()).isZero();
    assertThat(report.samples().medianDistance())
        .isCloseTo(report.heldOut().medianDistance(), within(0.003));
    assertThat(report.figure("t").panels()).hasSize(5);
  }

  @Test
  void findsColumnsThatHaveComeApartAndAShiftedOne() {
    samples[1] = drawn(3)[1];
    for (int row = 0; row < ROWS; row++) {
      samples[4][row] += 0.5f;
    }
    TableReport report = report();
    Gap worst = report.pairs().getFirst();
    assertThat(worst.columns()).containsExactly("kind", "size");
    assertThat(worst.samples()).isCloseTo(0.5, within(0.04));
    // Two unit normals half a deviation apart differ by 0.197.
    assertThat(report.columns().getLast().samples()).isCloseTo(0.197, within(0.04));
  }

  @Test
  void countsClassPairsThatTheDataNeverHas() {
    Classes postcodes = Classes.of(IntStream.range(0, 100).mapToObj(i -> "p" + i).toList());
    for (int row = 0; row < ROWS; row++) {
      data[0][row] = samples[0][row] = (float) (row % 100);
      data[1][row] = row == 5 ? Float.NaN : (float) (row % 2);
      samples[1][row] = (float) ((row + (row < 0.14 * ROWS - 0.5 ? 1 : 0)) % 2);
    }
    data[1][ROWS - 1] = 2;
    TableReport report =
        new TableReport(
            List.of(
                new TableColumn("postcode", postcodes, data[0], samples[0]),
                new TableColumn(
                    "region", Classes.of(List.of("north", "south", "west")), data[1], samples[1])),
            0);
    assertThat(report.unseenClassPairs())
        .containsExactly(new Gap(List.of("postcode", "region"), 0.14, 1.0 / (ROWS - 1)));
  }

  @Test
  void countsBrokenOrderings() {
    for (int row = 0; row < ROWS; row++) {
      data[2][row] = data[4][row] + (row == 0 ? -1 : row % 3);
      samples[2][row] = samples[4][row] + (row % 10 == 0 ? -1 : row % 3);
    }
    assertThat(report().brokenOrderings())
        .containsExactly(new Gap(List.of("z", "x"), 0.1, 1.0 / ROWS));
  }

  @Test
  void findsALostClass() {
    for (int row = 0; row < ROWS; row++) {
      samples[0][row] = samples[0][row] == 2 ? 0 : samples[0][row];
    }
    assertThat(report().lost()).extracting(TableReport.LostClass::name).containsExactly("rare");
  }

  @Test
  void countsCopiesAndNearCopies() {
    for (int row = 0; row < ROWS * 3 / 10; row++) {
      for (int column = 0; column < NAMES.size(); column++) {
        boolean blurred = column > 0 && row >= ROWS / 10;
        samples[column][row] = data[column][ROWS - 1 - row] + (blurred ? 0.005f : 0);
      }
    }
    TableReport report = report();
    assertThat(report.samples().copies()).isEqualTo(0.1);
    assertThat(report.samples().nearCopies()).isCloseTo(0.3, within(0.04));
    assertThat(report.heldOut().nearCopies()).isLessThan(0.05);
  }
}
