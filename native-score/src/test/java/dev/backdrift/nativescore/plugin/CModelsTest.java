package dev.backdrift.nativescore.plugin;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;

import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.ScoreModel.Time;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.model.Signature.Condition;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class CModelsTest {
  private static final Path PHASES = Path.of("src/test/plugin/phases.c");
  private static final int LIVE = 2;
  private static final int OVERLAPS = 3;

  @TempDir static Path temp;
  private static Path library;

  @BeforeAll
  static void compileOnce() throws Exception {
    library = compile(PHASES);
  }

  private static Path compile(Path source, String... flags) throws Exception {
    Path result = Files.createTempFile(temp, "model", ".so");
    List<String> command =
        new ArrayList<>(List.of("cc -std=c11 -Wall -Wextra -Werror -shared -fPIC".split(" ", -1)));
    command.addAll(List.of("-Iinclude", source.toString(), "-o", result.toString(), "-lm"));
    command.addAll(List.of(flags));
    Process compiler = new ProcessBuilder(command).redirectErrorStream(true).start();
    assertThat(new String(compiler.getInputStream().readAllBytes(), UTF_8)).isEmpty();
    assertThat(compiler.waitFor()).isZero();
    return result;
  }

  /** Loads, evaluates two rows of three at the second of two times, and closes. */
  private static float[] evaluate(Path file, String folder) {
    try (ScoreModel model = CModels.load(file, Path.of(folder));
        Arena arena = Arena.ofConfined()) {
      MemorySegment output = arena.allocate(JAVA_FLOAT, 12);
      ScoreModel.Buffers buffers =
          new ScoreModel.Buffers(
              3,
              arena.allocateFrom(JAVA_FLOAT, 0.5f, 0, 0.75f, 0, 0, 0),
              List.of(arena.allocate(JAVA_FLOAT, 9), arena.allocateFrom(JAVA_FLOAT, 1, 3, 0)),
              output);
      List<Time> times = List.of(new Time(900, 0.125), new Time(100, 0.25));
      try (ScoreModel.Session session = model.prepare(times).open(buffers, arena)) {
        session.bind(2);
        session.evaluate(1, 2);
      }
      return output.toArray(JAVA_FLOAT);
    }
  }

  @Test
  void readsTheSignature() {
    try (ScoreModel model = CModels.load(library, temp)) {
      List<Condition> conditions =
          List.of(
              new Condition("unused", List.of(3), false, 0),
              new Condition("label", List.of(), true, 4));
      assertThat(model.signature()).isEqualTo(new Signature(List.of(1, 2), true, true, conditions));
      assertThat(model.preferredRows()).isEqualTo(5);
    }
  }

  @Test
  @EnabledOnOs(OS.LINUX)
  void preparedValuesAreBoundedAndFreedByClosing() throws Exception {
    long before = residentMegabytes();
    List<ScoreModel.Prepared> kept = new ArrayList<>();
    try (ScoreModel model = CModels.load(library, Path.of("large"))) {
      // Each takes 40 MB.
      for (int time = 0; time < 20; time++) {
        kept.add(model.prepare(Collections.nCopies(10, new Time(time, 0.5))));
      }
      assertThat(residentMegabytes() - before).isLessThan(200);
    }
    assertThat(residentMegabytes() - before).isLessThan(60);
    assertThat(kept).hasSize(20);
  }

  private static long residentMegabytes() throws Exception {
    String status = Files.readString(Path.of("/proc/self/status"));
    return Long.parseLong(status.replaceAll("(?s).*VmRSS:\\s*(\\d+).*", "$1")) >> 10;
  }

  @Test
  void everyPhaseContributes() {
    assertThat(evaluate(library, "fine"))
        .containsExactly(210.5f, 0.25f, 2, 0, 230.75f, 0.25f, 2, 0, 0, 0, 0, 0);
  }

  @ParameterizedTest
  @CsvSource({
    "create, create failed: no luck in create",
    "rank, 'rank is 8, outside 0 to 7'",
    "size, 'has shape [1, 0]'",
    "unnamed, condition 2 needs a name"
  })
  void badCreationIsBadInputAndLeaksNothing(String folder, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> evaluate(library, folder))
        .withMessageContainingAll(library.toString(), message);
    assertThat(evaluate(library, "fine")[LIVE]).isEqualTo(2);
  }

  @ParameterizedTest
  @CsvSource({
    "prepare, prepare failed: no luck in prepare",
    "open, open failed: no luck in open",
    "bind, bind failed: no luck in bind",
    "evaluate, evaluate failed: no luck in evaluate",
    "silent, evaluate failed: status 7",
    "unterminated, evaluate failed: xxxx"
  })
  void failingCallsCarryTheirTextAndLeakNothing(String folder, String message) {
    assertThatIllegalStateException()
        .isThrownBy(() -> evaluate(library, folder))
        .withMessageContaining(message);
    assertThat(evaluate(library, "fine")[LIVE]).isEqualTo(2);
  }

  @ParameterizedTest
  @CsvSource({
    "-DVERSION=2, 'implements version 2 of backdrift_model.h, but this is version 1'",
    "-Dbackdrift_model=other_name, has no function backdrift_model",
    "-DEVALUATE=NULL, must define evaluate",
    "-DUNDEFINED, not_linked"
  })
  void refusesUnfitLibraries(String flag, String message) throws Exception {
    Path unfit = compile(PHASES, flag);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> CModels.load(unfit, temp))
        .withMessageContaining(message);
  }

  @Test
  @EnabledOnOs({OS.LINUX, OS.MAC})
  void rejectsALibraryThatWasRebuiltAfterItsFirstLoad() throws Exception {
    Path file = Files.copy(library, temp.resolve("rebuilt.so"));
    assertThat(evaluate(file, "fine")[0]).isEqualTo(210.5f);
    Files.delete(file);
    Files.move(compile(PHASES, "-DTHREAD_SAFE=1"), file);
    assertThatIllegalArgumentException()
        .isThrownBy(() -> evaluate(file, "fine"))
        .withMessageContainingAll("rebuilt.so", "restart");
  }

  @Test
  void refusesFilesThatAreNoLibraries() {
    for (Path file : List.of(PHASES, Path.of("absent.so"))) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> CModels.load(file, temp))
          .withMessageContaining(file.toString());
    }
  }

  @Test
  void callsTakeTurnsAcrossModelsUnlessTheLibraryIsThreadSafe() throws Exception {
    assertThat(overlapsFromEightThreads(library)).isZero();
    assertThat(overlapsFromEightThreads(compile(PHASES, "-DTHREAD_SAFE=1"))).isPositive();
  }

  private static float overlapsFromEightThreads(Path file) throws Exception {
    try (ExecutorService threads = Executors.newFixedThreadPool(8)) {
      Callable<float[]> call = () -> evaluate(file, "fine");
      for (Future<float[]> result : threads.invokeAll(Collections.nCopies(200, call))) {
        assertThat(result.get()[0]).isEqualTo(210.5f);
      }
    }
    return evaluate(file, "fine")[OVERLAPS];
  }

  @Test
  void theHeaderShipsWithTheClasses() throws IOException {
    try (var header = CModels.class.getResourceAsStream("/META-INF/include/backdrift_model.h")) {
      assertThat(header).hasContent(Files.readString(Path.of("include/backdrift_model.h")));
    }
  }
}
