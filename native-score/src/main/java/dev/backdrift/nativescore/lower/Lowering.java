package dev.backdrift.nativescore.lower;

import static dev.backdrift.nativescore.data.Unsupported.refuse;
import static dev.backdrift.nativescore.data.Unsupported.require;

import dev.backdrift.nativescore.data.ConstantPool;
import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.onnx.OnnxModel;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.nativescore.tensor.IntegerRange;
import dev.backdrift.nativescore.tensor.LoadBudget;
import dev.backdrift.nativescore.tensor.Shape;
import dev.backdrift.nativescore.tensor.Tensor;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.Network;
import dev.backdrift.sampler.model.Network.Frequency;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.Signature.Condition;
import dev.backdrift.sampler.model.UnsupportedModelException;
import dev.backdrift.sampler.text.Checks;
import java.lang.foreign.Arena;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.IntStream;

/**
 * Lowers an ONNX graph at one set of shapes: to its input metadata and, if the native engine can
 * run it, to values. It reads the mapped files and the pool, and is valid as long as they are.
 */
public final class Lowering {
  private static final int OLDEST_OPSET = 11;
  private static final int NEWEST_OPSET = 28;

  // Of TensorProto.DataType.
  private static final Set<Long> HALF_TYPE_CODES = Set.of(10L, 16L);

  private final OnnxModel model;
  private final List<OnnxModel.Input> inputs;
  private final List<String> outputNames;
  private final NetworkSignature declared;
  private final Set<String> unbatchedInputs = new HashSet<>();

  /** The declared size of the batch axis; negative if it is open. */
  private final long declaredBatchSize;

  private final long rowCount;
  private final LoadBudget budget;
  private final Interpreter interpreter;

  /** Empty if the graph was refused. */
  private final List<Tensor> outputs;

  /** A lowered graph, whose {@code output} concatenates the rows of the signature's outputs. */
  public record Result(Value output, NetworkSignature signature) {}

  /**
   * Lowers a graph.
   *
   * @param tracedRowCount the batch size to assume if no input fixes one, or 0
   * @param assumedBatchSize the size to assume for the open batch axis, or 0
   */
  private Lowering(
      OnnxModel model,
      EngineOptions options,
      Map<String, List<Integer>> shapes,
      List<String> outputNames,
      ConstantPool pool,
      long tracedRowCount,
      long assumedBatchSize) {
    this.model = model;
    this.outputNames = outputNames;
    inputs = model.inputs();
    List<String> names = inputs.stream().map(OnnxModel.Input::name).toList();
    require(
        Set.copyOf(names).size() == names.size(), "input names must be distinct, got %s", names);
    List<Network.Input> listed = new ArrayList<>();
    for (OnnxModel.Input input : inputs) {
      List<Long> dims = new ArrayList<>(input.dims());
      if (assumedBatchSize > 0 && options.getFrequency(input.name()) == Frequency.PER_EVALUATION) {
        dims.set(0, assumedBatchSize);
      }
      listed.add(new Network.Input(input.name(), input.type().isIntegral(), dims));
    }
    declared = NetworkSignature.resolve(listed, options, shapes);
    declaredBatchSize = getLeadingSize(findInput(declared.perEvaluation().getFirst()));
    for (Condition tensor : declared.perBind()) {
      int rank = findInput(tensor).dims().size();
      if (tensor.shape().size() == rank && (rank > 0 || declaredBatchSize > 1)) {
        unbatchedInputs.add(tensor.name());
      }
    }
    TreeSet<Long> batchSizes = new TreeSet<>();
    for (OnnxModel.Input input : inputs) {
      // A per-step input of size 1 serves any batch; any other fixed size fixes the batch.
      boolean perStep = options.getFrequency(input.name()) == Frequency.PER_STEP;
      if (!unbatchedInputs.contains(input.name()) && getLeadingSize(input) > (perStep ? 1 : 0)) {
        batchSizes.add(getLeadingSize(input));
      }
    }
    rowCount = batchSizes.isEmpty() ? tracedRowCount : batchSizes.first();
    budget = new LoadBudget(model.bytes(), pool);
    interpreter = new Interpreter(model, rowCount > 1 ? rowCount : 0, budget);
    refuseUnless(
        batchSizes.size() <= 1, "the inputs must have one fixed batch size, got " + batchSizes);
    refuseUnless(
        model.opset() >= OLDEST_OPSET && model.opset() <= NEWEST_OPSET,
        "opset must be from " + OLDEST_OPSET + " to " + NEWEST_OPSET + ", got " + model.opset());
    outputs = interpreter.run(createInputTensors(), outputNames);
  }

