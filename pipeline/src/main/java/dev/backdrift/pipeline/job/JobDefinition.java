package dev.backdrift.pipeline.job;

import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.pipeline.Precision;
import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowFormat;
import dev.backdrift.pipeline.format.RowWriter;
import dev.backdrift.pipeline.job.migration.Version1Job;
import dev.backdrift.sampler.Plan;
import dev.backdrift.sampler.RunSettings;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.options.SamplingOptions;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Everything that decides a job's output. It owns none of its components.
 *
 * @param maxPathRows the maximum number of rows whose paths are written, or 0 to write samples
 * @param pinnedSettings settings of a stored job that replace those of a new one
 */
record JobDefinition(
    Pipeline model,
    Sampler sampler,
    OpenInputs inputs,
    RunSettings runSettings,
    RowFormat format,
    long maxPathRows,
    Map<String, String> pinnedSettings) {
  static final String ENGINE = "engine";
  static final String PLAN = "plan";
  static final String KNOWN_TEXT = "known text";
  static final String INT16_LAYERS = "choice of int16 layers";

  /** A definition with the record from which it starts, and the writer of its rows. */
  record Prepared(JobDefinition definition, JobRecord record, RowWriter writer) {}

  /** Returns this job with the plan of a stored one, and its seed unless the caller set one. */
  JobDefinition withStored(Sampler restored, long seed, Map<String, String> pinned) {
    RunSettings seeded = runSettings.withSeed(runSettings.seed().orElse(seed));
    return new JobDefinition(model, restored, inputs, seeded, format, maxPathRows, pinned);
  }

  long rowCount() {
    return maxPathRows > 0 ? Math.min(maxPathRows, inputs.rowCount()) : inputs.rowCount();
  }

  /** Returns the layout of an output row. A state is never rounded. */
  Layout layout() {
    Layout sample = model.layout();
    if (maxPathRows > 0) {
      return createPathLayout(model, sampler);
    }
    return sampler.plan().returnsState()
        ? new Layout(sample.name(), sample.shape(), sample.columns(), List.of(), false)
            .withClasses(sample.classes())
        : sample;
  }

  static Layout createPathLayout(Pipeline model, Sampler sampler) {
    Stream<Integer> steps = Stream.of(sampler.plan().steps());
    return Layout.of("path", Stream.concat(steps, model.layout().shape().stream()).toList());
  }

  /** Creates the writer and the record. {@code requestedOptions} are those that the caller set. */
  Prepared prepare(SamplingOptions requestedOptions, JobRecord.Done done) {
    RowWriter writer =
        Version1Job.MODEL_COLUMNS.equals(pinnedSettings.get(KNOWN_TEXT))
            ? format.createWriter(layout())
            : inputs.createWriter(format, layout());
    Map<String, String> settings = collectSettings(writer);
    Map<String, String> notes = new LinkedHashMap<>();
    notes.put("model", model.name());
    notes.put(ENGINE, pinnedSettings.getOrDefault(ENGINE, model.engine()));
    notes.put(PLAN, PlanFormatter.format(sampler.plan()));
    notes.put("precision", model.precision().toString());
    notes.putAll(inputs.descriptions());
    JobRecord record =
        new JobRecord(
            JobRecord.FORMAT_VERSION,
            Pipeline.version(),
            runSettings.seedOrDrawn(),
            runSettings.first(),
            rowCount(),
            sampler.plan().options(),
            requestedOptions,
            notes,
            settings,
            done);
    return new Prepared(this, record, writer);
  }

  private Map<String, String> collectSettings(RowWriter writer) {
    Plan plan = sampler.plan();
    Map<String, String> settings = new LinkedHashMap<>();
    settings.put("model", model.modelHash());
    settings.put("backdrift.json", model.settingsHash());
    settings.put(ENGINE, model.engine());
    settings.put(PLAN, plan.fingerprint());
    if (model.precision() != Precision.FLOAT32) {
      settings.put("precision", model.precision().toString());
    }
    // The choice depends on the probe, which no hash above covers.
    model
        .int16()
        .ifPresent(report -> settings.put(INT16_LAYERS, "all except " + report.heldBackIndices()));
    if (plan.returnsState()
        && (model.denoiser().sampleScaling().isPresent()
            || !model.layout().wholeColumns().isEmpty())) {
      settings.put("choice of units", "the model's");
    }
    if (maxPathRows > 0) {
      settings.put("choice of paths", "each step's estimate");
    }
    settings.putAll(inputs.hashes());
    settings.putAll(LibraryDataFiles.hashAll(model));
    writer
        .hashCopiedCells(runSettings.first(), inputs.rowCount())
        .ifPresent(hash -> settings.put(KNOWN_TEXT, hash));
    if (inputs.hasDoubleColumns() || !layout().doubleColumns().isEmpty()) {
      settings.put("scaling precision", "double");
    }
    settings.putAll(pinnedSettings);
    return settings;
  }
}
