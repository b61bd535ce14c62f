package dev.backdrift.nativescore.lower.op;

import static dev.backdrift.nativescore.data.Unsupported.refuse;
import static dev.backdrift.nativescore.network.BinaryFunction.ADD;
import static dev.backdrift.nativescore.network.BinaryFunction.DIV;
import static dev.backdrift.nativescore.network.BinaryFunction.EQUAL;
import static dev.backdrift.nativescore.network.BinaryFunction.LESS;
import static dev.backdrift.nativescore.network.BinaryFunction.LESS_OR_EQUAL;
import static dev.backdrift.nativescore.network.BinaryFunction.MAX;
import static dev.backdrift.nativescore.network.BinaryFunction.MIN;
import static dev.backdrift.nativescore.network.BinaryFunction.MUL;
import static dev.backdrift.nativescore.network.BinaryFunction.PRELU;
import static dev.backdrift.nativescore.network.BinaryFunction.SUB;

import dev.backdrift.nativescore.data.TensorType;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.onnx.OnnxNode;
import dev.backdrift.nativescore.tensor.Concatenation;
import dev.backdrift.nativescore.tensor.Tensor;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.util.List;
import java.util.Locale;

/** The table of operators. It is a switch, as a map of lambdas would be slow to start. */
public final class Operators {
  public static final String UNKNOWN = "the operator is not supported by the native engine";

  private Operators() {}

  /**
   * Returns the outputs of a node that {@link OperatorSchema} accepts, or the tensors of a
   * sequence. The interpreter handles {@code If} and {@code SequenceAt}.
   */
  public static List<Tensor> apply(NodeCall call) {
    try {
      return switch (call.node().operator()) {
        case "Split" -> DataMovementOperators.split(call);
        case "SplitToSequence" -> DataMovementOperators.splitToSequence(call);
        default -> List.of(applySingleOutput(call));
      };
    } catch (UnsupportedModelException e) {
      throw refuse(e.getMessage() + call.describeInputs());
    }
  }

