package dev.backdrift.onnxscore;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.nativescore.lower.GraphMetadata;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.Signature;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/** Infers the batch size and output shapes of a graph, and checks that its rows are independent. */
final class GraphInspector {

  private static final int MAX_FIXED_BATCH = 1 << 16;

  /**
   * The relative change of a row's output with its batch index that summation order can explain.
   */
  private static final double ROUNDING_TOLERANCE = 1e-3;

  private static final String DECLARE_UNBATCHED =
      "For an input without a batch axis, give the size of every axis under \"shapes\" in backdrift.json";

  private final OrtGraph graph;
  private final GraphMetadata facts;
  private final Map<String, List<Integer>> shapes;
  private final List<String> outputNames;
  private final List<TensorSpec> inputs;
  private final List<TensorSpec> perStep;
  private final List<TensorSpec> perBind;
  private final List<TensorSpec> perEvaluation;
  private final List<TensorSpec> declaredOutputs;

  /** The input that defines the batch axis. */
  private final TensorSpec batchInput;

  GraphInspector(
      OrtGraph graph,
      GraphMetadata facts,
      Map<String, List<Integer>> shapes,
      List<String> outputNames) {
    this.graph = graph;
    this.facts = facts;
    this.shapes = shapes;
    this.outputNames = outputNames;
    inputs = graph.getInputs();
    perStep = facts.inputs().perStep().stream().map(this::resolveBatched).toList();
    perEvaluation = facts.inputs().perEvaluation().stream().map(this::resolveBatched).toList();
    batchInput = perEvaluation.getFirst();
    perBind = facts.inputs().perBind().stream().map(this::resolveCondition).toList();
    List<TensorSpec> outputs = graph.getOutputs();
    declaredOutputs =
        outputs.stream()
            .filter(tensor -> outputNames.contains(tensor.name()) && !tensor.isIntegral())
            .toList();
    require(
        !outputNames.isEmpty() && declaredOutputs.size() == outputNames.size(),
        "outputs %s must be distinct floating-point outputs of the model, which has %s",
        outputNames,
        outputs.stream().map(tensor -> tensor.name() + " (" + tensor.type() + ")").toList());
  }

  /** Tries the batch sizes that the graph may support, and takes the first that runs. */
  OrtExecutable createExecutable() {
    return checkRowIndependence(selectBatchSize(listBatchSizes()));
  }

  private TensorSpec resolveBatched(Signature.Condition input) {
    return findInput(input.name()).withRowShape(input.shape());
  }

  private TensorSpec resolveCondition(Signature.Condition condition) {
    TensorSpec tensor = findInput(condition.name());
    // Beside an open batch, a scalar is a batch of one.
    boolean unbatched =
        tensor.dims().size() == condition.shape().size()
            && (!tensor.dims().isEmpty() || batchInput.getBatchSize() > 1);
    return unbatched ? tensor.withShape(condition.shape()) : tensor.withRowShape(condition.shape());
  }

  private TensorSpec findInput(String name) {
    return inputs.stream().filter(tensor -> tensor.name().equals(name)).findFirst().orElseThrow();
  }

  /** Returns the batch sizes that the graph may support, in order of preference. */
  private int[] listBatchSizes() {
    // A condition that takes one value for a whole batch can differ by row only in batches of one.
    boolean hasSingleRowCondition =
        perBind.stream().anyMatch(tensor -> tensor.batched() && tensor.getBatchSize() == 1);
    long batch =
        batchInput.getBatchSize() < 0 && hasSingleRowCondition ? 1 : batchInput.getBatchSize();
    if (batch == 0 || batch > MAX_FIXED_BATCH) {
      throw invalid("the model's batch is fixed at %d; export it with a dynamic batch axis", batch);
    }
    for (TensorSpec tensor :
        Stream.of(perStep, perBind, perEvaluation).flatMap(List::stream).toList()) {
      long size = tensor.getBatchSize();
      boolean sharedTime = perStep.contains(tensor) && size == 1;
      if (tensor.batched() && size >= 0 && size != batch && !sharedTime) {
        throw new IllegalArgumentException(
            "input '%s' has shape %s, whose first axis is not the batch of '%s', %s"
                .formatted(tensor.name(), tensor.dims(), batchInput.name(), batchInput.dims()));
      }
    }
    if (batch > 0) {
      return new int[] {(int) batch};
    }
    if (facts.quantizesBatch()) {
      return new int[] {1};
    }
    // Tracing leaves the example's batch in a reshape, or in the output's declared shape.
    long outputBatch = declaredOutputs.getFirst().getBatchSize();
    return LongStream.of(Math.max(OrtExecutable.DYNAMIC_BATCH, outputBatch), facts.batch(), 1)
        .filter(rowCount -> rowCount <= MAX_FIXED_BATCH)
        .distinct()
        .mapToInt(Math::toIntExact)
        .toArray();
  }

  private OrtExecutable selectBatchSize(int[] batchSizes) {
    for (int i = 0; ; i++) {
      try {
        return inferExecutable(batchSizes[i]);
      } catch (IllegalArgumentException e) {
        if (i == batchSizes.length - 1) {
          throw e;
        }
        if (batchSizes[i] == OrtExecutable.DYNAMIC_BATCH) {
          checkOpenAxesAreBatches();
        }
      }
    }
  }

