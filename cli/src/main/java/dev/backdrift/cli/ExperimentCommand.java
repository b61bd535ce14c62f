package dev.backdrift.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import de.siegmar.fastcsv.writer.CsvWriter;
import de.siegmar.fastcsv.writer.LineDelimiter;
import dev.backdrift.analysis.experiment.Experiment;
import dev.backdrift.analysis.experiment.Result;
import dev.backdrift.analysis.timing.MeasurementFormatter;
import dev.backdrift.kernel.Kernel;
import dev.backdrift.pipeline.LoadOptions;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.io.AtomicFiles;
import dev.backdrift.sampler.Denoiser;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.function.Consumer;
import picocli.CommandLine.Command;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.Spec;
import picocli.CommandLine.TypeConversionException;

@Command(name = "experiment", description = "Run the experiments on the theory: tables and plots.")
final class ExperimentCommand implements Callable<Integer> {
  @Spec private CommandSpec spec;
  @Mixin private RunOptions runOptions;

  @Option(
      names = {"-o", "--output"},
      required = true,
      paramLabel = "DIR",
      order = 1,
      description = "The directory for a .csv and a .png file of each experiment.")
  private Path outputDirectory = Path.of("");

  @Option(
      names = "--only",
      paramLabel = "NAME",
      split = ",",
      converter = ExperimentConverter.class,
      order = 2,
      description = "Some of: ${COMPLETION-CANDIDATES}.")
  private List<Experiment> only = new ArrayList<>();

  @Option(
      names = "--effort",
      paramLabel = "F",
      order = 3,
      description = "A factor on the rows of every run; 4 halves the error bars. Default: 1.")
  private double effort = 1;

  @Override
  public Integer call() throws IOException {
    Kernel.warmUpInBackground();
    var options =
        new Experiment.Options(effort, runOptions.seed, runOptions.threads, new SubspaceTarget());
    try {
      Files.createDirectories(outputDirectory);
    } catch (IOException e) {
      throw new IllegalArgumentException(
          "-o " + outputDirectory + ": cannot create the directory", e);
    }
    PrintWriter err = spec.commandLine().getErr();
    long start = System.nanoTime();
    for (Experiment experiment : only.isEmpty() ? List.of(Experiment.values()) : only) {
      Result result = experiment.run(options);
      AtomicFiles.write(outputDirectory.resolve(experiment + ".csv"), encodeCsv(result));
      ReportWriter.writePlot(outputDirectory.resolve(experiment + ".png"), result.figure());
      err.println("wrote " + outputDirectory.resolve(experiment + ".csv") + " and .png");
    }
    String duration = MeasurementFormatter.formatDuration((System.nanoTime() - start) / 1e9);
    err.println("done in " + duration + ", seed " + runOptions.seed);
    return 0;
  }

  private static byte[] encodeCsv(Result result) throws IOException {
    StringWriter text = new StringWriter();
    try (CsvWriter csv = CsvWriter.builder().lineDelimiter(LineDelimiter.LF).build(text)) {
      csv.writeRecord(result.columns());
      result.rows().forEach(csv::writeRecord);
    }
    return text.toString().getBytes(UTF_8);
  }

  /** picocli's own error would list the constants' Java names. */
  static final class ExperimentConverter implements ITypeConverter<Experiment> {
    @Override
    public Experiment convert(String text) {
      try {
        return Experiment.parse(text);
      } catch (IllegalArgumentException e) {
        throw new TypeConversionException(e.getMessage());
      }
    }
  }

  private static final class SubspaceTarget implements Experiment.Target {
    @Override
    public String description() {
      return "A mixture of 4 Gaussians in random subspaces, k = 8";
    }

    @Override
    public void use(int width, Consumer<Denoiser> work) {
      String model = "mixture:components=4,k=8,distance=0,d=" + width;
      try (Pipeline mixture = Pipeline.load(model, LoadOptions.DEFAULT)) {
        work.accept(mixture.denoiser());
      }
    }
  }
}
