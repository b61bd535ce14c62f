package dev.backdrift.nativescore.lower;

import static com.google.protobuf.ByteString.copyFromUtf8;
import static dev.backdrift.nativescore.lower.GraphBuilder.with;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import dev.backdrift.nativescore.onnx.OnnxFiles;
import dev.backdrift.nativescore.onnx.Wire;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class OnnxFilesTest {
  @TempDir Path root;
  private Path folder;

  @BeforeEach
  void makeFolder() throws IOException {
    folder = Files.createDirectory(root.resolve("model"));
    Files.write(root.resolve("outside.bin"), new byte[16]);
  }

  @Test
  void listsWeightsFilesAlsoThroughALinkToTheFolder() throws IOException {
    Files.write(Files.createDirectory(folder.resolve("sub")).resolve("w.bin"), new byte[16]);
    modelWith("./sub/w.bin");
    Path link = Files.createSymbolicLink(root.resolve("link"), folder);
    assertThat(OnnxFiles.of(link.resolve("model.onnx")))
        .containsExactly(link.resolve("model.onnx"), link.resolve("sub/w.bin"));
  }

  @Test
  void aMissingOrShortWeightsFileIsNamed() throws IOException {
    assertRefused(modelWith("w.bin"), "w.bin is missing");
    Files.write(folder.resolve("w.bin"), new byte[15]);
    assertRefused(modelWith("w.bin"), "w.bin has 15 bytes");
  }

  @Test
  void weightsOutsideTheFolderAreRefused() throws IOException {
    Path outside = root.resolve("outside.bin");
    Files.createSymbolicLink(folder.resolve("link.bin"), outside);
    Files.createSymbolicLink(folder.resolve("up"), root);
    for (String location : List.of("../outside.bin", "" + outside, "link.bin", "up/outside.bin")) {
      assertRefused(modelWith(location), "outside the model directory");
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"attribute", "subgraph", "function", "sparse"})
  void everyPlaceThatHoldsATensorIsChecked(String place) throws IOException {
    Wire.Tensor.Builder tensor = external("../outside.bin");
    GraphBuilder g = GraphBuilder.denoiser(4);
    ByteString constant =
        GraphBuilder.node("Constant", List.of("c"), with("value", tensor.build()))
            .build()
            .toByteString();
    switch (place) {
      case "attribute" -> g.graph.addNode(constant);
      case "subgraph" ->
          g.op("Loop", with("body", Wire.Graph.newBuilder().addInitializer(tensor).build()));
      case "function" -> g.model.addFunctions(Wire.Function.newBuilder().addNode(constant));
      default -> g.graph.addSparseInitializer(Wire.SparseTensor.newBuilder().setIndices(tensor));
    }
    assertRefused(g.write("sample", folder), "outside the model directory");
  }

  @Test
  void limitsOnNodesAndNestingHold() throws IOException {
    GraphBuilder wide = GraphBuilder.denoiser(4);
    wide.graph.addAllNode(Collections.nCopies(100_001, ByteString.EMPTY));
    assertRefused(wide.write("sample", folder), "100000 graph nodes");

    GraphBuilder deep = GraphBuilder.denoiser(4);
    for (int depth = 0; depth < 1000; depth++) {
      Wire.Graph inner = deep.graph.build();
      deep = GraphBuilder.denoiser(4);
      deep.op("If", with("then_branch", inner));
    }
    assertRefused(deep.write("sample", folder), "nesting limit of 32");
  }

  @Test
  void otherFilesAreNamedAsUnsound() throws IOException {
    Path onnx = folder.resolve("model.onnx");
    assertRefused(onnx, "model.onnx is missing");
    byte[] whole = Files.readAllBytes(ExportsTest.exports().getFirst());
    assertRefused(Files.write(onnx, Arrays.copyOf(whole, whole.length / 2)), "not a valid ONNX");
    assertRefused(Files.write(onnx, new byte[0]), "not a valid ONNX");
    assertRefused(Files.writeString(onnx, "version https://git-lfs\n"), "not a valid ONNX");
  }

  private Path modelWith(String location) throws IOException {
    GraphBuilder g = GraphBuilder.denoiser(4);
    return g.write(g.op("Add", "sample", g.store(external(location))), folder);
  }

  private static Wire.Tensor.Builder external(String location) {
    return GraphBuilder.tensor(GraphBuilder.FLOAT, 4)
        .setDataLocation(1)
        .addExternalData(entry("location", location))
        .addExternalData(entry("length", "16"));
  }

  private static Wire.Entry.Builder entry(String key, String value) {
    return Wire.Entry.newBuilder().setKey(copyFromUtf8(key)).setValue(copyFromUtf8(value));
  }

  /** The error must not be the kind after which another engine is tried. */
  private static void assertRefused(Path onnx, String cause) {
    assertThatThrownBy(() -> OnnxFiles.of(onnx)).hasMessageContaining(cause);
    assertThatThrownBy(() -> ModelInputs.load(onnx))
        .isExactlyInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining(cause);
  }
}