  /** Opens a model in {@code arena}, and lowers all of its outputs. */
  public static Lowering of(
      Path onnx, EngineOptions options, Map<String, List<Integer>> shapes, Arena arena) {
    OnnxModel model = new OnnxModel(onnx, arena);
    return of(model, options, shapes, model.graph().outputs(), new ConstantPool(arena));
  }

  /**
   * Lowers a model.
   *
   * @throws IllegalArgumentException if an argument does not match it, or no engine should run it
   */
  public static Lowering of(
      OnnxModel model,
      EngineOptions options,
      Map<String, List<Integer>> givenShapes,
      List<String> outputNames,
      ConstantPool pool) {
    if (outputNames.isEmpty() || !model.graph().outputs().containsAll(outputNames)) {
      throw Checks.invalid(
          "outputs must be one or more of %s, got %s", model.graph().outputs(), outputNames);
    }
    var shapes = UnbatchedInputs.inferShapes(model.inputs(), options, givenShapes);
    Lowering lowering = new Lowering(model, options, shapes, outputNames, pool, 0, 0);
    int traced = lowering.interpreter.tracedBatch();
    if (lowering.rowCount == 0 && traced > 0) {
      lowering = new Lowering(model, options, shapes, outputNames, pool, traced, 0);
    }
    if (!lowering.hasBatchedOutputs() && lowering.declaredBatchSize < 0) {
      // The export may have left the batch axis open in one input, and fixed in another.
      for (OnnxModel.Input input : lowering.inputs) {
        long size = getLeadingSize(input);
        if (lowering.unbatchedInputs.contains(input.name()) && size > 1) {
          Lowering fixed = new Lowering(model, options, shapes, outputNames, pool, 0, size);
          return fixed.hasBatchedOutputs() ? fixed : lowering;
        }
      }
    }
    return lowering;
  }

  /** Returns what holds for any engine. */
  GraphMetadata getMetadata() {
    boolean quantizes = false;
    boolean halfPrecision = inputs.stream().anyMatch(input -> input.type() == TensorType.FLOAT16);
    for (OnnxNode node : model.allNodes()) {
      quantizes |= node.operator().contains("DynamicQuantize");
      halfPrecision |=
          node.operator().equals("Cast") && HALF_TYPE_CODES.contains(node.integer("to", 0));
    }
    return new GraphMetadata(inferLabelRanges(), rowCount, quantizes, halfPrecision);
  }

  /**
   * Returns the graph before any rewrite.
   *
   * @throws UnsupportedModelException if the native engine cannot run it
   */
  public Result getResult() {
    if (outputs.isEmpty()) {
      throw Objects.requireNonNull(interpreter.refusal());
    }
    require(
        outputs.stream().noneMatch(output -> output.type().isIntegral()),
        "outputs %s must be floating-point, got %s",
        outputNames,
        outputs.stream().map(Tensor::type).toList());
    require(
        hasBatchedOutputs(),
        "outputs %s must have the batch axis first, got shapes %s",
        outputNames,
        outputs.stream().map(Tensor::shape).toList());
    List<Condition> tensors = new ArrayList<>();
    List<Value> rows = new ArrayList<>();
    for (Tensor output : outputs) {
      Shape shape = output.shape();
      List<Integer> rowShape = IntStream.range(1, shape.rank()).mapToObj(shape::dim).toList();
      tensors.add(new Condition(outputNames.get(tensors.size()), rowShape, false, 0));
      Value row = output.toRowMajorValue();
      rows.add(outputs.size() == 1 ? row : Rearrange.regrouped(row, row.width()));
    }
    return new Result(Value.concat(rows), inferLabelRanges().withOutputs(tensors));
  }

