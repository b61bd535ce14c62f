package dev.backdrift.cli;

import static dev.backdrift.cli.ReportWriter.fixed;
import static dev.backdrift.cli.ReportWriter.object;

import dev.backdrift.analysis.compare.Aspect;
import dev.backdrift.analysis.compare.Candidate;
import dev.backdrift.analysis.compare.Findings;
import dev.backdrift.analysis.compare.Outcome;
import dev.backdrift.analysis.compare.Quality;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.sampler.options.SamplingOption;
import dev.backdrift.sampler.options.Spacing;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What {@code compare} prints. */
record FindingsReport(
    Pipeline model, long seed, Findings findings, boolean triedInt16, boolean withTimes) {

  /** The pick has a margin in float32, so int16 need only reach the target. */
  static boolean int16Suffices(Findings findings) {
    return findings
        .rival()
        .map(Outcome::verdict)
        .filter(verdict -> verdict == Outcome.Verdict.CLEAR || verdict == Outcome.Verdict.NARROW)
        .isPresent();
  }

  void print(PrintWriter out, boolean verbose) {
    out.println(
        findings.pick().map(this::formatRecommendation).orElseGet(this::formatNoRecommendation));
    out.println(target());
    findings.pick().filter(_ -> triedInt16).map(this::onInt16).ifPresent(out::println);
    out.println();
    printTrials(out, findings.bestByRule());
    out.println();
    findings.notes().forEach(out::println);
    if (verbose) {
      out.println();
      printTrials(out, findings.trials());
      findings
          .failures()
          .forEach(failure ->
              out.println("failed: " + formatFlags(failure.setting()) + ": " + failure.reason()));
    } else {
      out.printf(
          Locale.ROOT,
          "Tried %d settings%s; --verbose lists them.%n",
          findings.trials().size(),
          findings.failures().isEmpty()
              ? ""
              : ", and " + findings.failures().size() + " more could not run");
    }
  }

  private String formatRecommendation(Outcome pick) {
    Candidate setting = pick.setting();
    boolean wouldInherit =
        setting.spacing().isEmpty() && model.denoiser().defaults().has(SamplingOption.SPACING);
    boolean uncalibrated = setting.needsCalibration() && findings.calibration().isPresent();
    return "Pick: "
        + formatFlags(setting)
        + (wouldInherit ? " --spacing auto" : "")
        + (uncalibrated ? " (after 'backdrift calibrate', or with --save)" : "");
  }

  private static String formatFlags(Candidate setting) {
    return "--rule "
        + setting.rule()
        + " --steps "
        + setting.steps()
        + setting.spacing().map(spacing -> " --spacing " + spacing).orElse("");
  }

  private String onInt16(Outcome pick) {
    if (findings.rival().isEmpty()) {
      return "int16 is not good enough: its samples are not finite.";
    }
    Outcome rival = findings.rival().orElseThrow();
    return String.format(
        Locale.ROOT,
        "int16 is %s: the pick's largest gap is %s with --precision int16, and %s without%s.",
        int16Suffices(findings) ? "good enough" : "not good enough",
        fixed(rival.distance()),
        fixed(pick.distance()),
        withTimes
            ? String.format(
                Locale.ROOT,
                "; it runs %.1f times as fast",
                pick.secondsPerSample() / rival.secondsPerSample())
            : "");
  }

  private String formatNoRecommendation() {
    if (!findings.hasEnoughRows()) {
      return "No pick: there are too few rows to tell settings apart.";
    }
    return findings.bestByRule().stream()
        .findFirst()
        .map(best -> "No pick: no setting is clear of the target. " + nearest(best))
        .orElse("No pick: no setting could run.");
  }

  private static String nearest(Outcome best) {
    return "The nearest, %s, is off by %s in %s%s."
        .formatted(
            formatFlags(best.setting()),
            fixed(best.distance()),
            best.quality().worst(),
            best.verdict() == Outcome.Verdict.NARROW ? ", and could miss under another seed" : "");
  }

  private String target() {
    return String.format(
        Locale.ROOT,
        "Target: every gap within %s%s%s, against %s (%,d samples a run, seed %d).",
        fixed(findings.target()),
        findings
            .baseline()
            .map(run ->
                " (%s at %d steps has %s)"
                    .formatted(run.setting().rule(), run.setting().steps(), fixed(run.distance())))
            .orElse(""),
        findings.resolution() > findings.target() ? " as far as these rows can tell" : "",
        findings.reference(),
        findings.rows(),
        seed);
  }

  private void printTrials(PrintWriter out, List<Outcome> trials) {
    List<String> header = new ArrayList<>(List.of("rule", "spacing", "steps", "calls"));
    Stream.of(Aspect.values()).forEach(aspect -> header.add(aspect.toString()));
    header.addAll(List.of("deviation ratio", withTimes ? "us/sample" : "", ""));
    ReportWriter.printTable(
        out, Stream.concat(Stream.of(header), trials.stream().map(this::row)).toList());
  }

  private List<String> row(Outcome trial) {
    Candidate setting = trial.setting();
    List<String> row = new ArrayList<>();
    row.add(setting.rule().toString());
    row.add(setting.spacing().orElse(Spacing.AUTO).toString());
    row.add(Integer.toString(setting.steps()));
    row.add(Long.toString(trial.evaluations()));
    trial.quality().gaps().values().forEach(gap -> row.add(fixed(gap)));
    row.add(fixed(trial.quality().deviationRatio().value()));
    row.add(withTimes ? String.format(Locale.ROOT, "%.1f", 1e6 * trial.secondsPerSample()) : "");
    row.add(
        switch (trial.verdict()) {
          case MISSED -> "missed";
          case WILD -> "outliers";
          case NARROW -> "narrowly";
          case CLEAR -> "reached";
        });
    return row;
  }

  Map<String, @Nullable Object> toJson() {
    var all = object("model", model.name(), "seed", seed, "rows", findings.rows());
    all.put("reference", findings.reference());
    all.put("resolution", findings.resolution());
    all.put("target", findings.target());
    all.put("baseline", findings.baseline().map(this::toJson).orElse(null));
    all.put("pick", findings.pick().map(this::toJson).orElse(null));
    all.put("pick_in_int16", findings.rival().map(this::toJson).orElse(null));
    all.put("notes", findings.notes());
    all.put("trials", findings.trials().stream().map(this::toJson).toList());
    all.put("failures", findings.failures().stream().map(FindingsReport::toJson).toList());
    return all;
  }

  private Map<String, @Nullable Object> toJson(Outcome trial) {
    var all = toJson(trial.setting());
    all.put("model_calls", trial.evaluations());
    if (withTimes) {
      all.put("seconds_per_sample", trial.secondsPerSample());
    }
    all.putAll(toJson(trial.quality()));
    all.put("rows", trial.rows());
    all.put("verdict", trial.verdict().name().toLowerCase(Locale.ROOT));
    return all;
  }

  private static Map<String, @Nullable Object> toJson(Findings.Failure failure) {
    var all = toJson(failure.setting());
    all.put("reason", failure.reason());
    return all;
  }

  private static Map<String, @Nullable Object> toJson(Candidate setting) {
    String spacing = setting.spacing().map(Object::toString).orElse(null);
    return object("rule", setting.rule().toString(), "spacing", spacing, "steps", setting.steps());
  }

  private static Map<String, @Nullable Object> toJson(Quality quality) {
    var all =
        object(
            "distance", quality.distance().value(), "distance_error", quality.distance().error());
    all.putAll(
        object(
            "deviation_ratio",
            quality.deviationRatio().value(),
            "deviation_ratio_error",
            quality.deviationRatio().error()));
    quality.gaps().forEach((aspect, gap) -> all.putAll(object(aspect.toString(), gap)));
    all.put("wild_share", quality.outlierShare());
    return all;
  }
}
