package dev.backdrift.bench.peers;

import static dev.backdrift.analysis.timing.MeasurementFormatter.formatDuration;
import static dev.backdrift.analysis.timing.MeasurementFormatter.formatRatio;

import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.analysis.timing.Workloads;
import dev.backdrift.pipeline.LoadOptions;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.npy.NpyFormat;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.data.Calibration;
import dev.backdrift.sampler.data.RowSource;
import dev.backdrift.sampler.data.Scaling;
import dev.backdrift.sampler.options.Spacing;
import java.io.IOException;
import java.nio.channels.Channels;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.function.Consumer;
import java.util.stream.IntStream;

/** Each feature through the API. */
final class FeatureTimings {
  private static final String GAUSSIAN = "gaussian:k=8,d=1024";
  private static final int ROWS = 256;
  private static final List<String> RULES =
      List.of(
          ("ddpm ddpm-large simple mixed:0.5 improved-ddpm analytic-dpm analytic-ddim exponential"
                  + " exact:1 custom:1,1 ddim ddim:1 euler euler-ancestral heun midpoint renoise"
                  + " dpm++:1 dpm++:2 dpm++:3 sde-dpm++:2 unipc:2 unipc:3")
              .split(" ", -1));

  private final BenchmarkContext context;
  private final SectionResults results;

  private FeatureTimings(BenchmarkContext context, SectionResults results) {
    this.context = context;
    this.results = results;
  }

  static void run(BenchmarkContext context, SectionResults results) throws IOException {
    FeatureTimings timings = new FeatureTimings(context, results);
    try (Pipeline digits = Pipeline.load(BenchmarkContext.EXAMPLES.resolve("digits-learned"));
        Pipeline gaussian = Pipeline.load(GAUSSIAN, LoadOptions.DEFAULT)) {
      createBuilder(digits).build().warmUp();
      createBuilder(gaussian).build().warmUp();
      Request request = Workloads.request(createBuilder(digits).build(), 16);
      Calibration calibration = calibrate(request, request.sample(16), 16);
      timings.measureRules(digits, gaussian, calibration);
      timings.measureConditioning(digits);
      timings.measurePlanning(digits, calibration);
    }
    timings.measureProcesses();
    timings.measureScaling();
    timings.measureClosedForms();
    timings.measureLoading();
  }

  /** Writes standard normal rows as {@code .npy}. */
  static Path writeRandomRows(Path file, int rows, int width) throws IOException {
    Layout layout = Layout.of("sample", List.of(width));
    try (var out = Channels.newChannel(Files.newOutputStream(file))) {
      out.write(NpyFormat.encodeHeader(layout, rows));
      out.write(NpyFormat.encodeValues(drawNormals(rows * width), rows * width));
    }
    return file;
  }

  private static Sampler.Builder createBuilder(Pipeline model) {
    return model.sampler().rule(Rule.ddpm()).steps(SamplingTask.STEPS);
  }

  private void measureRules(Pipeline digits, Pipeline gaussian, Calibration calibration) {
    Map<String, Trial> onDigits = new LinkedHashMap<>();
    Map<String, Trial> onGaussian = new LinkedHashMap<>();
    for (String name : RULES) {
      Rule rule = Rule.parse(name);
      Sampler sampler = createBuilder(digits).rule(rule).calibration(calibration).build();
      onDigits.put(name, perStep(sampler));
      if (!sampler.plan().learnsVariance()) {
        int width = gaussian.denoiser().signature().width();
        onGaussian.put(name, perStep(createBuilder(gaussian).rule(rule).build()).per(width));
      }
    }
    Map<String, Double> network = measureBriefly(onDigits);
    Map<String, Double> formula = measureBriefly(onGaussian);
    results.addTable(
        "Rule", "`digits-learned`, a row and step", "`" + GAUSSIAN + "`, a value and step");
    network.forEach((name, seconds) -> {
      Double perValue = formula.get(name);
      results.addRow(
          "`" + name + "`",
          formatDuration(seconds),
          perValue == null ? "" : formatDuration(perValue));
    });
  }