  /**
   * Describes a node that releases up to 0.2.0 lowered to other results, or that is now refused.
   */
  public Optional<String> findCorrectedNode() {
    UnsupportedModelException refusal = interpreter.refusal();
    return refusal == null
        ? interpreter.correctedNodes().stream().findFirst().map(OnnxNode::toString)
        : Optional.ofNullable(refusal.getMessage());
  }

  private boolean hasBatchedOutputs() {
    return !outputs.isEmpty()
        && outputs.stream()
            .map(Tensor::shape)
            .allMatch(shape ->
                shape.rank() > 0 && shape.dim(0) == 1 && (rowCount == 1 || shape.isBatchAxis(0)));
  }

  private NetworkSignature inferLabelRanges() {
    return LabelRanges.infer(declared, tensor -> findInput(tensor).type(), interpreter);
  }

  private void refuseUnless(boolean condition, String reason) {
    if (!condition) {
      interpreter.note(refuse(reason));
    }
  }

  private OnnxModel.Input findInput(Condition tensor) {
    return inputs.stream()
        .filter(input -> input.name().equals(tensor.name()))
        .findFirst()
        .orElseThrow();
  }

  private static long getLeadingSize(OnnxModel.Input input) {
    return input.dims().isEmpty() ? 1 : input.dims().getFirst();
  }

  /** Maps each frequency to a kind of source, from which every value's dependence follows. */
  private Map<String, Tensor> createInputTensors() {
    Map<String, Tensor> tensors = new HashMap<>();
    int index = 0;
    for (Condition tensor : declared.perStep()) {
      Value value = Value.of(new Source.OfTime(1, new Source.StepInput(index++)));
      tensors.put(tensor.name(), createInputTensor(tensor, value, true));
    }
    index = 0;
    for (Condition tensor : declared.perBind()) {
      Value value = Value.condition(index++, tensor.width());
      tensors.put(tensor.name(), createInputTensor(tensor, value, false));
    }
    Value state = Value.state(declared.evaluationWidth());
    int offset = 0;
    for (Condition tensor : declared.perEvaluation()) {
      Value value = state.slice(offset, offset + tensor.width());
      tensors.put(tensor.name(), createInputTensor(tensor, value, false));
      offset += tensor.width();
    }
    return tensors;
  }

  private Tensor createInputTensor(Condition tensor, Value value, boolean perStep) {
    OnnxModel.Input input = findInput(tensor);
    TensorType type = input.type();
    refuseUnless(type != TensorType.FLOAT16, "input '" + input.name() + "' must not be float16");
    boolean unbatched = unbatchedInputs.contains(input.name());
    int[] dims = new int[input.dims().size()];
    Arrays.setAll(
        dims,
        axis ->
            unbatched ? tensor.shape().get(axis) : axis == 0 ? 1 : tensor.shape().get(axis - 1));
    boolean shared =
        unbatched || rowCount == 1 || dims.length == 0 || (perStep && getLeadingSize(input) == 1);
    Shape shape = new Shape(dims, shared ? Shape.NO_BATCH : 0, 1);
    IntegerRange range =
        type.bytes() < Integer.BYTES
            ? IntegerRange.of(type)
            : perStep ? IntegerRange.TIME : IntegerRange.within(IntegerRange.MAX_EXACT);
    return perStep
        ? Tensor.of(budget, Shape.of(), type, value, range).broadcastTo(shape)
        : Tensor.of(budget, shape, type, value, range);
  }
}
