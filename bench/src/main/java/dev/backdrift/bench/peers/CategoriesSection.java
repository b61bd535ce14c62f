package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;

import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.analysis.timing.Workloads;
import dev.backdrift.nativescore.NativeEngine;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.Precision;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.EnumMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;

/** A TabDDPM with categories, against a vectorised loop around ONNX Runtime. */
final class CategoriesSection {
  private static final int STEPS = 100;
  private static final int ROWS = 2048;
  private static final int TYPICAL_BATCH = 256;
  private static final int LABEL = 0;

  /** Over three standard errors of the difference between two shares of {@link #ROWS} rows. */
  private static final double SHARE_TOLERANCE = 0.06;

  private enum Variant {
    FLOAT32,
    INT16,
    NETWORK,
    PEER,
    ONE_STEP,
    ONE_STEP_TO_CSV
  }

  private CategoriesSection() {}

  static void run(BenchmarkContext context, SectionResults results) {
    for (Path directory : context.findModels(List.of("tabddpm-adult"), results)) {
      try (PrecisionPair ours = PrecisionPair.load(directory);
          ScoreModel network =
              new NativeEngine()
                  .loadScoreModel(
                      directory.resolve("model.onnx"), InputRoles.DEFAULT, EngineOptions.DEFAULT);
          Arena arena = Arena.ofConfined()) {
        IntFunction<Map<String, ?>> job =
            rows -> Map.of("folder", directory.toString(), "rows", rows, "label", LABEL);
        requireSameShares(
            ours.float32(), context.python().call(List.class, "class_shares", job.apply(ROWS)));
        IntFunction<Trial> peer =
            rows -> context.python().createTrial("categories_seconds", job.apply(rows));
        int batch = context.budget().findBestBatchSize(peer, TYPICAL_BATCH);
        int written = context.budget().quick() ? 20_000 : 200_000;
        Map<Variant, Trial> trials = new EnumMap<>(Variant.class);
        trials.put(Variant.FLOAT32, Workloads.stream(createRequest(ours.float32(), STEPS), ROWS));
        trials.put(Variant.INT16, Workloads.stream(createRequest(ours.int16(), STEPS), ROWS));
        trials.put(Variant.NETWORK, createNetworkTrial(network, arena));
        trials.put(Variant.PEER, peer.apply(batch).per(batch));
        trials.put(Variant.ONE_STEP, Workloads.stream(createRequest(ours.float32(), 1), written));
        trials.put(
            Variant.ONE_STEP_TO_CSV,
            WritingSection.createJobTrial(context, ours.float32(), LABEL, "csv", written));
        report(
            context.budget().interleave(trials), ours.getRelativeError(Precision.INT16), results);
      }
    }
  }

  private static Request createRequest(Pipeline model, int steps) {
    return model.sampler().steps(steps).build().request().seed(1).input("label", LABEL);
  }

  /** The two draw from other generators, so only their laws can agree. */
  private static void requireSameShares(Pipeline model, List<?> peerShares) {
    Layout layout = model.layout();
    float[] rows = createRequest(model, STEPS).sample(ROWS);
    Iterator<?> shares = peerShares.iterator();
    for (int column = 0; column < layout.width(); column++) {
      Classes classes = layout.classes().get(column);
      int[] counts = new int[classes == null ? 0 : classes.size()];
      for (int row = 0; classes != null && row < ROWS; row++) {
        counts[(int) rows[row * layout.width() + column]]++;
      }
      for (int count : counts) {
        double gap = Math.abs((double) count / ROWS - ((Number) shares.next()).doubleValue());
        if (!(gap <= SHARE_TOLERANCE)) {
          throw new IllegalStateException(
              "the peer's " + layout.column(column) + " is " + gap + " off");
        }
      }
    }
  }

  /** Returns the trial of a run's model calls, for one row. */
  private static Trial createNetworkTrial(ScoreModel network, Arena arena) {
    int rows = network.preferredRows();
    Signature signature = network.signature();
    IntFunction<MemorySegment> matrix =
        width -> arena.allocate((long) Float.BYTES * rows * width, 64);
    var buffers =
        new ScoreModel.Buffers(
            rows,
            matrix.apply(signature.width()),
            List.of(matrix.apply(1)),
            matrix.apply(signature.width()));
    ScoreModel.Session session =
        network.prepare(List.of(new ScoreModel.Time(0, 1))).open(buffers, arena);
    session.bind(rows);
    return Trial.of(() -> session.evaluate(0, rows)).per((double) rows / STEPS);
  }

  private static void report(
      Measurements<Variant> seconds, double int16Error, SectionResults results) {
    double ours = seconds.get(Variant.FLOAT32);
    double network = seconds.get(Variant.NETWORK);
    double peer = seconds.get(Variant.PEER);
    double csv = seconds.get(Variant.ONE_STEP_TO_CSV) - seconds.get(Variant.ONE_STEP);
    results
        .addTable("`tabddpm-adult`", "A row and step")
        .addRow(BackdriftImplementation.NAME, formatDuration(ours / STEPS))
        .addRow("Its network alone", formatDuration(network / STEPS))
        .addRow(
            "Backdrift in int16, with an error of %.1e".formatted(int16Error),
            formatDuration(seconds.get(Variant.INT16) / STEPS))
        .addRow("ONNX Runtime and NumPy", formatDuration(peer / STEPS));
    results.checkRatio(
        "A table with categories against ONNX Runtime and NumPy", 4, peer / ours, "");
    results.checkFractionBelow("Its time outside the network", 1.0 / 3, 1 - network / ours);
    results.checkFractionBelow("Writing it as `.csv`, share of the run", 0.1, csv / ours);
  }
}