  private void measureConditioning(Pipeline digits) {
    float[] known = new float[digits.denoiser().signature().width()];
    Arrays.fill(known, known.length / 2, known.length, Float.NaN);
    Map<String, Trial> trials = new LinkedHashMap<>();
    String base = "A label for each row";
    trials.put(base, perRow(Workloads.request(createBuilder(digits).build(), ROWS)));
    trials.put(
        "One label for all", perRow(createBuilder(digits).build().request().input("label", 7)));
    trials.put(
        "Guidance", perRow(Workloads.request(createBuilder(digits).guidance(3).build(), ROWS)));
    Map<String, Sampler.Builder> imputing = new LinkedHashMap<>();
    imputing.put("Known values, 1 probe", createBuilder(digits).probes(1));
    imputing.put("Known values, 2 probes", createBuilder(digits).probes(2));
    imputing.put("Known values, written in once", createBuilder(digits).impute(1));
    imputing.put("Known values, 10 resampling passes", createBuilder(digits).impute(10));
    imputing.forEach((name, builder) ->
        trials.put(name, perRow(Workloads.request(builder.build(), ROWS).known(known))));
    Request calibrating = Workloads.request(createBuilder(digits).build(), 32);
    float[] examples = calibrating.sample(32);
    trials.put(
        "Calibration at 1,000 levels",
        Trial.of(() -> calibrate(calibrating, examples, 32)).per(32));
    Map<String, Double> seconds = measureBriefly(trials);
    results.addTable("`digits-learned`, 20 steps", "A row", "Relative");
    double baseSeconds = new Measurements<>(seconds).get(base);
    seconds.forEach((name, time) ->
        results.addRow(name, formatDuration(time), formatRatio(time / baseSeconds)));
  }

  private void measureProcesses() {
    List<String> schedules = List.of("log-snr", "flow", "edm");
    results.addTable(
        "`" + GAUSSIAN + "`, a value and model call", "Trained levels", "A flow", "EDM");
    for (String rule : List.of("euler", "heun", "midpoint", "ddpm", "dpm++:2")) {
      Rule parsed = Rule.parse(rule);
      results.addRow(
          "`" + rule + "`", schedules.stream().map(name -> perCall(name, parsed)).toList());
    }
  }

  private String perCall(String schedule, Rule rule) {
    try (Pipeline model = Pipeline.load(GAUSSIAN, LoadOptions.DEFAULT.schedule(schedule))) {
      Sampler sampler = createBuilder(model).rule(rule).build();
      double values = (double) sampler.plan().evaluations() * model.denoiser().signature().width();
      return formatDuration(context.budget().measureSeconds(perRow(sampler.request()).per(values)));
    }
  }

  private void measurePlanning(Pipeline digits, Calibration calibration) {
    Map<String, Sampler.Builder> plans = new LinkedHashMap<>();
    plans.put("`ddpm`, 1,000 steps", createBuilder(digits).steps(1000));
    plans.put("`unipc:3`, 999 steps", createBuilder(digits).steps(999).rule(Rule.uniPc(3)));
    plans.put(
        "`ddpm` with matched noise, 100 steps", createBuilder(digits).steps(100).matchNoise(true));
    plans.put(
        "`analytic-dpm` on the optimal trajectory, 100 steps",
        createBuilder(digits)
            .steps(100)
            .rule(Rule.analyticDpm())
            .calibration(calibration)
            .spacing(Spacing.OPTIMAL));
    results.addTable("Planning on 1,000 levels", "The plan", "With the model prepared for it");
    plans.forEach((name, builder) ->
        results.addRow(name, measureAlone(builder::plan), measureAlone(builder::build)));
  }

