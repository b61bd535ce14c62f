package dev.backdrift.pipeline.verify;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.manifest.ModelManifest;
import dev.backdrift.pipeline.report.ForwardPassCheck;
import dev.backdrift.sampler.Schedule;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.model.InputRoles;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.stream.IntStream;

/**
 * Compares a network's outputs with those in {@code probe.safetensors}.
 *
 * @param runsGraph false if a library replaces the ONNX file
 */
record ForwardPassVerifier(ModelManifest manifest, boolean runsGraph) {
  private static final double INT16_TOLERANCE = 1e-2;
  private static final int ALIGNMENT = 64;

  /**
   * Tests up to {@code maxRows} rows. The scale and the tolerance do not depend on that number, so
   * fewer rows never fail where more would pass.
   */
  ForwardPassCheck verify(ScoreModel network, boolean int16, int maxRows) {
    Signature signature = network.signature();
    InputRoles roles = manifest.denoiser().roles();
    ReferenceTensors probe = new ReferenceTensors(manifest.getProbeFile());
    float[] expected = probe.readRows(Layout.of("output", getOutputShape(signature)));
    int rowCount = expected.length / signature.outputWidth();
    List<float[]> inputs = new ArrayList<>();
    inputs.add(probe.readRows(Layout.of(roles.sample(), signature.shape()), rowCount));
    for (Signature.Condition condition : signature.conditions()) {
      Layout layout = Layout.of(condition.name(), condition.shape());
      inputs.add(probe.readRows(layout, rowCount));
      for (float value : inputs.getLast()) {
        if (!condition.inRange(value)) {
          throw probe.createError(
              layout,
              "holds " + (long) value + ", but the model takes labels " + condition.range());
        }
      }
    }
    float[] timesteps = probe.readRows(probe.tensors().getLayout(roles.timestep()), rowCount);
    int tokenCount = timesteps.length / rowCount;
    boolean timeIsCondition =
        signature.conditions().stream().anyMatch(input -> input.name().equals(roles.timestep()));
    int[] testedRows =
        IntStream.range(0, rowCount)
            .filter(row -> timeIsCondition || isUniform(timesteps, row * tokenCount, tokenCount))
            .limit(maxRows)
            .toArray();
    if (testedRows.length == 0) {
      return new ForwardPassCheck(0, 0, 0, ForwardPassCheck.TOLERANCE, Optional.empty());
    }
    List<ScoreModel.Time> times =
        IntStream.of(testedRows).mapToObj(row -> findTime(timesteps[row * tokenCount])).toList();
    double difference = 0;
    try (Arena arena = Arena.ofConfined()) {
      ScoreModel.Buffers buffers = allocateOneRow(signature, arena);
      try (ScoreModel.Session session = network.prepare(times).open(buffers, arena)) {
        for (int index = 0; index < testedRows.length; index++) {
          int row = testedRows[index];
          for (int i = 0; i < inputs.size(); i++) {
            int width = inputs.get(i).length / rowCount;
            MemorySegment buffer = i == 0 ? buffers.state() : buffers.conditions().get(i - 1);
            MemorySegment.copy(
                inputs.get(i), row * width, buffer, ValueLayout.JAVA_FLOAT, 0, width);
          }
          session.bind(1);
          session.evaluate(index, 1);
          for (int i = 0; i < signature.outputWidth(); i++) {
            double actual = buffers.output().getAtIndex(ValueLayout.JAVA_FLOAT, i);
            difference =
                Math.max(
                    difference, Math.abs(actual - expected[row * signature.outputWidth() + i]));
          }
        }
      }
    }
    return createResult(testedRows.length, difference, expected, int16);
  }

  /** Allocates a session's buffers for one row. */
  static ScoreModel.Buffers allocateOneRow(Signature signature, Arena arena) {
    IntFunction<MemorySegment> allocator =
        width -> arena.allocate((long) width * Float.BYTES, ALIGNMENT);
    return new ScoreModel.Buffers(
        1,
        allocator.apply(signature.width()),
        signature.conditions().stream().map(input -> allocator.apply(input.width())).toList(),
        allocator.apply(signature.outputWidth()));
  }

  private ForwardPassCheck createResult(
      int rowCount, double difference, float[] expected, boolean int16) {
    double scale = 0;
    for (float value : expected) {
      scale = Math.max(scale, Math.abs(value));
    }
    double tolerance =
        Math.max(GraphPrecision.inferFrom(expected).tolerance, int16 ? INT16_TOLERANCE : 0);
    // The probe may come from the float32 model that the graph was converted from.
    GraphPrecision graph =
        runsGraph && !(difference <= tolerance * scale)
            ? GraphPrecision.readFrom(manifest.denoiser().file())
            : GraphPrecision.FLOAT32;
    tolerance = Math.max(tolerance, graph.tolerance);
    if (difference <= tolerance * scale) {
      return new ForwardPassCheck(rowCount, difference, scale, tolerance, Optional.empty());
    }
    String advice =
        graph == GraphPrecision.QUANTIZED
            ? "The graph is quantized, and quantization error is the likely cause. Use the"
                + " unquantized graph, with precision int16 for speed; or, to accept the error, save"
                + " the probe's output from the quantized graph, one row at a time"
            : "Export both again from one checkpoint, in eval mode and on the CPU"
                + (int16 ? ", or choose precision float32" : "");
    String failure =
        String.format(
            Locale.ROOT,
            "the model does not give the outputs in probe.safetensors: the largest difference is"
                + " %.2g, above the tolerance of %.2g. %s",
            difference,
            tolerance * scale,
            advice);
    return new ForwardPassCheck(rowCount, difference, scale, tolerance, Optional.of(failure));
  }

  private static boolean isUniform(float[] values, int offset, int length) {
    return IntStream.range(offset, offset + length).allMatch(i -> values[i] == values[offset]);
  }

  private static List<Integer> getOutputShape(Signature signature) {
    List<Integer> shape =
        new ArrayList<>(signature.shape().isEmpty() ? List.of(1) : signature.shape());
    shape.set(0, shape.getFirst() * (signature.varianceHead() ? 2 : 1));
    return shape;
  }

  /** Pairs a time input with the alpha-bar of the nearest level. */
  private ScoreModel.Time findTime(float input) {
    Schedule schedule = manifest.config().schedule();
    Level nearest =
        IntStream.range(0, schedule.size())
            .mapToObj(schedule::level)
            .min(
                Comparator.comparingDouble(level -> Math.abs(manifest.getTimeInput(level) - input)))
            .orElseThrow();
    return new ScoreModel.Time(input, nearest.alphaBar());
  }
}
