package dev.backdrift.onnxscore;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import ai.onnxruntime.OnnxJavaType;
import ai.onnxruntime.OnnxTensor;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.ScoreModel;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A graph attached to one workspace, whose buffers back its tensors wherever type and shape allow.
 */
final class OnnxSession implements ScoreModel.Session {

  private final OrtGraph graph;
  private final boolean fixedBatch;

  /** Whether a condition has no batch axis. Rows then share a run only if it is equal in them. */
  private final boolean hasUnbatchedInput;

  private final double[][] steps;

  /** The maximum row count of one run of the graph. */
  private final int capacity;

  private final Binding[] perStep;
  private final Binding[] perBind;
  private final Binding[] perEvaluation;
  private final Binding[] outputBindings;

  private final Map<String, OnnxTensor> inputs = new HashMap<>();
  private final Map<String, OnnxTensor> outputs = new HashMap<>();
  private Runnable cancellationCheck = () -> {};
  private int tensorRowCount;

  OnnxSession(OrtExecutable model, double[][] steps, Network.Buffers buffers, Arena arena) {
    this.steps = steps;
    graph = model.graph();
    fixedBatch = model.batch() != OrtExecutable.DYNAMIC_BATCH;
    hasUnbatchedInput = model.perBind().stream().anyMatch(spec -> !spec.batched());
    capacity = fixedBatch ? model.batch() : buffers.rows();
    perBind = createBindings(model.perBind(), buffers.perBind(), arena);
    perEvaluation = createBindings(model.perEvaluation(), buffers.perEvaluation(), arena);
    outputBindings = createBindings(model.outputs(), buffers.outputs(), arena);
    perStep = createBindings(model.perStep(), null, arena);
  }

  private Binding[] createBindings(
      List<TensorSpec> specs, @Nullable List<MemorySegment> buffers, Arena arena) {
    return IntStream.range(0, specs.size())
        .mapToObj(i -> createBinding(specs.get(i), buffers == null ? null : buffers.get(i), arena))
        .toArray(Binding[]::new);
  }

  private Binding createBinding(TensorSpec spec, @Nullable MemorySegment buffer, Arena arena) {
    long byteCount = OrtGraph.computeByteCount(spec, capacity);
    boolean aliased = !splitsTiles() && spec.type() == OnnxJavaType.FLOAT;
    MemorySegment memory = aliased && buffer != null ? buffer : arena.allocate(byteCount, 64);
    long width = spec.countElements(capacity) / (spec.batched() ? capacity : 1);
    return new Binding(spec, width, buffer == null ? memory : buffer, memory, aliased);
  }

  /** Returns whether a tile may take several runs, so that each run's inputs are copied. */
  private boolean splitsTiles() {
    return fixedBatch || hasUnbatchedInput;
  }

  @Override
  public void setCancellationCheck(Runnable check) {
    cancellationCheck = check;
  }

  @Override
  public void bind(int rows) {
    if (!splitsTiles()) {
      writeRows(perBind, perBind, 0, 0, rows);
    }
  }

  @Override
  public void evaluate(int timeIndex, int rows) {
    for (int firstRow = 0; firstRow < rows; ) {
      int rowCount = countRowsOfRun(firstRow, Math.min(capacity, rows - firstRow));
      prepareTensors(timeIndex, fixedBatch ? capacity : rowCount);
      if (splitsTiles()) {
        writeInputs(this, firstRow, 0, rowCount);
        padBatch(firstRow, rowCount);
      } else {
        writeRows(perEvaluation, perEvaluation, 0, 0, rowCount);
      }
      runGraph();
      readOutputs(this, firstRow, 0, rowCount);
      firstRow += rowCount;
    }
  }

  /** Returns how many rows from {@code firstRow} on have equal inputs without a batch axis. */
  private int countRowsOfRun(int firstRow, int maxCount) {
    int count = maxCount;
    for (int i = 0; hasUnbatchedInput && i < perBind.length; i++) {
      Binding condition = perBind[i];
      count = condition.spec().batched() ? count : condition.countEqualRows(firstRow, count);
    }
    return count;
  }

  /** Under a fixed batch, the remainders of both branches share one run if they fit in it. */
  @Override
  public void evaluatePair(ScoreModel.Session other, int timeIndex, int rows) {
    int remainder = fixedBatch ? rows % capacity : 0;
    int firstRow = rows - remainder;
    if (remainder == 0
        || 2 * remainder > capacity
        || !(other instanceof OnnxSession branch)
        || !hasEqualUnbatchedInputs(branch, firstRow, remainder)) {
      ScoreModel.Session.super.evaluatePair(other, timeIndex, rows);
      return;
    }
    branch.evaluate(timeIndex, firstRow);
    evaluate(timeIndex, firstRow);
    prepareTensors(timeIndex, capacity);
    // diffusers' order: the unconditional branch comes first.
    writeInputs(branch, firstRow, 0, remainder);
    writeInputs(this, firstRow, remainder, remainder);
    padBatch(firstRow, 2 * remainder);
    runGraph();
    readOutputs(branch, firstRow, 0, remainder);
    readOutputs(this, firstRow, remainder, remainder);
  }

