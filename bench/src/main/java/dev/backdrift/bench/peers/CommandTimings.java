package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;

import dev.backdrift.analysis.timing.Trial;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import tools.jackson.jr.ob.JSON;

/** Each feature through the command line, from start to exit. */
final class CommandTimings {
  static final String MIXTURE = "mixture:k=8,d=256,components=16";

  private static final String DIGITS = "sample examples/digits --input label=7 -n 1000 --steps 20";
  private static final String TABLE = " --input label=1 -n 10000 --steps 20";
  private static final String KNOWN =
      "sample examples/table --input label=1 --known ~/known.csv -n 100";
  private static final int TABLE_WIDTH = 30;

  private CommandTimings() {}

  static void run(BenchmarkContext context, SectionResults results) throws IOException {
    createInputFiles(context);
    results.addParagraph(
        "`scaled` is `table` with quantile scaling. `narrow`, `odd` and `large` are the first,"
            + " second and last of the untrained networks above.");
    results.addTable("`./backdrift`", "Start to exit");
    for (String command : listCommands(context.budget().quick())) {
      String complete =
          command.matches("sample .*") && !command.contains(" -o ")
              ? command + " -o ~/out.npy"
              : command;
      Trial trial = context.createProcessTrial(List.of("./backdrift"), complete);
      double seconds = trial.bestSeconds(context.budget().quick() ? 0 : 1);
      results.addRow("`" + command.replace("~/", "") + "`", formatDuration(seconds));
    }
  }

  private static List<String> listCommands(boolean quick) {
    List<String> commands =
        new ArrayList<>(
            List.of(
                "--version",
                "check examples/digits",
                "check examples/fashion-unet",
                "check ~/large",
                "plan examples/table --steps 1000",
                "plan gaussian:k=8,d=1024 --steps 1000 --json",
                "calibrate ~/scaled --input label=1"));
    Stream.of("ddpm", "ddim", "euler-ancestral", "heun", "midpoint", "dpm++:2", "unipc")
        .forEach(rule -> commands.add(DIGITS + " --rule " + rule));
    commands.addAll(
        List.of(
            DIGITS + " --rule ddpm --guidance 3",
            "sample examples/table" + TABLE,
            "sample examples/table" + TABLE + " -o ~/out.csv",
            "sample ~/scaled" + TABLE,
            "sample ~/scaled" + TABLE + " --rule analytic-dpm --spacing optimal",
            KNOWN,
            KNOWN + " --resample 10",
            "sample examples/customers --input churned=yes -n 10000",
            "sample examples/customers --known examples/customers/data.csv -n 500",
            "sample examples/policy --input observation=~/observations.npy --steps 20",
            "sample examples/fashion-unet -n 1 --steps 20",
            "sample examples/fashion-unet -n 16 --steps 20",
            "sample gaussian:k=8,d=1024 -n 10000 --steps 20",
            "sample " + MIXTURE + " -n 10000 --steps 20",
            "sample " + MIXTURE + " -n 10000 --steps 20 --schedule flow",
            "sample " + MIXTURE + " -n 10000 --steps 20 --schedule edm",
            "sample points:~/points.npy -n 10000 --steps 20",
            "sample ~/odd -n 10000 --steps 20",
            "sample ~/large -n 1000 --steps 20"));
    IntStream.of(1, 10_000, quick ? 100_000 : 10_000_000)
        .forEach(rows -> commands.add("sample ~/narrow -n " + rows + " --steps 5"));
    return commands;
  }

  private static void createInputFiles(BenchmarkContext context) throws IOException {
    Path scratch = context.tempDirectory();
    Files.move(ShapeTimings.writeNetwork(context, ShapeTimings.NARROW), scratch.resolve("narrow"));
    Files.move(ShapeTimings.writeNetwork(context, ShapeTimings.ODD), scratch.resolve("odd"));
    Files.move(ShapeTimings.writeNetwork(context, ShapeTimings.LARGE), scratch.resolve("large"));
    FeatureTimings.writeRandomRows(scratch.resolve("observations.npy"), 10_000, 17);
    FeatureTimings.writeRandomRows(scratch.resolve("points.npy"), 1000, 64);
    Files.writeString(scratch.resolve("known.csv"), "0.5" + ",".repeat(TABLE_WIDTH - 1) + "\n");

    Path scaled = Files.createDirectory(scratch.resolve("scaled"));
    for (String file : List.of("model.onnx", "scheduler_config.json")) {
      Files.copy(BenchmarkContext.EXAMPLES.resolve("table").resolve(file), scaled.resolve(file));
    }
    List<Integer> column = IntStream.range(0, 1000).boxed().toList();
    Map<String, ?> scaling = Map.of("quantiles", Collections.nCopies(TABLE_WIDTH, column));
    Files.writeString(
        scaled.resolve("backdrift.json"),
        JSON.std.asString(Map.of("scaling", Map.of("sample", scaling))));
  }
}