  /**
   * Refuses a graph that fails on two rows only because a condition's open first axis is not the
   * batch. At a batch of one it would run, with that axis broadcast from size 1.
   */
  private void checkOpenAxesAreBatches() {
    if (facts.batch() > 0 || runsTwoRows(perBind)) {
      return;
    }
    for (int index = 0; index < perBind.size(); index++) {
      TensorSpec tensor = perBind.get(index);
      if (!tensor.batched() || tensor.getBatchSize() >= 0 || shapes.containsKey(tensor.name())) {
        continue;
      }
      List<TensorSpec> tensors = new ArrayList<>(perBind);
      List<Long> dims = Arrays.stream(tensor.resolveShape(1)).boxed().toList();
      tensors.set(index, new TensorSpec(tensor.name(), tensor.type(), dims, false));
      if (runsTwoRows(tensors)) {
        throw new IllegalArgumentException(
            "the first axis of input '%s' is open and is not the batch. %s"
                .formatted(tensor.name(), DECLARE_UNBATCHED));
      }
    }
  }

  private boolean runsTwoRows(List<TensorSpec> perBindSpecs) {
    try {
      return observeOutputs(OrtExecutable.DYNAMIC_BATCH, perBindSpecs, 2).stream()
          .allMatch(output -> output.getBatchSize() == 2);
    } catch (IllegalArgumentException | IllegalStateException _) {
      return false;
    }
  }

  /** Runs the graph, and returns the model that its real outputs describe. */
  private OrtExecutable inferExecutable(int batch) {
    List<TensorSpec> outputs = List.of();
    // Two sizes, since one of them may be the traced batch size.
    for (int rowCount :
        batch == OrtExecutable.DYNAMIC_BATCH ? new int[] {1, 2} : new int[] {batch}) {
      try {
        outputs = observeOutputs(batch, perBind, rowCount);
      } catch (IllegalStateException e) {
        throw new IllegalArgumentException(
            "on synthetic inputs, %s. If it runs only at the batch size that it was traced with, export"
                    .formatted(e.getMessage())
                + " it with its batch fixed at that size. "
                + DECLARE_UNBATCHED,
            e);
      }
      for (TensorSpec output : outputs) {
        if (output.dims().isEmpty() || output.getBatchSize() != rowCount) {
          throw new IllegalArgumentException(
              "the model's output has shape %s for a batch of %d, but its first axis must equal the batch size"
                  .formatted(output.dims(), rowCount));
        }
      }
    }
    return buildExecutable(
        batch, perBind, outputs.stream().map(TensorSpec::withDynamicBatch).toList());
  }

  private List<TensorSpec> observeOutputs(int batch, List<TensorSpec> perBindSpecs, int rowCount) {
    return new SyntheticInference(buildExecutable(batch, perBindSpecs, List.of()), rowCount)
        .observeOutputs(outputNames);
  }

  /** Checks that a row's output depends neither on its batch index nor on the other rows. */
  private OrtExecutable checkRowIndependence(OrtExecutable model) {
    boolean dynamicBatch = model.batch() == OrtExecutable.DYNAMIC_BATCH;
    int rowCount = dynamicBatch ? 2 : model.batch();
    SyntheticInference trial = new SyntheticInference(model, rowCount);
    float[] first = trial.evaluateRow(0, 1);
    require(
        !differs(first, trial.evaluateRow(0, 1), 0),
        "the model is nondeterministic, so a seed would not reproduce its samples; export the denoiser alone, in eval mode");
    if (rowCount == 1) {
      return model;
    }
    boolean dependsOnBatchIndex =
        differs(first, trial.evaluateRow(rowCount - 1, 1), ROUNDING_TOLERANCE)
            || (dynamicBatch
                && differs(
                    first, new SyntheticInference(model, 1).evaluateRow(0, 1), ROUNDING_TOLERANCE));
    require(
        !differs(first, trial.evaluateRow(0, 4), 0) && (dynamicBatch || !dependsOnBatchIndex),
        "the model's result for a row depends on the rest of its batch, so samples would depend on the batch size and order; export it in eval mode, or with its batch fixed at 1 if that is intended");
    return dependsOnBatchIndex ? buildExecutable(1, perBind, model.outputs()) : model;
  }

  /** Returns whether the largest difference, relative to the largest value, exceeds a tolerance. */
  private static boolean differs(float[] first, float[] second, double tolerance) {
    double difference = 0;
    double size = Double.MIN_NORMAL;
    for (int i = 0; i < first.length; i++) {
      if (Float.isFinite(first[i]) && Float.isFinite(second[i])) {
        difference = Math.max(difference, Math.abs((double) first[i] - second[i]));
        size = Math.max(size, Math.abs(first[i]));
      } else if (Float.compare(first[i], second[i]) != 0) {
        return true;
      }
    }
    return difference / size > tolerance;
  }

  private OrtExecutable buildExecutable(
      int batch, List<TensorSpec> perBindSpecs, List<TensorSpec> outputs) {
    NetworkSignature signature =
        facts.inputs().withOutputs(outputs.stream().map(TensorSpec::toOutput).toList());
    return new OrtExecutable(
        graph, signature, batch, perStep, perBindSpecs, perEvaluation, outputs);
  }
}