  private boolean hasEqualUnbatchedInputs(OnnxSession branch, int firstRow, int rowCount) {
    for (int i = 0; i < perBind.length; i++) {
      Binding condition = perBind[i];
      long start = firstRow * condition.width() * Float.BYTES;
      long end = start + rowCount * condition.width() * Float.BYTES;
      MemorySegment other = branch.perBind[i].buffer();
      if (!condition.spec().batched()
          && MemorySegment.mismatch(condition.buffer(), start, end, other, start, end) >= 0) {
        return false;
      }
    }
    return countRowsOfRun(firstRow, rowCount) == rowCount;
  }

  /** Returns outputs with the shapes that a run of all rows gives them, and writes nothing. */
  List<TensorSpec> observeOutputs(List<String> names) {
    prepareTensors(0, capacity);
    writeInputs(this, 0, 0, capacity);
    return graph.observeOutputs(inputs, names);
  }

  private void runGraph() {
    cancellationCheck.run();
    graph.run(inputs, outputs, tensorRowCount, cancellationCheck);
  }

  /** Repeats a valid row up to the fixed batch size, since zeros may be invalid inputs. */
  private void padBatch(int sourceRow, int firstTensorRow) {
    for (int tensorRow = firstTensorRow; tensorRow < tensorRowCount; tensorRow++) {
      writeInputs(this, sourceRow, tensorRow, 1);
    }
  }

  private void writeInputs(OnnxSession source, int sourceRow, int tensorRow, int rowCount) {
    writeRows(perEvaluation, source.perEvaluation, sourceRow, tensorRow, rowCount);
    writeRows(perBind, source.perBind, sourceRow, tensorRow, rowCount);
  }

  private static void writeRows(
      Binding[] targets, Binding[] sources, int sourceRow, int tensorRow, int rowCount) {
    for (int i = 0; i < targets.length; i++) {
      if (targets[i].spec().batched()) {
        targets[i].writeRows(sources[i].buffer(), sourceRow, tensorRow, rowCount);
      } else if (tensorRow == 0) {
        targets[i].writeRows(sources[i].buffer(), sourceRow, 0, 1);
      }
    }
  }

  private void readOutputs(OnnxSession target, int targetRow, int tensorRow, int rowCount) {
    for (int i = 0; i < outputBindings.length; i++) {
      outputBindings[i].readRows(target.outputBindings[i].buffer(), targetRow, tensorRow, rowCount);
    }
  }

  private void prepareTensors(int timeIndex, int rowCount) {
    if (rowCount != tensorRowCount) {
      close();
      addTensors(inputs, perStep, rowCount);
      addTensors(inputs, perBind, rowCount);
      addTensors(inputs, perEvaluation, rowCount);
      addTensors(outputs, outputBindings, rowCount);
      tensorRowCount = rowCount;
    }
    for (int i = 0; i < perStep.length; i++) {
      TensorSpec spec = perStep[i].spec();
      MemorySegment memory = perStep[i].memory();
      for (long index = memory.byteSize() / spec.type().size - 1; index >= 0; index--) {
        spec.storeElement(memory, index, steps[timeIndex][i]);
      }
    }
  }

  private void addTensors(Map<String, OnnxTensor> tensors, Binding[] bindings, int rowCount) {
    for (Binding binding : bindings) {
      tensors.put(
          binding.spec().name(), graph.createTensor(binding.spec(), binding.memory(), rowCount));
    }
  }

  @Override
  public void close() {
    tensorRowCount = 0;
    graph.releaseTensors(inputs);
    graph.releaseTensors(outputs);
  }

  /**
   * A workspace's float32 buffer, and the memory of the corresponding tensor.
   *
   * @param aliased whether the two are the same memory
   */
  private record Binding(
      TensorSpec spec, long width, MemorySegment buffer, MemorySegment memory, boolean aliased) {

    void writeRows(MemorySegment source, int sourceRow, int tensorRow, int rowCount) {
      if (spec.type() != OnnxJavaType.FLOAT) {
        for (long i = 0; i < rowCount * width; i++) {
          spec.storeElement(
              memory, tensorRow * width + i, source.getAtIndex(JAVA_FLOAT, sourceRow * width + i));
        }
      } else if (!aliased) {
        copyRows(source, sourceRow, memory, tensorRow, rowCount);
      }
    }

    void readRows(MemorySegment target, int targetRow, int tensorRow, int rowCount) {
      if (spec.type() != OnnxJavaType.FLOAT) {
        for (long i = 0; i < rowCount * width; i++) {
          target.setAtIndex(
              JAVA_FLOAT, targetRow * width + i, spec.loadElement(memory, tensorRow * width + i));
        }
      } else if (!aliased) {
        copyRows(memory, tensorRow, target, targetRow, rowCount);
      }
    }

    int countEqualRows(int firstRow, int maxCount) {
      long rowBytes = width * Float.BYTES;
      long start = firstRow * rowBytes;
      long end = start + maxCount * rowBytes;
      // Compares each row with the next.
      long mismatch =
          MemorySegment.mismatch(buffer, start, end - rowBytes, buffer, start + rowBytes, end);
      return mismatch < 0 ? maxCount : (int) (mismatch / rowBytes) + 1;
    }

    private void copyRows(
        MemorySegment source, int sourceRow, MemorySegment target, int targetRow, int rowCount) {
      long rowBytes = width * Float.BYTES;
      MemorySegment.copy(
          source, sourceRow * rowBytes, target, targetRow * rowBytes, rowCount * rowBytes);
    }
  }
}
