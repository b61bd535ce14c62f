package dev.backdrift.pipeline;

import static org.assertj.core.api.Assertions.assertThat;

import com.google.protobuf.ByteString;
import com.google.protobuf.UnknownFieldSet;
import dev.backdrift.sampler.Sampler;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The application chooses the heap and the collector, and neither may matter. */
class GuestTest {
  private static final int WIDTH = 1024;

  @Test
  void weightsLargerThanTheHeapGiveTheSameEngineAndBits(@TempDir Path folder) throws Exception {
    Files.copy(
        Folders.example("table").resolve("scheduler_config.json"),
        folder.resolve("scheduler_config.json"));
    Files.write(folder.resolve("model.onnx"), mlp(8).toByteArray());
    assertThat(OwnJvm.figures(Digests.class, List.of("-Xms24m", "-Xmx24m"), folder.toString()))
        .containsExactly(
            Digests.of(folder, Precision.FLOAT32), Digests.of(folder, Precision.INT16));
  }

  @ParameterizedTest
  @EnabledOnOs(OS.LINUX)
  @ValueSource(
      strings = {"-XX:+UseZGC", "-XX:+UseG1GC -XX:+DisableExplicitGC -XX:MaxDirectMemorySize=1m"})
  void tablesAreBoundedAndFreedWithoutTheCollector(String flags) throws Exception {
    List<Long> kilobytes =
        OwnJvm.figures(
            Tables.class,
            List.of((flags + " -XX:TieredStopAtLevel=1").split(" ")),
            Folders.example("digits").toString());
    assertThat(kilobytes.get(0)).as("with 30 samplers").isBetween(50_000L, 200_000L);
    assertThat(kilobytes.get(1)).as("after closing, and 15 more loads").isLessThan(60_000);
  }

  static final class Digests {
    private Digests() {}

    static void main(String[] args) {
      Path folder = Path.of(args[0]);
      System.out.println(of(folder, Precision.FLOAT32) + " " + of(folder, Precision.INT16));
    }

    static long of(Path folder, Precision precision) {
      try (Pipeline model = Pipeline.load(folder, LoadOptions.DEFAULT.precision(precision))) {
        assertThat(model.engine()).isEqualTo("native");
        return Arrays.hashCode(model.sampler().steps(5).build().request().seed(1).sample(2));
      }
    }
  }

  /** Each sampler's tables take about 25 MB, and none of them becomes garbage. */
  static final class Tables {
    private static final List<Sampler> KEPT = new ArrayList<>();

    private Tables() {}

    static void main(String[] args) throws IOException {
      Path folder = Path.of(args[0]);
      build(folder, 1);
      long before = OwnJvm.residentKilobytes();
      long open = build(folder, 30);
      for (int load = 0; load < 15; load++) {
        build(folder, 1);
      }
      System.out.println((open - before) + " " + (OwnJvm.residentKilobytes() - before));
    }

    private static long build(Path folder, int samplers) throws IOException {
      try (Pipeline model = Pipeline.load(folder)) {
        for (int i = 0; i < samplers; i++) {
          KEPT.add(model.sampler().steps(1000 - i).build());
        }
        return OwnJvm.residentKilobytes();
      }
    }
  }

  /** Returns an ONNX model of layers that take 4 MB each. The numbers are the standard's fields. */
  private static ByteString mlp(int layers) {
    Random random = new Random(1);
    List<Object> graph = new ArrayList<>();
    String last = "sample";
    for (int i = 0; i < layers; i++) {
      ByteBuffer weights = ByteBuffer.allocate(4 * WIDTH * WIDTH).order(ByteOrder.LITTLE_ENDIAN);
      while (weights.hasRemaining()) {
        weights.putFloat((random.nextFloat() - 0.5f) / 16);
      }
      ByteString bytes = ByteString.copyFrom(weights.array());
      graph.addAll(List.of(5, message(1, WIDTH, 1, WIDTH, 2, 1, 8, "w" + i, 9, bytes)));
      graph.addAll(List.of(1, message(1, last, 1, "w" + i, 2, "sum" + i, 4, "MatMul")));
      last = "layer" + i;
      graph.addAll(List.of(1, message(1, "sum" + i, 2, last, 4, "Tanh")));
    }
    ByteString rows = message(2, "rows");
    ByteString matrix = message(1, message(1, 1, 2, message(1, rows, 1, message(1, WIDTH))));
    ByteString list = message(1, message(1, 1, 2, message(1, rows)));
    graph.addAll(List.of(11, message(1, "sample", 2, matrix), 11, message(1, "timestep", 2, list)));
    graph.addAll(List.of(12, message(1, last, 2, matrix)));
    return message(1, 8, 8, message(2, 17), 7, message(graph.toArray()));
  }

  /** Encodes pairs of a field's number and its value. */
  private static ByteString message(Object... fields) {
    UnknownFieldSet.Builder message = UnknownFieldSet.newBuilder();
    for (int i = 0; i < fields.length; i += 2) {
      int number = (Integer) fields[i];
      switch (fields[i + 1]) {
        case Integer value -> message.mergeVarintField(number, value);
        case String text ->
            message.mergeLengthDelimitedField(number, ByteString.copyFromUtf8(text));
        case Object bytes -> message.mergeLengthDelimitedField(number, (ByteString) bytes);
      }
    }
    return message.build().toByteString();
  }
}
