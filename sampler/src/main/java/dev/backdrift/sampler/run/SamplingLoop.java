package dev.backdrift.sampler.run;

import static java.util.Objects.requireNonNull;

import dev.backdrift.kernel.Categories;
import dev.backdrift.kernel.Categories.Logits;
import dev.backdrift.kernel.Operands;
import dev.backdrift.kernel.Update;
import dev.backdrift.sampler.model.WorkerPool;
import dev.backdrift.sampler.plan.Operation;
import dev.backdrift.sampler.plan.Operation.OutputSource;
import dev.backdrift.sampler.plan.Program;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The one sampling loop: runs a program on a tile of rows, allocating nothing. */
public final class SamplingLoop implements TileSampler {
  /** Applied only to detect non-finite rows. */
  private static final Update IDENTITY = Update.linear(1, 0, 0);

  /** Receives each step's clean estimates, in the model's units. */
  @FunctionalInterface
  public interface EstimateListener {
    void onEstimate(int step, RowIndexRanges rowIndices, MemorySegment estimates);
  }

  /** Executes the operations that only a program with known values has. */
  public interface ImputationHandler {
    /** Reads the known values of the rows that the next run samples. */
    void bind(int rowCount);

    /** Returns false if the timeout ended the run. */
    boolean execute(Operation.Imputation operation);
  }

  public final TileState tile;
  public final ModelEvaluator conditional;
  private final Program program;
  private final ModelLifecycle.SessionLease lease;
  private final CancellationToken cancellation;
  private final TileInputs inputs;
  private final boolean imputesClasses;

  /** The conditional one, and under guidance the unconditional one too. */
  private final ModelEvaluator[] evaluators;

  private final Logits conditionalLogits;

  /** By time, or one for all times if they share the guidance weight. */
  private final Logits[] guidedLogits;

  private final List<MemorySegment> estimateRing;

  /**
   * By source, and then by index in {@link #estimateRing} or {@linkplain #hasOperandsByTime time}.
   */
  private final Map<OutputSource, Operands[]> stepOperands = new EnumMap<>(OutputSource.class);

  private final Operands[] estimateOperands;
  private final Operands stateOperands;
  private final Operands fromOperands;
  private @Nullable ImputationHandler imputation;
  private @Nullable EstimateListener listener;
  private MemorySegment listenerBuffer = MemorySegment.NULL;
  private int lastTimeIndex;

  public SamplingLoop(
      PreparedProgram prepared,
      ModelLifecycle.SessionLease lease,
      CancellationToken cancellation,
      TileInputs inputs,
      Arena arena,
      int capacity) {
    this.lease = lease;
    this.cancellation = cancellation;
    this.inputs = inputs;
    ModelContext context = prepared.context();
    program = prepared.program();
    tile = new TileState(context.codec(), prepared.noise(), arena, capacity);
    imputesClasses =
        program.operations().stream().anyMatch(Operation.WriteKnownClasses.class::isInstance);
    if (program.clip().thresholding()) {
      // No rows: this only sizes the kernel's scratch, so that the first step allocates nothing.
      thresholdRows(tile.values, 0);
    }

    Function<List<MemorySegment>, ModelEvaluator> open =
        buffers -> new ModelEvaluator(context, prepared.prepared(), lease, arena, tile, buffers);
    List<MemorySegment> conditions =
        Stream.concat(
                inputs.conditions.stream(),
                Stream.of(inputs.known).filter(_ -> program.cleanTokenTime().isPresent()))
            .map(InputBuffer::buffer)
            .toList();
    conditional = open.apply(conditions);
    evaluators =
        program.isGuided()
            ? new ModelEvaluator[] {
              conditional,
              open.apply(ModelEvaluator.withoutConditions(context, conditions, arena, capacity))
            }
            : new ModelEvaluator[] {conditional};
    for (ModelEvaluator evaluator : evaluators) {
      evaluator.session.setCancellationCheck(this::throwIfCancelled);
    }
    conditionalLogits = new Logits(conditional.output, null, 1);
    guidedLogits =
        IntStream.range(0, Math.max(1, program.guidanceByTime().size()))
            .mapToObj(index ->
                new Logits(
                    conditional.output,
                    evaluators[evaluators.length - 1].output,
                    program.getGuidance(index)))
            .toArray(Logits[]::new);

    estimateRing =
        Stream.generate(tile::allocateMatrix).limit(program.estimateBufferCount()).toList();
    addSource(OutputSource.CONDITIONAL, conditional.prediction, null, conditional.head);
    if (program.isGuided()) {
      addSource(
          OutputSource.GUIDED, conditional.prediction, evaluators[1].prediction, conditional.head);
    }
    estimateOperands =
        estimateRing.stream()
            .map(estimate -> tile.createOperands(tile.values, estimate))
            .toArray(Operands[]::new);
    stateOperands = tile.createOperands(tile.values, tile.values);
    fromOperands = tile.createOperands(tile.values, inputs.from.buffer());
  }