  private static Tensor applySingleOutput(NodeCall call) {
    OnnxNode node = call.node();
    String name = node.operator();
    return switch (name) {
      case "Constant" -> ConstantOperators.constant(call);
      case "ConstantOfShape" -> ConstantOperators.constantOfShape(call);
      case "Range" -> ConstantOperators.range(call);
      case "Shape" -> ConstantOperators.shape(call);
      case "Size" -> ConstantOperators.size(call);

      case "Identity", "Dropout" -> call.input(0);
      case "Reshape" -> ReshapeOperators.reshape(call);
      case "Flatten" -> ReshapeOperators.flatten(call);
      case "Squeeze" -> ReshapeOperators.squeeze(call);
      case "Unsqueeze" -> ReshapeOperators.unsqueeze(call);

      case "Transpose" -> DataMovementOperators.transpose(call);
      case "Expand" -> DataMovementOperators.expand(call);
      case "Tile" -> DataMovementOperators.tile(call);
      case "Concat" -> Concatenation.concat(call.inputs(), node.integer("axis"));
      case "Slice" -> DataMovementOperators.slice(call);
      case "Pad" -> DataMovementOperators.pad(call);
      case "DepthToSpace" -> DataMovementOperators.pixelShuffle(call, true);
      case "SpaceToDepth" -> DataMovementOperators.pixelShuffle(call, false);
      case "Trilu" -> DataMovementOperators.trilu(call);

      case "Gather" ->
          IndexingOperators.gather(call, call.input(0), call.input(1), node.integer("axis", 0));
      case "GatherElements" -> IndexingOperators.gatherElements(call);
      case "GatherND" -> IndexingOperators.gatherNd(call);
      case "ScatterND" -> IndexingOperators.scatterNd(call);
      case "ScatterElements" -> IndexingOperators.scatterElements(call);
      case "EyeLike" -> ConstantOperators.createIdentityMatrix(call);
      case "OneHot" -> IndexingOperators.oneHot(call);

      case "Add", "Sum" -> ArithmeticOperators.fold(ADD, call.inputs());
      case "Sub" -> call.input(0).apply(SUB, call.input(1));
      case "Mul" -> call.input(0).apply(MUL, call.input(1));
      case "Div" -> call.input(0).apply(DIV, call.input(1));
      case "Min", "And" -> ArithmeticOperators.fold(MIN, call.inputs());
      case "Max", "Or" -> ArithmeticOperators.fold(MAX, call.inputs());
      case "Mean" ->
          ArithmeticOperators.fold(ADD, call.inputs()).apply(DIV, call.arguments().size());
      case "Mod" -> ArithmeticOperators.mod(call);
      case "Pow" -> ArithmeticOperators.pow(call);
      case "Clip" -> ArithmeticOperators.clip(call);
      case "PRelu" -> call.floatInput().apply(PRELU, call.input(1));
      case "Equal" -> call.input(0).apply(EQUAL, call.input(1));
      case "Less" -> call.input(0).apply(LESS, call.input(1));
      case "LessOrEqual" -> call.input(0).apply(LESS_OR_EQUAL, call.input(1));
      case "Greater" -> call.input(1).apply(LESS, call.input(0));
      case "GreaterOrEqual" -> call.input(1).apply(LESS_OR_EQUAL, call.input(0));
      case "Not" -> ArithmeticOperators.not(call.input(0));
      case "Xor" -> ArithmeticOperators.not(call.input(0).apply(EQUAL, call.input(1)));
      case "IsInf" -> ArithmeticOperators.isInfinite(call);
      case "IsNaN" -> ArithmeticOperators.not(call.floatInput().apply(EQUAL, call.floatInput()));
      case "Where" -> call.input(0).select(call.input(1), call.input(2));
      case "Cast" -> ArithmeticOperators.cast(call.input(0), TensorType.of(node.integer("to")));
      case "CastLike" -> ArithmeticOperators.cast(call.input(0), call.input(1).type());

      case "Abs", "Neg", "Sign", "Relu" -> call.input(0).apply(toUnaryFunction(name));
      case "Ceil", "Floor", "Round", "Sqrt", "Reciprocal", "Exp", "Log", "Sin", "Cos", "Erf" ->
          call.floatInput().apply(toUnaryFunction(name));
      case "Tanh", "Sigmoid", "Softplus", "Softsign", "Mish" ->
          call.floatInput().apply(toUnaryFunction(name));
      case "Tan" ->
          call.floatInput()
              .apply(UnaryFunction.SIN)
              .apply(DIV, call.floatInput().apply(UnaryFunction.COS));
      case "Atan" -> ArithmeticOperators.computeArctangent(call.input(0));
      case "HardSwish" -> call.floatInput().apply(UnaryFunction.HARD_SWISH);
      case "LeakyRelu", "Elu", "Celu", "Selu", "HardSigmoid", "Swish", "ThresholdedRelu", "Gelu" ->
          ArithmeticOperators.activation(call);

      case "Gemm" -> MatMulOperators.gemm(call);
      case "MatMul" -> MatMulOperators.matMul(call);
      case "Einsum" -> MatMulOperators.einsum(call);
      case "Attention" -> AttentionOperators.attention(call);
      case "RotaryEmbedding" -> AttentionOperators.rotaryEmbedding(call);

      case "Conv" -> ConvolutionOperators.convolve(call, false);
      case "ConvTranspose" -> ConvolutionOperators.convolve(call, true);
      case "AveragePool" -> ConvolutionOperators.pool(call, false);
      case "MaxPool" -> ConvolutionOperators.pool(call, true);
      case "GlobalAveragePool" -> ReductionOperators.globalPool(call, false);
      case "GlobalMaxPool" -> ReductionOperators.globalPool(call, true);
      case "DFT" -> SignalOperators.lowerDft(call);
      case "STFT" -> SignalOperators.lowerStft(call);
      case "Col2Im" -> SignalOperators.lowerCol2Im(call);
      case "Resize" -> ResizeOperator.resize(call);

      case "ReduceSum", "ReduceProd", "ReduceMax", "ReduceMin", "ReduceMean" ->
          ReductionOperators.reduce(call);
      case "ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp" ->
          ReductionOperators.reduce(call);
      case "ArgMax" -> ReductionOperators.findExtremeIndex(call, MAX);
      case "ArgMin" -> ReductionOperators.findExtremeIndex(call, MIN);
      case "Softmax" -> ReductionOperators.softmax(call, false);
      case "LogSoftmax" -> ReductionOperators.softmax(call, true);
      case "CumSum" -> ReductionOperators.cumulativeSum(call);

      case "LayerNormalization" -> NormalizationOperators.layerNorm(call, true);
      case "RMSNormalization" -> NormalizationOperators.layerNorm(call, false);
      case "InstanceNormalization" -> NormalizationOperators.instanceNorm(call);
      case "GroupNormalization" -> NormalizationOperators.groupNorm(call);
      case "LpNormalization" -> NormalizationOperators.lpNorm(call);
      case "BatchNormalization" -> NormalizationOperators.batchNorm(call);

      default -> throw new IllegalStateException(name + " has a schema but no lowering");
    };
  }

  private static UnaryFunction toUnaryFunction(String operator) {
    return UnaryFunction.valueOf(operator.toUpperCase(Locale.ROOT));
  }
}
