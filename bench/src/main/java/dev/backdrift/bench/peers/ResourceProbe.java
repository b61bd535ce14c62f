package dev.backdrift.bench.peers;

import dev.backdrift.analysis.timing.Trial;
import dev.backdrift.bench.peers.SupertonicWorkload.Utterance;
import dev.backdrift.nativescore.NativeEngine;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.InputRoles;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import tools.jackson.jr.ob.JSON;

/** Measures time and memory in a JVM of its own, whose resident set holds nothing else. */
public final class ResourceProbe {
  /** A measurement's time and memory. */
  record Usage(double seconds, long bytes) {}

  private ResourceProbe() {}

  /** Returns the median extra time of a shape's first call, and the memory that all shapes add. */
  static Usage measureNewShapes(BenchmarkContext context, Path directory, int shapeCount)
      throws IOException {
    // A heap that is resident from the start leaves native memory as the only change in RssAnon.
    List<String> options = List.of("-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch");
    return runProcess(context, options, "shapes", directory, shapeCount);
  }

  /** Returns the time of loading a UNet for 512 x 512 images, and the process's peak memory. */
  static Usage measureLoading(BenchmarkContext context, Path onnx, boolean natively)
      throws IOException {
    String config = Files.readString(onnx.resolveSibling("config.json"));
    int textWidth =
        Integer.parseInt(String.valueOf(JSON.std.mapFrom(config).get("cross_attention_dim")));
    return runProcess(context, List.of(), natively ? "native" : "onnxruntime", onnx, textWidth);
  }

  private static Usage runProcess(
      BenchmarkContext context, List<String> options, String mode, Path model, int size)
      throws IOException {
    Path output = context.tempDirectory().resolve("usage.txt");
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(options);
    command.addAll(
        List.of("--add-modules=jdk.incubator.vector", "--enable-native-access=ALL-UNNAMED"));
    command.addAll(List.of("-cp", System.getProperty("java.class.path")));
    command.addAll(
        List.of(ResourceProbe.class.getName(), output.toString(), mode, model.toString()));
    context.createProcessTrial(command, Integer.toString(size)).bestSeconds(0);
    List<String> lines = Files.readAllLines(output);
    return new Usage(Double.parseDouble(lines.get(0)), Long.parseLong(lines.get(1)));
  }

  /** Takes the output file, the mode, the model, and the shape count or the text's width. */
  public static void main(String[] args) throws IOException {
    Path model = Path.of(args[2]);
    int size = Integer.parseInt(args[3]);
    Usage usage =
        args[1].equals("shapes") ? runShapes(model, size) : loadUnet(model, args[1], size);
    Files.write(
        Path.of(args[0]), List.of(Double.toString(usage.seconds), Long.toString(usage.bytes)));
  }

  private static Usage runShapes(Path directory, int shapeCount) throws IOException {
    SupertonicWorkload workload = new SupertonicWorkload();
    Utterance reference = workload.readReferenceRequest(directory.resolve("reference"));
    Random random = new Random(0);
    List<GraphRunner> graphs =
        workload.graphFiles().stream()
            .<GraphRunner>map(file -> new NativeGraph(directory.resolve(file)))
            .toList();
    try {
      // One shape has run, so the weights are packed. The shapes that warm up the JVM are counted.
      workload.runRequest(graphs, reference);
      long bytesBefore = measureLiveBytes();
      double[] extraSeconds = new double[shapeCount];
      for (int i = 0; i < shapeCount; i++) {
        // The lengths fall, so that the shortest calls, with the least noise, are the warm ones.
        int tokenCount = 8 + shapeCount - i;
        Utterance utterance =
            SupertonicWorkload.createUtterance(
                reference,
                tokenCount < reference.ids().shape()[1] ? tokenCount : tokenCount + 1,
                random);
        Utterance other =
            SupertonicWorkload.createUtterance(reference, (int) utterance.ids().shape()[1], random);
        extraSeconds[i] =
            Trial.of(() -> workload.runRequest(graphs, utterance)).bestSeconds(0)
                - Trial.of(() -> workload.runRequest(graphs, other)).bestSeconds(0);
      }
      double[] warm = Arrays.stream(extraSeconds).skip(shapeCount / 2).sorted().toArray();
      return new Usage(warm[warm.length / 2], measureLiveBytes() - bytesBefore);
    } finally {
      graphs.forEach(GraphRunner::close);
    }
  }

  private static Usage loadUnet(Path onnx, String engine, int textWidth) throws IOException {
    InputRoles roles =
        new InputRoles(
            "sample",
            "timestep",
            Map.of("sample", List.of(4, 64, 64), "encoder_hidden_states", List.of(77, textWidth)));
    long start = System.nanoTime();
    Runnable close =
        engine.equals("native")
            ? new NativeEngine().loadScoreModel(onnx, roles, EngineOptions.DEFAULT)::close
            : new OnnxRuntimeGraph(onnx)::close;
    Usage usage = new Usage(1e-9 * (System.nanoTime() - start), readProcessStatus("VmHWM"));
    close.run();
    return usage;
  }

  private static long measureLiveBytes() throws IOException {
    ManagementFactory.getMemoryMXBean().gc();
    return readProcessStatus("RssAnon")
        + ManagementFactory.getMemoryMXBean().getHeapMemoryUsage().getUsed();
  }

  /** Returns a field of /proc/self/status, in bytes. */
  private static long readProcessStatus(String field) throws IOException {
    return Files.readAllLines(Path.of("/proc/self/status")).stream()
        .filter(line -> line.startsWith(field + ":"))
        .mapToLong(line -> 1024 * Long.parseLong(line.replaceAll("\\D", "")))
        .findFirst()
        .orElseThrow();
  }
}