  private void measureScaling() {
    int width = 30;
    double[] zeros = new double[width];
    double[] ones = IntStream.range(0, width).mapToDouble(_ -> 1).toArray();
    double[] quantiles = new SplittableRandom(0).doubles(1000, -3, 3).sorted().toArray();
    Map<String, Scaling> scalings = new LinkedHashMap<>();
    scalings.put("Standard", Scaling.standard(zeros, ones));
    scalings.put("Min-max", Scaling.minMax(zeros, ones));
    scalings.put(
        "1,000 quantiles",
        Scaling.quantile(
            IntStream.range(0, width).mapToObj(_ -> quantiles).toArray(double[][]::new)));
    int rows = 4096;
    float[] values = drawNormals(rows * width);
    results.addTable("Scaling, a value", "To the model's units", "To the user's");
    scalings.forEach((name, scaling) -> {
      Map<String, Trial> trials = new LinkedHashMap<>();
      trials.put("model", createInPlaceTrial(values, copy -> scaling.toModel(copy, rows, width)));
      trials.put("user", createInPlaceTrial(values, copy -> scaling.toUser(copy, rows, width)));
      results.addRow(
          name,
          measureBriefly(trials).values().stream().map(time -> formatDuration(time)).toList());
    });
  }

  /** Returns the trial of work on a fresh copy of the values, in seconds for each value. */
  private static Trial createInPlaceTrial(float[] values, Consumer<float[]> work) {
    float[] copy = new float[values.length];
    return Trial.of(
            () -> {
              System.arraycopy(values, 0, copy, 0, values.length);
              work.accept(copy);
            })
        .per(values.length);
  }

  private void measureClosedForms() throws IOException {
    Path points = writeRandomRows(context.tempDirectory().resolve("points.npy"), 1000, 64);
    Map<String, String> models = new LinkedHashMap<>();
    for (String text :
        List.of("gaussian:k=1,d=2", GAUSSIAN, "gaussian:k=8,d=65536", CommandTimings.MIXTURE)) {
      models.put("`" + text + "`", text);
    }
    models.put("`points:`, 1,000 of width 64", "points:" + points);
    results.addTable("Closed-form model", "A row and step", "A value and step");
    models.forEach((name, text) -> {
      try (Pipeline model = Pipeline.load(text, LoadOptions.DEFAULT)) {
        int width = model.denoiser().signature().width();
        int rows = Math.max(4, (1 << 18) / width);
        Trial trial =
            Workloads.stream(createBuilder(model).build().request(), rows).per(SamplingTask.STEPS);
        double seconds = context.budget().measureSeconds(trial);
        results.addRow(name, formatDuration(seconds), formatDuration(seconds / width));
      }
    });
  }

  private void measureLoading() {
    List<Path> directories =
        new ArrayList<>(context.findModels(BenchmarkContext.NATIVE_MODELS, results));
    directories.add(BenchmarkContext.EXAMPLES.resolve("fashion-unet"));
    results.addTable("Loading, in a warm JVM", "Engine chosen by default", "ONNX Runtime");
    for (Path directory : directories) {
      results.addRow(
          "`" + directory.getFileName() + "`",
          measureAlone(() -> Pipeline.load(directory).close()),
          measureAlone(
              () -> Pipeline.load(directory, LoadOptions.DEFAULT.engine("onnxruntime")).close()));
    }
  }

  private String measureAlone(Runnable work) {
    // A first run loads classes and libraries, and can use up the whole budget.
    work.run();
    return formatDuration(context.budget().measureSeconds(Trial.of(work)));
  }

  private <K> Map<K, Double> measureBriefly(Map<K, Trial> trials) {
    return Trial.interleave(trials, context.budget().quick() ? 1 : 3, 0.05);
  }

  private static Trial perRow(Request request) {
    return Workloads.stream(request, ROWS);
  }

  private static Trial perStep(Sampler sampler) {
    return perRow(Workloads.request(sampler, ROWS)).per(sampler.plan().steps());
  }

  private static float[] drawNormals(int count) {
    SplittableRandom random = new SplittableRandom(0);
    float[] values = new float[count];
    for (int i = 0; i < count; i++) {
      values[i] = (float) random.nextGaussian();
    }
    return values;
  }

  private static Calibration calibrate(Request request, float[] examples, int rows) {
    return request.calibrate(rows, RowSource.of(examples, examples.length / rows));
  }
}
