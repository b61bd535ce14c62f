package dev.backdrift.sampler.model;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;

/**
 * A loaded graph with named inputs and outputs, and no roles. Thread-safe.
 *
 * <p>It holds its files open, and its executables share one copy of the weights. Closing it
 * releases the files; each executable stays valid until it is closed itself.
 */
public interface Network extends AutoCloseable {
  /** How often an input changes. An engine computes a value only as often as its inputs change. */
  enum Frequency {
    /** One number for each step, known in advance, which fills the input in every row. */
    PER_STEP,
    /** Rows that are constant from one {@link ScoreModel.Session#bind} to the next. */
    PER_BIND,
    /** Rows that may differ at every evaluation. The first such input defines the batch axis. */
    PER_EVALUATION
  }

  /** Returns the inputs as the graph declares them. */
  List<Input> inputs();

  /** Returns the names of the outputs. */
  List<String> outputs();

  /**
   * Compiles the graph for concrete sizes. The caller owns the result.
   *
   * @param shapes one row's shape, by input name, where the graph leaves sizes open; a shape with
   *     all axes of a {@link Frequency#PER_BIND} input declares that it has no batch axis
   * @param outputNames the outputs to compute, which must be floating-point
   * @throws UnsupportedModelException if the graph is valid but this engine cannot run it
   * @throws IllegalArgumentException if a shape is missing or does not match the graph
   */
  Executable specialize(Map<String, List<Integer>> shapes, List<String> outputNames);

  @Override
  void close();

  /**
   * An input as the graph declares it.
   *
   * @param whole whether its type is an integer or a boolean
   * @param dims with the batch axis, if there is one, first; a size that is left open is negative
   */
  record Input(String name, boolean whole, List<Long> dims) {
    /** Returns the sizes of the axes from {@code firstAxis} on, with open ones from shapes. */
    public List<Integer> resolveShape(Map<String, List<Integer>> shapes, int firstAxis) {
      List<Long> declared = dims.stream().skip(firstAxis).toList();
      List<Integer> given = shapes.get(name);
      if (given == null) {
        if (declared.stream().anyMatch(size -> size < 0)) {
          throw invalid(
              "the model leaves sizes of input '%1$s' open (%2$s). Give one row's shape in"
                  + " backdrift.json: {\"shapes\": {\"%1$s\": [...]}}",
              name, dims);
        }
        return declared.stream().map(size -> Math.clamp(size, 0, Integer.MAX_VALUE)).toList();
      }
      boolean matches = given.size() == declared.size();
      for (int axis = 0; matches && axis < given.size(); axis++) {
        matches = declared.get(axis) < 0 || declared.get(axis) == given.get(axis).longValue();
      }
      require(
          matches, "shape %s does not fit input '%s', whose rows are %s", given, name, declared);
      return given;
    }
  }

  /** A network at concrete sizes. Its calls follow the order that {@link ScoreModel} describes. */
  interface Executable extends AutoCloseable {
    /** Returns the row shapes of the inputs and outputs. */
    NetworkSignature signature();

    /** Returns how many rows one call should take for the best throughput. */
    int preferredRows();

    /**
     * Does the work that depends on the step alone.
     *
     * @param steps each starts with the values of {@link NetworkSignature#perStep}, in that order
     */
    Prepared prepare(List<List<Double>> steps);

    @Override
    void close();
  }

  /** An executable fixed to a list of steps. Thread-safe, and reclaimed by the collector. */
  @FunctionalInterface
  interface Prepared {
    /** Attaches buffers. The caller closes {@code arena}, for scratch memory, after the session. */
    ScoreModel.Session open(Buffers buffers, Arena arena);
  }

  /**
   * One matrix, as in {@link ScoreModel.Buffers}, for each tensor of the {@link NetworkSignature}.
   *
   * @param rows the maximum row count of a call
   */
  record Buffers(
      int rows,
      List<MemorySegment> perBind,
      List<MemorySegment> perEvaluation,
      List<MemorySegment> outputs) {}
}
