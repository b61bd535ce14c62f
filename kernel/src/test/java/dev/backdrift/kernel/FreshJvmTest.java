package dev.backdrift.kernel;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.IOException;
import java.io.InputStream;
import java.lang.classfile.ClassFile;
import java.lang.classfile.MethodModel;
import java.lang.classfile.attribute.CodeAttribute;
import java.lang.classfile.instruction.InvokeInstruction;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Bits and allocation depend on the JVM's flags and history, so each case runs in its own JVM. */
class FreshJvmTest {
  private static final String VECTORS = "--add-modules=jdk.incubator.vector";

  /** The same on every CPU and under any flags. */
  private static final String DIGEST = "digest: 1330344575";

  private static final String CLASSES = "classes: 2000823072";
  private static final String PROBES = "probes: 2063303760";

  @TempDir Path directory;

  @Test
  void compiledCodeAllocatesNothingUnderPollutedProfiles() throws Exception {
    assumeTrue(VectorApiSupport.isAvailable());
    assertThat(runWorkload("polluted", VECTORS))
        .contains(DIGEST, CLASSES, PROBES, "compiled: true", "allocated: 0", "threads: 0");
  }

  @Test
  void avx2GivesTheSameBitsAndWarmsItselfWithoutAThread() throws Exception {
    assumeTrue(System.getProperty("os.arch").equals("amd64") && VectorApiSupport.isAvailable());
    assertThat(runWorkload("never", VECTORS, "-XX:UseAVX=2"))
        .contains(
            DIGEST,
            CLASSES,
            PROBES,
            "code: 256-bit vectors",
            "compiled: true",
            "allocated: 0",
            "threads: 0");
  }

  @Test
  void narrowVectorsGiveTheSameBitsAndWarmUpInTheBackground() throws Exception {
    assumeTrue(VectorApiSupport.isAvailable());
    assertThat(runWorkload("background", VECTORS, "-XX:MaxVectorSize=16"))
        .contains(
            DIGEST,
            CLASSES,
            PROBES,
            "code: 128-bit vectors",
            "short job compiled: false",
            "allocated: 0",
            "threads: 1");
  }

  /** Emulated vectors and the JDK's software FMA both allocate, so zero shows that neither ran. */
  @ParameterizedTest
  @CsvSource({
    "-Dno.module, without --add-modules jdk.incubator.vector",
    VECTORS + " -XX:TieredStopAtLevel=1, C2 compiler",
    VECTORS + " -XX:-UseFMA, no FMA"
  })
  void scalarFallbackLogsItsReasonOnce(String flags, String reason) throws Exception {
    List<String> lines = runWorkload("explicit", flags.split(" "));
    assertThat(lines).contains(DIGEST, CLASSES, PROBES, "compiled: false", "allocated: 0");
    assertThat(lines)
        .filteredOn(line -> line.startsWith("code: scalar"))
        .singleElement()
        .asString()
        .contains(reason);
    assertThat(lines)
        .filteredOn(line -> line.contains("slower scalar code"))
        .singleElement()
        .asString()
        .contains(reason);
  }

  @Test
  void warmUpReturnsOnceTheCompilerIsIdle() throws Exception {
    assumeTrue(System.getProperty("os.arch").equals("amd64") && VectorApiSupport.isAvailable());
    List<String> lines = runWorkload("explicit", VECTORS, "-XX:UseAVX=1");
    assertThat(lines).contains(DIGEST, CLASSES, PROBES, "compiled: false", "allocated: 0");
    assertThat(lines).anyMatch(line -> line.matches("code: scalar: .*without AVX2"));
  }

  /** An interrupt ends the caller's wait at once, as the timeout does after seconds. */
  static final class InterruptedWarmUp {
    public static void main(String[] args) {
      Thread.currentThread().interrupt();
      Kernel.warmUp();
      System.out.println("interrupted: " + Thread.interrupted());
      System.out.println("compiled on return: " + (JitWarmUp.getCompiledPasses() != null));
      while (JitWarmUp.getCompiledPasses() == null) {
        LockSupport.parkNanos(10_000_000);
      }
      System.out.println("code: " + Kernel.describe());
    }
  }

  @Test
  void warmUpContinuesAfterItsCallerStopsWaiting() throws Exception {
    assumeTrue(VectorApiSupport.isAvailable());
    assertThat(runJvm(InterruptedWarmUp.class, "", VECTORS))
        .contains(
            "interrupted: true",
            "compiled on return: false",
            "code: " + VectorApiSupport.describeImplementation());
  }

  @Test
  void everyVectorLoopIsTooLargeToInline() throws IOException {
    List<Integer> sizes = new ArrayList<>();
    for (String name : List.of("VectorNoise.class", "VectorPasses.class")) {
      try (InputStream in = Kernel.class.getResourceAsStream(name)) {
        for (MethodModel method : ClassFile.of().parse(in.readAllBytes()).methods()) {
          CodeAttribute code = (CodeAttribute) method.code().orElseThrow();
          if (code.elementStream()
              .anyMatch(e ->
                  e instanceof InvokeInstruction call
                      && call.owner().asInternalName().startsWith("jdk/incubator"))) {
            sizes.add(code.codeLength());
          }
        }
      }
    }
    assertThat(sizes).hasSize(10).allMatch(size -> size > 325);
  }

  private List<String> runWorkload(String warmUp, String... flags) throws Exception {
    return runJvm(KernelWorkload.class, warmUp, flags);
  }

  private List<String> runJvm(Class<?> mainClass, String argument, String... flags)
      throws Exception {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(List.of(flags));
    command.addAll(
        List.of("-cp", System.getProperty("java.class.path"), mainClass.getName(), argument));
    Path log = directory.resolve("log");
    Process process =
        new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(log.toFile()).start();
    try {
      assertThat(process.waitFor(5, TimeUnit.MINUTES)).isTrue();
      assertThat(process.exitValue()).as(Files.readString(log)).isZero();
      return Files.readAllLines(log);
    } finally {
      process.destroyForcibly();
    }
  }
}
