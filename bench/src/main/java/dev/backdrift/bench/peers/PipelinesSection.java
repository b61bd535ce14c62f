package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatNumber;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatRatio;

import dev.backdrift.analysis.timing.Trial;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;

/** Whole speech, image and robot pipelines on one core, beside runtimes that take open shapes. */
final class PipelinesSection {
  /** As a fraction of the largest expected magnitude. */
  private static final double TOLERANCE = 1e-4;

  private enum Implementation {
    ONNX_RUNTIME,
    OPENVINO,
    BACKDRIFT
  }

  private final BenchmarkContext context;
  private final SectionResults results;

  private PipelinesSection(BenchmarkContext context, SectionResults results) {
    this.context = context;
    this.results = results;
  }

  static void run(BenchmarkContext context, SectionResults results) throws IOException {
    Path script = context.otherModels().resolve("pipelines.py");
    if (!Files.exists(script)) {
      results.addParagraph("`pipelines.py` was not found, so no pipeline was measured.");
      return;
    }
    PipelinesSection section = new PipelinesSection(context, results);
    results.addTable("Input to result", "ONNX Runtime", "OpenVINO", "Backdrift");
    section.compare(new SupertonicWorkload(), 1.5);
    section.compare(new SdTurboWorkload(), 1.4);
    section.compare(new SmolVlaWorkload(), 1.4);
    section.measureNewShapes();
    section.measureLoading();
  }

  /** Returns a pipeline's directory, which is generated on first use. */
  private Path generateModel(String name) {
    int shrink = context.budget().quick() ? 4 : 1;
    Path directory = Path.of("bench/target/pipelines", shrink == 1 ? "full" : "small", name);
    if (!Files.exists(directory.resolve("reference/result.npy"))) {
      List<String> command =
          List.of(
              context.peers().resolve("bin/python").toString(),
              context.otherModels().resolve("pipelines.py").toString(),
              name,
              directory.toString());
      context.createProcessTrial(command, "--shrink " + shrink).bestSeconds(0);
    }
    return directory;
  }

  private <R> void compare(PipelineWorkload<R> workload, double target) {
    Path directory = generateModel(workload.name());
    Path referenceDirectory = directory.resolve("reference");
    R reference = workload.readReferenceRequest(referenceDirectory);
    float[] expected =
        HostTensor.read(referenceDirectory.resolve(workload.expectedFile())).values();
    Map<Implementation, List<GraphRunner>> loaded = new EnumMap<>(Implementation.class);
    Map<Implementation, Double> seconds = new EnumMap<>(Implementation.class);
    try {
      for (Implementation implementation : Implementation.values()) {
        List<GraphRunner> graphs = new ArrayList<>();
        loaded.put(implementation, graphs);
        workload
            .graphFiles()
            .forEach(file -> graphs.add(loadGraph(implementation, directory.resolve(file))));
        requireAgreement(
            implementation + " on " + workload.name(),
            workload.runRequest(graphs, reference),
            expected);
      }
      boolean quick = context.budget().quick();
      for (int round = 0; round < (quick ? 1 : 3); round++) {
        List<R> requests = workload.createRequests(reference, round, quick, new Random(round));
        loaded.forEach((implementation, graphs) -> {
          Trial trial =
              Trial.of(() -> requests.forEach(request -> workload.runRequest(graphs, request)));
          seconds.merge(implementation, trial.bestSeconds(0), Math::min);
        });
      }
    } finally {
      loaded.values().forEach(graphs -> graphs.forEach(GraphRunner::close));
    }
    List<String> cells = new ArrayList<>(List.of("`" + workload.name() + "`"));
    seconds.values().forEach(time -> cells.add(formatDuration(time)));
    results.addRow(cells);
    double peerSeconds =
        Math.min(
            Objects.requireNonNull(seconds.get(Implementation.ONNX_RUNTIME)),
            Objects.requireNonNull(seconds.get(Implementation.OPENVINO)));
    results.checkRatio(
        cells.getFirst() + " in float32, against the faster peer",
        target,
        peerSeconds / Objects.requireNonNull(seconds.get(Implementation.BACKDRIFT)),
        "");
  }

  private GraphRunner loadGraph(Implementation implementation, Path onnx) {
    return switch (implementation) {
      case ONNX_RUNTIME -> new OnnxRuntimeGraph(onnx);
      case OPENVINO -> new OpenVinoGraph(onnx, context.peers());
      case BACKDRIFT -> new NativeGraph(onnx);
    };
  }

  /** Throws unless the largest difference is within {@link #TOLERANCE}. */
  static void requireAgreement(String label, float[] actual, float[] expected) {
    double magnitude = 0;
    double difference = actual.length == expected.length ? 0 : Double.POSITIVE_INFINITY;
    for (int i = 0; i < Math.min(actual.length, expected.length); i++) {
      magnitude = Math.max(magnitude, Math.abs(expected[i]));
      difference = Math.max(difference, Math.abs(actual[i] - expected[i]));
    }
    if (!(difference <= TOLERANCE * magnitude)) {
      throw new IllegalStateException(
          "%s differs from the reference by %.1e, above the tolerance of %.0e"
              .formatted(label, difference / magnitude, TOLERANCE));
    }
  }

  private void measureNewShapes() throws IOException {
    SupertonicWorkload workload = new SupertonicWorkload();
    Path directory = generateModel(workload.name());
    long weightBytes = 0;
    for (String file : workload.graphFiles()) {
      weightBytes += Files.size(directory.resolve(file));
    }
    int shapeCount = context.budget().quick() ? 5 : 100;
    ResourceProbe.Usage usage = ResourceProbe.measureNewShapes(context, directory, shapeCount);
    results.addTargetResult(
        "A new shape of `supertonic`, in a warm JVM",
        "50 ms at most",
        formatDuration(usage.seconds()),
        usage.seconds() <= 0.05);
    results.checkFractionBelow(
        "Memory for " + shapeCount + " shapes, over the weights'",
        0.25,
        (double) usage.bytes() / weightBytes);
  }

  private void measureLoading() throws IOException {
    Path unet = generateModel("sd-turbo").resolve("unet/model.onnx");
    ResourceProbe.Usage peer = ResourceProbe.measureLoading(context, unet, false);
    ResourceProbe.Usage ours = ResourceProbe.measureLoading(context, unet, true);
    results
        .addTable(
            "Loading the UNet of " + formatMegabytes(Files.size(unet)),
            "Time",
            "Peak resident memory")
        .addRow("ONNX Runtime", formatDuration(peer.seconds()), formatMegabytes(peer.bytes()))
        .addRow("Backdrift", formatDuration(ours.seconds()), formatMegabytes(ours.bytes()));
    results.checkRatio(
        "Loading the UNet, against ONNX Runtime", 1, peer.seconds() / ours.seconds(), "");
    double ratio = (double) ours.bytes() / peer.bytes();
    results.addTargetResult(
        "Peak memory of loading the UNet, over ONNX Runtime's",
        "1.25x at most",
        formatRatio(ratio),
        ratio <= 1.25);
  }

  private static String formatMegabytes(long bytes) {
    return formatNumber(bytes / 1e6) + " MB";
  }
}
