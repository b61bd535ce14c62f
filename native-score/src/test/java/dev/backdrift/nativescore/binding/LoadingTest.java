package dev.backdrift.nativescore.binding;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.backdrift.nativescore.NativeModels;
import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class LoadingTest {
  @TempDir Path folder;

  /** Prints the tier that a fresh JVM takes. */
  static final class PrintTier {
    private PrintTier() {}

    public static void main(String[] args) {
      System.out.print(NativeModels.tier());
    }
  }

  @Test
  void theFastestTierIsTakenAndNoFileIsLeft() throws Exception {
    assertThat(output(java("-Dbackdrift.native.tmpdir=" + folder)))
        .isEqualTo(Tier.available().getLast().name());
    assertThat(folder).isEmptyDirectory();
  }

  @Test
  void everyTierCanBeChosen() throws Exception {
    for (Tier tier : Tier.available()) {
      assertThat(output(java("-Dbackdrift.native.tier=" + tier))).isEqualTo(tier.name());
    }
  }

  @Test
  @DisabledOnOs(value = OS.MAC, disabledReason = "a changed library has no valid signature")
  void anEngineThatComputesWronglyIsRefused() throws Exception {
    String name = LibraryLoader.platform() + "/" + System.mapLibraryName("backdrift");
    ByteBuffer library;
    try (InputStream in = Tier.class.getResourceAsStream(name)) {
      library = ByteBuffer.wrap(in.readAllBytes()).order(ByteOrder.LITTLE_ENDIAN);
    }
    // One coefficient of the exponential moves by a few parts in a million.
    int coefficient = Float.floatToIntBits(0.16666543f);
    int changed = 0;
    for (int at = 0; at + Integer.BYTES <= library.limit(); at++) {
      if (library.getInt(at) == coefficient) {
        library.putInt(at, coefficient + 64);
        changed++;
      }
    }
    assumeTrue(changed > 0, "this compiler spells constants in pieces");
    Path file = Files.write(folder.resolve("wrong.dll"), library.array());
    assertThat(output(java("-Dbackdrift.native.library=" + file)))
        .contains("IllegalStateException", "known answer", "engine onnxruntime");
  }

  @ParameterizedTest
  @CsvSource({
    "Linux, amd64, linux-x86_64",
    "Linux, aarch64, linux-aarch64",
    "Mac OS X, x86_64, macos-x86_64",
    "Mac OS X, aarch64, macos-aarch64",
    "Windows 11, amd64, windows-x86_64",
    "Windows Server 2025, amd64, windows-x86_64"
  })
  void platformsHaveTheNamesThatTheBuildGivesThem(String system, String cpu, String name) {
    assertThat(LibraryLoader.platform(system, cpu)).isEqualTo(name);
  }

  @Test
  void onlyOurOwnOldCopiesAreClearedUp() throws Exception {
    Path loading = Files.createFile(folder.resolve("backdrift-engine-1-backdrift.dll"));
    Path old = Files.createFile(folder.resolve("backdrift-engine-2-backdrift.dll"));
    Path foreign = Files.createFile(folder.resolve("backdrift-engine-notes.txt"));
    for (Path file : List.of(old, foreign)) {
      Files.setLastModifiedTime(file, FileTime.from(Instant.now().minusSeconds(3600)));
    }
    LibraryLoader.deleteLeftovers(folder, "backdrift.dll");
    assertThat(folder.toFile().listFiles())
        .containsExactlyInAnyOrder(loading.toFile(), foreign.toFile());
  }

  @Test
  void aMistypedCapIsRefused() throws Exception {
    assertThat(output(java("-Dbackdrift.native.tier=avx")))
        .contains("IllegalArgumentException: backdrift.native.tier is 'avx'", "avx512");
  }

  @Test
  void aMissingFolderNamesTheSetting() {
    assertThatIllegalStateException()
        .isThrownBy(() -> LibraryLoader.loadBundled(folder.resolve("absent")))
        .withMessageContainingAll("absent", "-Dbackdrift.native.tmpdir");
  }

  @Test
  void aMissingLibraryNamesTheSetting() throws Exception {
    assertThat(output(java("-Dbackdrift.native.library=" + folder.resolve("absent.so"))))
        .contains("IllegalStateException", "backdrift.native.library", "absent.so");
  }

  @Test
  void aFolderThatForbidsExecutionNamesTheSetting() throws Exception {
    assumeTrue(Files.isExecutable(Path.of("/usr/bin/unshare")), "needs Linux's namespaces");
    String script = "mount -t tmpfs -o noexec tmpfs \"$0\" && exec \"$@\"";
    List<String> command =
        new ArrayList<>(List.of("unshare", "-rm", "sh", "-c", script, folder.toString()));
    List<String> trial = new ArrayList<>(command);
    trial.add("true");
    assumeTrue(output(trial).isEmpty(), "needs the right to mount in a private namespace");
    command.addAll(java("-Djava.io.tmpdir=" + folder));
    assertThat(output(command)).contains("UnsatisfiedLinkError", "-Dbackdrift.native.tmpdir");
  }

  private static List<String> java(String option) {
    return List.of(
        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
        "--enable-native-access=ALL-UNNAMED",
        option,
        "-cp",
        System.getProperty("java.class.path"),
        PrintTier.class.getName());
  }

  private static String output(List<String> command) throws IOException, InterruptedException {
    ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
    builder.environment().remove("JAVA_TOOL_OPTIONS");
    Process process = builder.start();
    String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    process.waitFor();
    return output;
  }
}
