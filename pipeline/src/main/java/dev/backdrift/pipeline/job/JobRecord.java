package dev.backdrift.pipeline.job;

import static dev.backdrift.sampler.text.Checks.require;
import static dev.backdrift.sampler.text.Checks.requireInRange;

import dev.backdrift.pipeline.internal.JsonFiles;
import dev.backdrift.pipeline.internal.JsonValue;
import dev.backdrift.pipeline.internal.RecordBinder;
import dev.backdrift.pipeline.internal.RecordBinder.IgnoreUnknownKeys;
import dev.backdrift.pipeline.internal.RecordBinder.Range;
import dev.backdrift.sampler.options.SamplingOptions;
import java.nio.file.Path;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * A job's definition and progress, stored as JSON beside its output. Immutable.
 *
 * @param formatVersion 1 for a record without options, and otherwise 2
 * @param version the release that wrote the record
 * @param first the index of the first row
 * @param options the resolved options, which rebuild the plan
 * @param requestedOptions the options that the caller set
 * @param notes descriptions for people, such as the plan; they are not compared
 * @param settings everything else that decides the output, mostly as hashes
 */
public record JobRecord(
    int formatVersion,
    String version,
    long seed,
    long first,
    long rows,
    SamplingOptions options,
    SamplingOptions requestedOptions,
    Map<String, String> notes,
    Map<String, String> settings,
    Done done) {

  /** How many redrawn rows are listed by index, which keeps a record below the size limit. */
  public static final int MAX_LISTED = 100_000;

  static final int FORMAT_VERSION = 2;
  private static final String FORMAT = "backdrift-job";

  /** Copies the maps, keeping their order. */
  public JobRecord {
    notes = Collections.unmodifiableMap(new LinkedHashMap<>(notes));
    settings = Collections.unmodifiableMap(new LinkedHashMap<>(settings));
  }

  /**
   * The progress of the output, over all runs of the job.
   *
   * @param batch the rows in a tile, or 0 before the first
   * @param crc32c the checksum of the output's first {@code bytes} bytes
   * @param redrawn how many rows diverged or were not finite, and were drawn again
   * @param redrawnRows the first {@link #MAX_LISTED} of them
   * @param farRows how many rows have a value beyond 10 in the model's units, if it has no limit
   *     and the network does not support them
   */
  public record Done(
      boolean finished,
      long rows,
      int batch,
      long bytes,
      long crc32c,
      double seconds,
      long redrawn,
      List<Long> redrawnRows,
      long farRows) {
    static final Done NOTHING = new Done(false, 0, 0, 0, 0, 0, 0, List.of(), 0);

    /** Copies the list. */
    public Done {
      redrawnRows = List.copyOf(redrawnRows);
    }

    /** Returns the rate, or 0 before any time has passed. */
    public double rowsPerSecond() {
      return seconds > 0 ? (double) rows / seconds : 0;
    }
  }

  /** Returns where the record of an output file is kept: its whole name, then {@code .json}. */
  public static Path beside(Path output) {
    return output.resolveSibling(output.getFileName() + ".json");
  }

  /** Reads a record of any format version, and refuses any other file. */
  public static JobRecord read(Path file) {
    Document json = JsonFiles.readDocument(file, FORMAT, FORMAT_VERSION).bind(Document.class);
    return new JobRecord(
        json.formatVersion,
        json.version,
        json.seed,
        json.first,
        json.rows,
        parseOptions(json.options),
        parseOptions(json.requestedOptions),
        json.notes,
        json.settings,
        new Done(
            json.status.equals("finished"),
            json.rowsDone,
            json.batch,
            json.bytes,
            json.crc32c,
            json.seconds,
            json.redrawn,
            json.redrawnRows,
            json.farRows.orElse(0L)));
  }

  private static SamplingOptions parseOptions(JsonValue json) {
    Map<String, Object> values = json.toMap();
    return json.convert(() -> new SamplingOptions(values));
  }

  /** Returns whether a file declares the record format, of any version. */
  static boolean isRecord(Path file) {
    try {
      return FORMAT.equals(JsonFiles.readObject(file).get("format").value());
    } catch (IllegalArgumentException _) {
      return false;
    }
  }

  byte[] toJson() {
    return JsonFiles.encodeIndented(
        RecordBinder.toMap(
            new Document(
                FORMAT,
                formatVersion,
                done.finished ? "finished" : "unfinished",
                version,
                seed,
                first,
                rows,
                new JsonValue("", "", options.values()),
                new JsonValue("", "", requestedOptions.values()),
                notes,
                settings,
                done.rows,
                done.batch,
                done.bytes,
                done.crc32c,
                done.seconds,
                Optional.of(done.rowsPerSecond()),
                Optional.of(done.farRows),
                done.redrawn,
                done.redrawnRows)));
  }

  JobRecord withDone(Done progress) {
    return new JobRecord(
        formatVersion,
        version,
        seed,
        first,
        rows,
        options,
        requestedOptions,
        notes,
        settings,
        progress);
  }

  /** The keys of the JSON file. */
  @IgnoreUnknownKeys
  private record Document(
      String format,
      int formatVersion,
      String status,
      String version,
      long seed,
      @Range(min = 0) long first,
      @Range(min = 1) long rows,
      JsonValue options,
      JsonValue requestedOptions,
      Map<String, String> notes,
      Map<String, String> settings,
      @Range(min = 0) long rowsDone,
      @Range(min = 0) int batch,
      @Range(min = 0) long bytes,
      @Range(min = 0, max = 0xffff_ffffL) long crc32c,
      double seconds,
      Optional<Double> rowsPerSecond,
      @Range(min = 0) Optional<Long> farRows,
      @Range(min = 0) long redrawn,
      @Range(min = 0) List<Long> redrawnRows) {
    Document {
      long largestCount = Math.max(rowsDone, Math.max(redrawn, farRows.orElse(0L)));
      requireInRange("rows_done, redrawn and far_rows", largestCount, 0, rows);
      boolean hasOptions = options.value() != null;
      require(formatVersion == 1 || hasOptions, "options must be an object, but it is missing");
    }
  }
}
