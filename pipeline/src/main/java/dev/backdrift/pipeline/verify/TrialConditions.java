package dev.backdrift.pipeline.verify;

import static java.util.stream.Collectors.toMap;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.sampler.model.Signature;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Iterator;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** The conditions of {@link PrecisionTrial} by name, in the model's units. Used once. */
final class TrialConditions {
  private static final int SYNTHETIC_CANDIDATE_COUNT = 32;

  private final Signature signature;

  /** Its algorithm is specified, so every JVM generates the same rows. */
  private final Random random = new Random(1);

  TrialConditions(Signature signature) {
    this.signature = signature;
  }

  /** Returns synthetic conditions for {@code rowCount} rows. */
  Map<String, float[]> createSyntheticRows(int rowCount) {
    return mapConditions(condition -> condition.createSyntheticRows(rowCount, random));
  }

  /**
   * Returns single rows in order of preference: {@code probeRowCount} rows of {@code probeFile} if
   * it exists, repeated if it has fewer, and then synthetic ones.
   */
  Iterator<Map<String, float[]>> createCandidates(Path probeFile, int probeRowCount) {
    Stream<Map<String, float[]>> synthetic =
        IntStream.range(0, SYNTHETIC_CANDIDATE_COUNT)
            .mapToObj(index -> mapConditions(condition -> createSyntheticRow(condition, index)));
    return Stream.concat(readProbeRows(probeFile, probeRowCount), synthetic).iterator();
  }

  private Stream<Map<String, float[]>> readProbeRows(Path probeFile, int rowCount) {
    if (!Files.exists(probeFile)) {
      return Stream.empty();
    }
    ReferenceTensors tensors = new ReferenceTensors(probeFile);
    Map<String, float[]> arrays =
        mapConditions(
            condition -> tensors.readRows(Layout.of(condition.name(), condition.shape())));
    return IntStream.range(0, rowCount)
        .mapToObj(row ->
            mapConditions(condition -> {
              float[] array = Objects.requireNonNull(arrays.get(condition.name()));
              int offset = row % (array.length / condition.width()) * condition.width();
              return Arrays.copyOfRange(array, offset, offset + condition.width());
            }));
  }

  /**
   * An integer array may be a mask of either polarity, under which a row is not finite once every
   * token is masked. Odd candidates therefore hold both 0 and 1.
   */
  private float[] createSyntheticRow(Signature.Condition condition, int index) {
    float[] row = condition.createSyntheticRows(1, random);
    if (index % 2 == 1
        && condition.whole()
        && row.length > 1
        && condition.inRange(0)
        && condition.inRange(1)) {
      for (int i = 0; i < row.length; i++) {
        row[i] = (float) ((i + index / 2) % 2);
      }
    }
    return row;
  }

  private Map<String, float[]> mapConditions(Function<Signature.Condition, float[]> function) {
    return signature.conditions().stream().collect(toMap(Signature.Condition::name, function));
  }
}
