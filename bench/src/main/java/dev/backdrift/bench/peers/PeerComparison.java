package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatNumber;

import ai.onnxruntime.OrtEnvironment;
import dev.backdrift.analysis.timing.MachineInfo;
import dev.backdrift.nativescore.NativeModels;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** Times Backdrift beside its peers, and writes the results into a page. Run from the checkout. */
@Command(name = "bench/run", mixinStandardHelpOptions = true)
public final class PeerComparison implements Callable<Integer> {
  private static final Path PUBLISHED = Path.of("docs/performance.md");
  private static final Path TARGET = Path.of("bench/target");

  enum Section {
    KERNEL,
    THROUGHPUT,
    SHAPED,
    DENSE,
    CATEGORIES,
    LATENCY,
    ROW,
    CONTROL,
    THREADS,
    START,
    WRITING,
    PIPELINES,
    WIDE;

    @Override
    public String toString() {
      return name().toLowerCase(Locale.ROOT);
    }
  }

  @Parameters(paramLabel = "SECTION", description = "${COMPLETION-CANDIDATES}; by default all.")
  private List<Section> sections = new ArrayList<>();

  @Option(names = "--quick", description = "Only see that it runs; writes to bench/target.")
  private boolean quick;

  @Option(names = "--peers", hidden = true)
  private Path peers = TARGET.resolve("peers");

  @Option(names = "--models", paramLabel = "DIR", description = "Model folders beside examples/.")
  private Path models = Path.of("../shared/models");

  @Option(names = "--output", paramLabel = "FILE", description = "Default: docs/performance.md.")
  private @Nullable Path output;

  private PeerComparison() {}

  /** Exits with 1 if a section failed. A missed target is a result, and no failure. */
  public static void main(String[] args) {
    System.exit(new CommandLine(new PeerComparison()).execute(args));
  }

  @Override
  public Integer call() throws IOException {
    Path page = output != null ? output : quick ? TARGET.resolve("performance.md") : PUBLISHED;
    if (!Files.exists(page)) {
      Files.copy(PUBLISHED, page);
    }
    Path scratch = Files.createTempDirectory(TARGET, "scratch").toAbsolutePath();
    int status = 0;
    try (PythonWorker python = new PythonWorker(peers.resolve("bin/python"))) {
      // Asked first, so that Python's imports are over before anything is timed.
      Map<?, ?> versions = python.call(Map.class, "versions", Map.of());
      BenchmarkContext context =
          new BenchmarkContext(
              MachineInfo.measure(NativeModels.tier(), NativeModels::measurePeakMultiplyAdds),
              new MeasurementBudget(quick),
              python,
              peers,
              models,
              scratch,
              page);
      publish(page, "machine", describe(context, versions));
      for (Section section : sections.isEmpty() ? List.of(Section.values()) : sections) {
        long start = System.nanoTime();
        try {
          publish(page, section.toString(), run(section, context));
        } catch (RuntimeException e) {
          System.getLogger("bench").log(System.Logger.Level.ERROR, section + " failed", e);
          status = 1;
        }
        System.err.println(section + " took " + formatDuration(1e-9 * (System.nanoTime() - start)));
      }
    } finally {
      delete(scratch);
    }
    System.err.println("wrote " + page);
    return status;
  }

  private static SectionResults run(Section section, BenchmarkContext context) throws IOException {
    SectionResults results = new SectionResults();
    switch (section) {
      case KERNEL -> KernelSection.run(context, results);
      case THROUGHPUT -> ThroughputSection.run(context, results);
      case SHAPED -> NetworksSection.runShaped(context, results);
      case DENSE -> NetworksSection.runDense(context, results);
      case CATEGORIES -> CategoriesSection.run(context, results);
      case ROW -> OneRowSection.run(context, results);
      case CONTROL -> ControlLoopSection.run(context, results);
      case LATENCY -> LatencySection.run(context, results);
      case THREADS -> ThreadsSection.run(context, results);
      case START -> FirstCommandSection.run(context, results);
      case WRITING -> WritingSection.run(context, results);
      case PIPELINES -> PipelinesSection.run(context, results);
      case WIDE -> {
        FeatureTimings.run(context, results);
        ShapeTimings.run(context, results);
        CommandTimings.run(context, results);
      }
    }
    return results;
  }

  private static SectionResults describe(BenchmarkContext context, Map<?, ?> python)
      throws IOException {
    MachineInfo machine = context.machine();
    List<String> versions = new ArrayList<>();
    versions.add("ONNX Runtime (Java) " + OrtEnvironment.getEnvironment().getVersion());
    python.forEach((name, version) -> versions.add(name + " " + version));
    versions.addAll(
        packages(context.peers().resolve("conda-meta"), "(mkl|libopenvino)-([0-9.]+)-.*"));
    versions.addAll(packages(TARGET.resolve("lib"), "(commons-rng)-core-([0-9.]+)\\.jar"));
    SectionResults results =
        new SectionResults()
            .addTable("", "")
            .addRow("CPU", machine.cpu() + ", " + machine.cores() + " cores")
            .addRow("Float32 limit", formatNumber(machine.peakGigaflops()) + " GFLOP/s on one core")
            .addRow("Engine", machine.instructionSet())
            .addRow("Kernel", machine.kernel())
            .addRow("JVM", machine.jvm())
            .addRow("Peers", String.join(", ", versions));
    return context.budget().quick()
        ? results.addParagraph("A quick run: not fit to quote.")
        : results;
  }

  /** Reads names and versions from the names of files. */
  private static List<String> packages(Path directory, String pattern) throws IOException {
    try (Stream<Path> files = Files.list(directory)) {
      return files
          .map(file -> file.getFileName().toString())
          .filter(name -> name.matches(pattern))
          .map(name -> name.replaceAll(pattern, "$1 $2"))
          .toList();
    }
  }

  private static void publish(Path page, String part, SectionResults results) throws IOException {
    System.out.println(results.text());
    results.targetRows().forEach(System.out::println);
    Files.writeString(
        page, new MarkdownReport(Files.readString(page)).withSection(part, results).text());
  }

  private static void delete(Path directory) throws IOException {
    try (Stream<Path> files = Files.walk(directory)) {
      for (Path file : files.sorted(Comparator.reverseOrder()).toList()) {
        Files.delete(file);
      }
    }
  }
}
