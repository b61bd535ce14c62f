package dev.backdrift.pipeline.job;

import static dev.backdrift.pipeline.internal.FileErrors.createFileError;
import static dev.backdrift.pipeline.job.JobDefinition.ENGINE;
import static dev.backdrift.pipeline.job.JobDefinition.PLAN;
import static dev.backdrift.sampler.options.SamplingOption.REDRAW_INVALID;
import static dev.backdrift.sampler.options.SamplingOption.REDRAW_OUTLIERS;
import static dev.backdrift.sampler.options.SamplingOption.RULE;
import static java.util.stream.Collectors.joining;

import dev.backdrift.pipeline.job.JobDefinition.Prepared;
import dev.backdrift.pipeline.job.migration.Version1Job;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.options.SamplingOption;
import dev.backdrift.sampler.options.SamplingOptions;
import java.lang.System.Logger.Level;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * Rebuilds a stored job from its record, and compares it with the job that the caller requested.
 * Options that the caller did not set keep their stored values. It writes no file.
 */
final class JobRestorer {
  private static final System.Logger LOG = System.getLogger(Job.class.getName());

  /** A setting or option in which the stored job differs. */
  private record Difference(String key, String message) {}

  private final JobDefinition requested;
  private final SamplingOptions namedOptions;
  private final JobRecord stored;
  private final Map<String, String> storedSettings;

  /** Null if the record has the current format. */
  private final @Nullable Version1Job version1;

  /** Empty if no options reproduce the plan of a version 1 record. */
  private final SamplingOptions storedOptions;

  /** The options that the caller set, and that the stored job's caller did not set so. */
  private final SamplingOptions changedOptions;

  private final Prepared restored;

  JobRestorer(JobDefinition requested, JobRecord stored) {
    this.requested = requested;
    this.stored = stored;
    namedOptions = requested.sampler().requestedOptions();
    SamplingOptions previouslyNamed;
    if (stored.formatVersion() == 1) {
      JobRecord.Done done = stored.done();
      version1 =
          new Version1Job(stored.notes(), stored.settings(), done.finished(), done.redrawn());
      storedSettings = version1.migrateSettings(requested.model());
      storedOptions = version1.deriveOptions(requested.sampler()).orElse(SamplingOptions.NONE);
      previouslyNamed = withoutRedrawOptions(namedOptions);
    } else {
      version1 = null;
      storedSettings = stored.settings();
      storedOptions = stored.options();
      previouslyNamed = stored.requestedOptions();
    }
    Map<String, Object> changed = new TreeMap<>(namedOptions.values());
    changed.entrySet().removeAll(previouslyNamed.values().entrySet());
    changed.entrySet().removeAll(storedOptions.values().entrySet());
    changedOptions = new SamplingOptions(changed);
    restored =
        requested
            .withStored(restoreSampler(), stored.seed(), selectPinnedSettings())
            .prepare(namedOptions, stored.done());
  }

  /** Returns the unfinished job in {@code directory}, or throws if it must not be continued. */
  Prepared requireResumable(Path directory) {
    JobRecord current = restored.record();
    if (version1 != null) {
      Optional<String> fault =
          version1.findFault(
              requested.model(), restored.definition().sampler().plan(), current.settings());
      if (fault.isPresent()) {
        throw createFileError(
            directory,
            "holds a job that release %s began with %s. Move or delete the directory, and run the job again"
                .formatted(stored.version(), fault.get()));
      }
    }
    if (findDifference() instanceof Difference(String key, String message)) {
      String plan = current.notes().getOrDefault(PLAN, "");
      String explanation = version1 == null ? "" : version1.explainDifference(key, plan);
      throw createFileError(
          directory,
          "holds another job: %s. Resume it with its own settings, or delete it.%s"
              .formatted(message, explanation));
    }
    LibraryDataFiles.requireUnchanged(directory, stored, current);
    if (!hasStoredPlan(requested.sampler())) {
      LOG.log(
          Level.WARNING,
          "resuming a job that release {0} began, under its stored plan; a new job would have another",
          stored.version());
    } else if (!stored.version().equals(current.version())) {
      LOG.log(Level.WARNING, "resuming a job that release {0} began", stored.version());
    }
    return restored;
  }