  /** Declares the buffers that operations with this source read. Called before the first run. */
  public void addSource(
      OutputSource source,
      MemorySegment output,
      @Nullable MemorySegment unconditional,
      @Nullable MemorySegment head) {
    int size = estimateRing.size();
    int count = hasOperandsByTime(source) ? program.guidanceByTime().size() : Math.max(1, size);
    stepOperands.put(
        source,
        IntStream.range(0, count)
            .mapToObj(index ->
                new Operands(
                    tile.values,
                    output,
                    unconditional,
                    hasOperandsByTime(source) ? program.getGuidance(index) : program.guidance(),
                    size == 0 ? null : estimateRing.get(index % size),
                    IntStream.range(1, size)
                        .mapToObj(age -> estimateRing.get(Math.floorMod(index - age, size)))
                        .toList(),
                    head,
                    tile.noise))
            .toArray(Operands[]::new));
  }

  /** Required before the first run of a program that imputes. */
  public void setImputationHandler(ImputationHandler handler) {
    imputation = handler;
  }

  public void shareWith(WorkerPool pool, Arena arena) {
    for (ModelEvaluator evaluator : evaluators) {
      evaluator.session.shareWith(pool, arena);
    }
  }

  public @Nullable EstimateListener getListener() {
    return listener;
  }

  /** Sets the listener of later runs; null for none. Only the first listener allocates. */
  public void setListener(@Nullable EstimateListener newListener) {
    if (newListener != null && listenerBuffer.byteSize() == 0) {
      listenerBuffer = tile.allocateMatrix();
    }
    listener = newListener;
  }

  /** Passes the current inputs of these rows to the model. */
  public void bind(long seed, RowIndexRanges rowIndices) {
    tile.bind(seed, rowIndices);
    for (ModelEvaluator evaluator : evaluators) {
      throwIfCancelled();
      evaluator.session.bind(tile.rowCount());
    }
    if (imputation != null) {
      imputation.bind(tile.rowCount());
    }
  }

  @Override
  public boolean sample(long seed, RowIndexRanges rowIndices, int attempt) {
    bind(seed, rowIndices);
    initializeState(attempt);
    boolean complete = execute(program.operations(), true);
    if (complete && tile.classes != null) {
      tile.classes.writeClasses(tile.values, tile.rowCount());
    }
    return complete;
  }

  /** Uses the input {@code start} if it is set, else {@code from} if it is set, else noise. */
  private void initializeState(int attempt) {
    Program.Start start = program.start();
    InputBuffer given = inputs.start.isSet() ? inputs.start : inputs.from;
    tile.reset(attempt, given.isSet() ? start.firstDraw() : 0);
    if (inputs.start.isSet()) {
      tile.kernel.scaleValues(tile.values, given.buffer(), 0, tile.valueCount(), start.onGiven());
    } else if (inputs.from.isSet()) {
      tile.fillWithNoise(start.noise());
      tile.applyUpdate(start.onClean(), fromOperands, 1);
    } else {
      tile.fillWithNoise(start.deviation());
    }
    if (tile.classes != null && given.isSet()) {
      double keepProbability = inputs.start.isSet() ? 1 : start.alphaBar();
      tile.drawClassUniforms().imposeClasses(given.buffer(), tile.rowCount(), keepProbability);
    } else if (tile.classes != null) {
      tile.drawClassUniforms().categories.randomizeClasses(tile.rowCount(), 0);
    }
  }

