package dev.backdrift.bench.peers;

import static java.lang.foreign.ValueLayout.ADDRESS;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.nio.file.DirectoryStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** A graph on OpenVINO's CPU plug-in, through its C API. */
@SuppressWarnings("restricted")
final class OpenVinoGraph implements GraphRunner {
  /** {@code ov_shape_t}: a rank, and a pointer to the dimensions. */
  private static final MemoryLayout SHAPE = MemoryLayout.structLayout(JAVA_LONG, ADDRESS);

  private static final String COMPILE = "ov_core_compile_model_from_file";
  private static final String SET_SHAPE = "ov_tensor_set_shape";

  private final SymbolLookup library;
  private final Map<String, MethodHandle> functions = new HashMap<>();
  private final MemorySegment core;
  private final MemorySegment model;
  private final MemorySegment request;

  /** Loads the library from the conda prefix {@code peers}. */
  OpenVinoGraph(Path onnx, Path peers) {
    try (DirectoryStream<Path> files =
            Files.newDirectoryStream(peers.resolve("lib"), "libopenvino_c.so*");
        Arena arena = Arena.ofConfined()) {
      var candidates = files.iterator();
      if (!candidates.hasNext()) {
        throw new IllegalStateException("libopenvino_c.so is missing from " + peers.resolve("lib"));
      }
      library = SymbolLookup.libraryLookup(candidates.next(), Arena.global());
      MemorySegment result = arena.allocate(ADDRESS);
      call("ov_core_create", result);
      core = result.get(ADDRESS, 0);
      List<String> properties =
          List.of("INFERENCE_NUM_THREADS", "1", "INFERENCE_PRECISION_HINT", "f32");
      List<Object> arguments =
          new ArrayList<>(
              List.of(
                  core,
                  arena.allocateFrom(onnx.toString()),
                  arena.allocateFrom("CPU"),
                  (long) properties.size(),
                  result));
      properties.forEach(text -> arguments.add(arena.allocateFrom(text)));
      call(COMPILE, arguments.toArray());
      model = result.get(ADDRESS, 0);
      call("ov_compiled_model_create_infer_request", model, result);
      request = result.get(ADDRESS, 0);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public List<HostTensor> run(Map<String, HostTensor> inputs, List<String> outputNames) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment shape = arena.allocate(SHAPE);
      inputs.forEach((name, input) -> {
        MemorySegment tensor = getTensor(name, arena);
        shape.set(JAVA_LONG, 0, input.shape().length);
        shape.set(ADDRESS, Long.BYTES, arena.allocateFrom(JAVA_LONG, input.shape()));
        call(SET_SHAPE, tensor, shape);
        input.copyTo(getData(tensor, arena));
        free("ov_tensor_free", tensor);
      });
      call("ov_infer_request_infer", request);
      List<HostTensor> outputs = new ArrayList<>();
      for (String name : outputNames) {
        MemorySegment tensor = getTensor(name, arena);
        call("ov_tensor_get_shape", tensor, shape);
        MemorySegment dims =
            shape.get(ADDRESS, Long.BYTES).reinterpret(Long.BYTES * shape.get(JAVA_LONG, 0));
        outputs.add(
            new HostTensor(getData(tensor, arena).toArray(JAVA_FLOAT), dims.toArray(JAVA_LONG)));
        call("ov_shape_free", shape);
        free("ov_tensor_free", tensor);
      }
      return outputs;
    }
  }

  private MemorySegment getTensor(String name, Arena arena) {
    MemorySegment result = arena.allocate(ADDRESS);
    call("ov_infer_request_get_tensor", request, arena.allocateFrom(name), result);
    return result.get(ADDRESS, 0);
  }

  private MemorySegment getData(MemorySegment tensor, Arena arena) {
    MemorySegment result = arena.allocate(ADDRESS);
    call("ov_tensor_get_byte_size", tensor, result);
    long byteSize = result.get(JAVA_LONG, 0);
    call("ov_tensor_data", tensor, result);
    return result.get(ADDRESS, 0).reinterpret(byteSize);
  }

  /** Calls a function that returns an {@code ov_status_e}. */
  private void call(String name, Object... arguments) {
    MemoryLayout[] layouts =
        Arrays.stream(arguments)
            .map(argument -> argument instanceof Long ? JAVA_LONG : ADDRESS)
            .toArray(MemoryLayout[]::new);
    if (name.equals(SET_SHAPE)) {
      layouts[1] = SHAPE; // Passed by value.
    }
    int status = (int) invoke(name, FunctionDescriptor.of(JAVA_INT, layouts), arguments);
    if (status != 0) {
      var message = (MemorySegment) invoke("ov_get_last_err_msg", FunctionDescriptor.of(ADDRESS));
      String detail =
          message.address() == 0 ? "" : message.reinterpret(Long.MAX_VALUE).getString(0);
      throw new IllegalStateException("%s returned status %d: %s".formatted(name, status, detail));
    }
  }

  private void free(String name, MemorySegment object) {
    invoke(name, FunctionDescriptor.ofVoid(ADDRESS), object);
  }

  private Object invoke(String name, FunctionDescriptor descriptor, Object... arguments) {
    Linker.Option[] options =
        name.equals(COMPILE)
            ? new Linker.Option[] {Linker.Option.firstVariadicArg(5)}
            : new Linker.Option[0];
    MethodHandle function =
        functions.computeIfAbsent(
            name,
            _ ->
                Linker.nativeLinker()
                    .downcallHandle(library.findOrThrow(name), descriptor, options));
    try {
      return function.invokeWithArguments(arguments);
    } catch (Throwable e) {
      throw new IllegalStateException("the call of " + name + " failed", e);
    }
  }

  @Override
  public void close() {
    free("ov_infer_request_free", request);
    free("ov_compiled_model_free", model);
    free("ov_core_free", core);
  }
}
