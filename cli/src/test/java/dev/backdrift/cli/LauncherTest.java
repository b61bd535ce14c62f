package dev.backdrift.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.DisabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Runs the launcher in a mock checkout, where Java, Maven and the compiler are small scripts. */
@DisabledOnOs(OS.WINDOWS)
class LauncherTest {
  private Path checkout;
  private Path tools;
  private Path jdk;

  @BeforeEach
  void makeCheckout(@TempDir Path directory) throws IOException {
    checkout = Files.createDirectory(directory.resolve("my checkout"));
    tools = Files.createDirectory(directory.resolve("tools"));
    jdk = directory.resolve("my jdk");
    Files.copy(
        Path.of(System.getProperty("backdrift.root"), "backdrift"), checkout.resolve("backdrift"));
    Files.createSymbolicLink(tools.resolve("backdrift"), checkout.resolve("backdrift"));
    Files.createFile(checkout.resolve("pom.xml"));
    for (String module :
        "kernel sampler native-score onnx-score pipeline analysis cli".split(" ", -1)) {
      Files.createDirectories(checkout.resolve(module + "/src/main"));
      Files.createFile(checkout.resolve(module + "/pom.xml"));
    }
    for (String tool : "dirname find grep mkdir mv readlink rm touch".split(" ", -1)) {
      writeScript(tools.resolve(tool), "PATH=/usr/bin:/bin; exec " + tool + " \"$@\"");
    }
    writeScript(tools.resolve("cc"), "");
    writeScript(tools.resolve("mvn"), "mkdir -p cli/target/backdrift-1.0/backdrift-1.0/lib");
    writeJava(jdk.resolve("bin/java"), "25.0.1+8-LTS");
  }

  private static void writeJava(Path file, String version) throws IOException {
    writeScript(
        file,
        """
        [ "$1" != --full-version ] || { echo "openjdk %s"; exit; }
        for last; do :; done; echo "java got $last"
        """
            .formatted(version));
  }

  private static void writeScript(Path file, String body) throws IOException {
    Files.createDirectories(file.getParent());
    Files.writeString(file, "#!/bin/sh\n" + body + "\n");
    assertThat(file.toFile().setExecutable(true)).isTrue();
  }

  private List<String> launch() throws Exception {
    return launch(jdk.toString());
  }

  private List<String> launch(String javaHome) throws Exception {
    ProcessBuilder builder =
        new ProcessBuilder("/bin/sh", tools.resolve("backdrift").toString(), "a * b");
    builder.environment().clear();
    builder.environment().put("PATH", tools.toString());
    builder.environment().put("JAVA_HOME", javaHome);
    Process process = builder.redirectErrorStream(true).start();
    String output = new String(process.getInputStream().readAllBytes(), UTF_8);
    return (output + "exit " + process.waitFor()).lines().toList();
  }

  @Test
  void buildsOnFirstUseAndAfterAChange() throws Exception {
    assertThat(launch()).hasSize(3).endsWith("java got a * b", "exit 0");
    assertThat(launch()).containsExactly("java got a * b", "exit 0");
    Path source = Files.createFile(checkout.resolve("native-score/src/main/new.c"));
    Files.setLastModifiedTime(source, FileTime.from(Instant.now().plusSeconds(5)));
    assertThat(launch().getFirst()).contains("building");
  }

  @ParameterizedTest
  @CsvSource({"mvn, install Maven", "cc, install a C compiler"})
  void saysInOneLineWhatToInstall(String tool, String message) throws Exception {
    Files.delete(tools.resolve(tool));
    assertThat(launch()).hasSize(2).endsWith("exit 1").first().asString().contains(message);
  }

  @Test
  void refusesAnOlderJavaHomeEvenWithANewerJavaOnThePath() throws Exception {
    writeJava(jdk.resolve("bin/java"), "17.0.15+6");
    writeJava(tools.resolve("java"), "25+36");
    assertThat(launch())
        .hasSize(2)
        .endsWith("exit 1")
        .first()
        .asString()
        .contains("JDK 25", "17.0.15");
  }

  @Test
  void usesThePathWithoutJavaHome() throws Exception {
    assertThat(launch("")).endsWith("exit 1").first().asString().contains("JDK 25", "missing");
    writeJava(tools.resolve("java"), "26-ea+3");
    assertThat(launch("")).endsWith("java got a * b", "exit 0");
  }

  @Test
  void aFailedBuildShowsItsErrorAndIsTriedAgain() throws Exception {
    writeScript(tools.resolve("mvn"), "echo '[ERROR] broken'; exit 1");
    assertThat(launch()).contains("[ERROR] broken").endsWith("exit 1");
    assertThat(launch()).contains("[ERROR] broken");
  }
}