  /**
   * Executes operations, and returns false if the timeout ended the run.
   *
   * @param publishes false to skip each {@link Operation.PublishEstimate}
   */
  public boolean execute(List<Operation> operations, boolean publishes) {
    boolean continues = true;
    // An iterator could allocate.
    for (int i = 0; continues && i < operations.size(); i++) {
      switch (operations.get(i)) {
        case Operation.Evaluate call -> evaluate(call);
        case Operation.Advance advance ->
            tile.applyNoisyUpdate(
                advance.update(),
                getOperands(advance.source(), advance.ringIndex()),
                advance.step());
        case Operation.PublishEstimate publish ->
            continues = !publishes || publishEstimate(publish);
        case Operation.Threshold threshold -> {
          Operands operands = estimateOperands[threshold.ringIndex()];
          thresholdRows(operands.output(), tile.rowCount());
          tile.applyUpdate(threshold.update(), operands, threshold.step());
        }
        case Operation.AdvanceClasses advance -> advanceClasses(advance);
        case Operation.Imputation operation ->
            continues = requireNonNull(imputation).execute(operation);
      }
    }
    return continues;
  }

  public void evaluate(Operation.Evaluate call) {
    throwIfCancelled();
    lastTimeIndex = call.timeIndex();
    if (call.guided()) {
      conditional.evaluatePair(evaluators[1], call.timeIndex(), tile.rowCount());
    } else {
      conditional.evaluate(call.timeIndex(), tile.rowCount());
    }
  }

  /** Returns the conditional prediction for the tile's states at one of the prepared times. */
  MemorySegment predict(int timeIndex) {
    throwIfCancelled();
    conditional.evaluate(timeIndex, tile.rowCount());
    return conditional.prediction;
  }

  /** Writes the clean estimate of the last model call, clipped to {@code clipRange}. */
  public void computeEstimate(Operation.Estimate estimate, float clipRange, MemorySegment target) {
    Operands operands = getOperands(estimate.source(), 0);
    tile.kernel.computeEstimate(
        estimate.onState(), estimate.onOutput(), clipRange, operands, target, tile.valueCount());
  }

  public Logits getLogits(Operation.AdvanceClasses advance) {
    return advance.guided() ? guidedLogits[lastTimeIndex % guidedLogits.length] : conditionalLogits;
  }

  private void advanceClasses(Operation.AdvanceClasses advance) {
    Categories categories = tile.drawClassUniforms().categories;
    forbidMissingClasses();
    if (!categories.denoiseClasses(
        tile.rowCount(), advance.from(), advance.to(), getLogits(advance))) {
      for (int row = 0; row < tile.rowCount(); row++) {
        if (categories.hasFailed(row)) {
          tile.markFailed(row, advance.step());
        }
      }
    }
  }

  /** Must follow the weighting of a particle, which needs the unmodified logits. */
  private void forbidMissingClasses() {
    if (imputesClasses) {
      for (ModelEvaluator evaluator : evaluators) {
        tile.requireClasses().forbidMissing(evaluator.output, tile.rowCount());
      }
    }
  }

  /**
   * Passes a step's estimate to the listener. If another step would exceed the timeout, makes that
   * estimate the result and returns false.
   */
  private boolean publishEstimate(Operation.PublishEstimate publish) {
    if (listener != null) {
      writeCleanEstimate(publish.estimate(), listenerBuffer);
      listener.onEstimate(publish.step(), tile.rowIndices(), listenerBuffer);
    }
    if (publish.last() || !cancellation.wouldNextStepTimeOut()) {
      return true;
    }
    writeCleanEstimate(publish.estimate(), tile.values);
    tile.applyUpdate(IDENTITY, stateOperands, publish.step());
    return false;
  }

  private void writeCleanEstimate(Operation.Estimate estimate, MemorySegment target) {
    computeEstimate(estimate, (float) program.clip().range(), target);
    if (program.clip().thresholding()) {
      thresholdRows(target, tile.rowCount());
    }
    if (tile.classes != null) {
      forbidMissingClasses();
      double alphaBar = program.times().get(lastTimeIndex).alphaBar();
      tile.classes.writeMostProbableClasses(conditional.output, alphaBar, target, tile.rowCount());
    }
  }

  private void thresholdRows(MemorySegment estimate, int rowCount) {
    tile.kernel.thresholdRows(
        estimate, rowCount, tile.width, program.clip().ratio(), (float) program.clip().max());
  }

  private Operands getOperands(OutputSource source, int ringIndex) {
    int index = hasOperandsByTime(source) ? lastTimeIndex : ringIndex;
    return requireNonNull(stepOperands.get(source))[index];
  }

  /** Operands hold the guidance weight. A time's ring index is its own, modulo the ring's size. */
  private boolean hasOperandsByTime(OutputSource source) {
    return source == OutputSource.GUIDED && !program.guidanceByTime().isEmpty();
  }

  private void throwIfCancelled() {
    lease.checkOpen();
    cancellation.throwIfCancelled();
  }
}
