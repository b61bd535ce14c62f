package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatPercent;

import dev.backdrift.analysis.timing.Trial;
import java.nio.file.Path;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** The README's first command from start to exit, on all cores. */
final class FirstCommandSection {
  private static final String COMMAND =
      "sample examples/digits --input label=7 -n 64 -o ~/sevens.png";
  private static final String JAR = "cli/target/app/lib/backdrift.jar";

  private static final String LAUNCHER = "`./backdrift`";
  private static final String PYTHON = "Python with diffusers";
  private static final String VECTOR = "`java -jar`, with the Vector API";
  private static final String SCALAR = "`java -jar`, without it";

  private FirstCommandSection() {}

  static void run(BenchmarkContext context, SectionResults results) {
    String script = context.tempDirectory().resolve("digits.pt").toString();
    context
        .python()
        .call(Object.class, "write_script", Map.of("folder", "examples/digits", "file", script));
    String python = context.peers().resolve("bin/python").toString();
    String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
    String pythonArguments =
        "bench/peers/first_command.py examples/digits ~/digits.pt ~/python.png";
    Map<String, Trial> trials = new LinkedHashMap<>();
    trials.put(LAUNCHER, context.createProcessTrial(List.of("./backdrift"), COMMAND));
    trials.put(PYTHON, context.createProcessTrial(List.of(python), pythonArguments));
    List<String> withVectorApi = List.of(java, "--add-modules=jdk.incubator.vector", "-jar", JAR);
    trials.put(VECTOR, context.createProcessTrial(withVectorApi, COMMAND));
    trials.put(SCALAR, context.createProcessTrial(List.of(java, "-jar", JAR), COMMAND));
    boolean quick = context.budget().quick();
    var seconds = new Measurements<>(Trial.interleave(trials, quick ? 1 : 4, quick ? 0 : 2));

    results.addTable("64 sevens, 1,000 steps, as a PNG", "Start to exit");
    seconds.values().forEach((name, time) -> results.addRow(name, formatDuration(time)));
    double share = seconds.getRatio(LAUNCHER, PYTHON);
    results.addTargetResult(
        "First command, share of Python's time",
        "25% at most",
        formatPercent(share),
        share <= 0.25);
    double vector = seconds.getRatio(VECTOR, SCALAR);
    results.addTargetResult(
        "First command, time with the Vector API over time without",
        "100% at most",
        formatPercent(vector),
        vector <= 1);
  }
}