  /** Returns whether the finished job at {@code output} is the requested one. */
  boolean matchesFinished(Path output) {
    // Omitting an option that the finished job had requests another job.
    Set<String> storedNames = withoutRedrawOptions(stored.requestedOptions()).values().keySet();
    boolean omitsOption = !namedOptions.values().keySet().containsAll(storedNames);
    if (findDifference() != null || (omitsOption && !hasStoredPlan(requested.sampler()))) {
      return false;
    }
    LibraryDataFiles.requireUnchanged(output, stored, restored.record());
    return true;
  }

  private static SamplingOptions withoutRedrawOptions(SamplingOptions options) {
    return options.with(REDRAW_INVALID, null).with(REDRAW_OUTLIERS, null);
  }

  private boolean hasStoredPlan(Sampler sampler) {
    return sampler.plan().fingerprint().equals(storedSettings.get(PLAN));
  }

  /** Applies the changed options, so that the fingerprint shows whether they contradict the job. */
  private Sampler restoreSampler() {
    Sampler sampler = requested.sampler();
    SamplingOptions options = storedOptions.with(changedOptions);
    if (!sampler.plan().options().has(RULE)) {
      // The caller's rule is defined in Java, and a stored name would replace it.
      options = options.with(RULE, null);
    }
    try {
      return storedOptions.values().isEmpty()
          ? sampler
          : sampler.toBuilder().options(options).build();
    } catch (IllegalArgumentException _) {
      // The stored options do not suit this model or the changed ones; the comparison says which.
      return sampler;
    }
  }

  /** Engines and int16 layers differ in rounding, so a job keeps those that it began with. */
  private Map<String, String> selectPinnedSettings() {
    Map<String, String> pinned = new HashMap<>(storedSettings);
    pinned.entrySet().retainAll(Version1Job.PINNED_SETTINGS.entrySet());
    if (requested.model().choseEngine() && storedSettings.containsKey(ENGINE)) {
      pinned.put(ENGINE, storedSettings.get(ENGINE));
    }
    return pinned;
  }

  private @Nullable Difference findDifference() {
    JobRecord current = restored.record();
    if (stored.seed() != current.seed()) {
      return new Difference(
          "seed", "its seed was %d, got %d".formatted(stored.seed(), current.seed()));
    }
    if (stored.first() != current.first() || stored.rows() != current.rows()) {
      return new Difference(
          "rows",
          "it had %d rows from row %d, got %d from row %d"
              .formatted(stored.rows(), stored.first(), current.rows(), current.first()));
    }
    TreeSet<String> keys = new TreeSet<>(storedSettings.keySet());
    keys.addAll(current.settings().keySet());
    keys.removeIf(LibraryDataFiles::isKey);
    for (String key : keys) {
      if (!Objects.equals(storedSettings.get(key), current.settings().get(key))) {
        String storedNote = stored.notes().get(key);
        String note = current.notes().getOrDefault(key, "none");
        boolean showsNotes = storedNote != null && !storedNote.equals(note);
        String notes = showsNotes ? " (%s), got %s".formatted(storedNote, note) : "";
        String options = key.equals(PLAN) ? describeChangedOptions() : "";
        return new Difference(key, "its " + key + " was different" + notes + options);
      }
    }
    return findRedrawDifference();
  }

  private String describeChangedOptions() {
    return withoutRedrawOptions(changedOptions).values().entrySet().stream()
        .map(option ->
            "; %s is %s, but the job has %s"
                .formatted(
                    option.getKey(),
                    option.getValue(),
                    storedOptions.values().getOrDefault(option.getKey(), "none")))
        .collect(joining());
  }

  /**
   * The fingerprint does not cover redrawing. It may be disabled until a row is redrawn. Only
   * {@code redraw_invalid} may be enabled, because no invalid row is ever written.
   */
  private @Nullable Difference findRedrawDifference() {
    for (SamplingOption<Boolean> option : List.of(REDRAW_INVALID, REDRAW_OUTLIERS)) {
      Boolean enabled = changedOptions.get(option);
      if (enabled != null
          && (enabled ? option.equals(REDRAW_OUTLIERS) : stored.done().redrawn() > 0)) {
        return new Difference(
            option.toString(), "its %s was %s, got %s".formatted(option, !enabled, enabled));
      }
    }
    return null;
  }
}
