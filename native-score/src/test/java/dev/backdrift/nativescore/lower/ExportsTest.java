package dev.backdrift.nativescore.lower;

import static org.assertj.core.api.Assertions.assertThat;

import ai.onnxruntime.OrtException;
import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.Dependence;
import dev.backdrift.nativescore.network.LinearLayer;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Unary;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.rewrite.Graphs;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** The files that the scripts in {@code src/test/python} write. */
class ExportsTest {
  static final Path FOLDER =
      Path.of(System.getProperty("backdrift.root"), "native-score/src/test/resources/exports");

  static List<Path> exports() throws IOException {
    return named("");
  }

  @ParameterizedTest
  @MethodSource("exports")
  void runsNativelyAndAgreesWithOnnxRuntime(Path onnx) throws OrtException {
    OnnxRuntimeReference.assertAgrees(onnx, 0, 30, 99);
    BatchInvariance.assertSameBits(onnx, 7);
  }

  @Test
  void theFormOfTheTimeBatchAndWeightsChangesNothing() throws IOException {
    List<float[]> outputs = new ArrayList<>();
    for (Path onnx : named("Times-")) {
      try (ScoreModel model = ModelInputs.load(onnx)) {
        outputs.add(ModelInputs.random(model.signature(), 7, 42, 1).run(model));
      }
    }
    assertThat(outputs)
        .hasSizeGreaterThan(10)
        .allSatisfy(
            output -> assertThat(ModelInputs.error(output, outputs.getFirst())).isLessThan(1e-5));
  }

  @ParameterizedTest
  @CsvSource({
    "AdaptiveNorm, label, 5",
    "OneHot, label, 4",
    "Columns, codes, 5",
    "Columns, keep, 2"
  })
  void learnsTheCountOfCategories(String network, String input, int count) throws IOException {
    assertThat(named(network))
        .isNotEmpty()
        .allSatisfy(onnx ->
            assertThat(GraphMetadata.of(onnx, ModelInputs.OPTIONS, Map.of()).inputs().perBind())
                .filteredOn(condition -> condition.name().equals(input))
                .extracting(Signature.Condition::categories)
                .containsExactly(count));
  }

  @ParameterizedTest
  @CsvSource({
    "Smooth, SILU MISH GELU GELU_TANH, ERF",
    "AdaptiveNorm, GELU SILU Normalize, ERF SIGMOID Reduce SQRT",
    "Gated, Normalize SILU, RECIPROCAL",
    "Kinked, HARD_SWISH CLAMP, MAX MIN",
    "BatchNorm, Dense RELU, MUL SUB DIV",
    "TimeTable, SOFTPLUS, Select LESS",
    "Skips, SILU, Concat DIV",
    "Rotary, Attention Normalize, Softmax BatchMatMul Select",
    "FusedRotary, Attention, Softmax BatchMatMul Select",
    "Windows, Attention, Softmax BatchMatMul",
    "Prompted2D, Attention GroupMoments, Softmax BatchMatMul",
    "LinearAttention, Attention BatchMatMul Normalize, SIGMOID"
  })
  void decomposedOperatorsAreFused(String network, String present, String absent)
      throws IOException {
    assertThat(named(network))
        .isNotEmpty()
        .allSatisfy(onnx ->
            assertThat(operationsInLoop(onnx))
                .as("%s", onnx.getFileName())
                .contains(present.split(" "))
                .doesNotContain(absent.split(" ")));
  }

  @ParameterizedTest
  @CsvSource({"Seeing, 1", "Prompted2D, 8", "Rotary, 1"})
  void layersOnTheConditionsLeaveTheLoop(String network, int atLeast) throws IOException {
    assertThat(named(network))
        .isNotEmpty()
        .allSatisfy(onnx ->
            assertThat(
                    ModelInputs.<List<Value>>withNetwork(
                        onnx, net -> Graphs.sortTopologically(net.output())))
                .filteredOn(value -> value.operation() instanceof LinearLayer)
                .extracting(Value::dependence)
                .doesNotContain(Dependence.TIME.and(Dependence.CONDITIONS))
                .filteredOn(Dependence.CONDITIONS::equals)
                .hasSizeGreaterThanOrEqualTo(atLeast));
  }

  /** Names the functions, or else the kinds of operation, that every step may have to run. */
  static List<String> operationsInLoop(Path onnx) {
    return ModelInputs.withNetwork(onnx, network -> Graphs.sortTopologically(network.output()))
        .stream()
        .filter(
            v -> v.dependence().state() || (v.dependence().time() && v.dependence().conditions()))
        .map(value ->
            switch (value.operation()) {
              case Unary unary -> unary.function().name();
              case Binary binary -> binary.function().name();
              case Operation other -> other.getClass().getSimpleName();
            })
        .toList();
  }

  private static List<Path> named(String prefix) throws IOException {
    try (Stream<Path> files = Files.list(FOLDER)) {
      return files
          .filter(file -> file.getFileName().toString().matches(prefix + ".*\\.onnx"))
          .sorted()
          .toList();
    }
  }
}
