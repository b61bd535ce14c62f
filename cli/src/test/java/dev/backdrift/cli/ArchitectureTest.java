package dev.backdrift.cli;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Checks every module's main sources against docs/architecture.md. It reads source text, so it also
 * covers modules that are built later or only under a profile.
 */
class ArchitectureTest {
  private static final Path ROOT = Path.of(System.getProperty("backdrift.root"));
  private static final List<Source> SOURCES = new ArrayList<>();
  private static final Map<String, String> MODULE_BY_PACKAGE = new HashMap<>();

  /** A Java file, without its comments. */
  private record Source(String module, Path file, String code) {
    String getPackage() {
      return findAll("(?m)^package ([\\w.]+);", code).getFirst();
    }

    List<String> listUsedPackages() {
      return findAll("(?<!\")(dev\\.backdrift(?:\\.[a-z]\\w*)+)\\.[A-Z*]", code);
    }
  }

  @BeforeAll
  static void readSources() throws IOException {
    for (String module : listModules()) {
      try (Stream<Path> files = Files.walk(ROOT.resolve(module).resolve("src/main/java/dev"))) {
        for (Path file : files.filter(path -> path.toString().endsWith(".java")).toList()) {
          String code = Files.readString(file).replaceAll("(?m)^\\s*(/\\*|\\*|//).*", "");
          SOURCES.add(new Source(module, file, code));
          // bench has classes in library packages, which belong to the earlier module.
          MODULE_BY_PACKAGE.putIfAbsent(SOURCES.getLast().getPackage(), module);
        }
      }
    }
  }

  @Test
  void modulesUseOnlyTheirDocumentedDependencies() throws IOException {
    // The direct and indirect dependencies of each row of the table, all of which precede it.
    Map<String, Set<String>> allowed = new HashMap<>();
    String page = Files.readString(ROOT.resolve("docs/architecture.md"));
    for (String row :
        findAll("(?m)^\\| (`.*)", findAll("(?s)## Modules(.*?)##", page).getFirst())) {
      String[] cells = row.split("\\|", -1);
      String module = findAll("`(.*?)`", cells[0]).getFirst();
      Set<String> dependencies = new HashSet<>(Set.of(module));
      for (String direct : findAll("`(.*?)`", cells[2])) {
        assertThat(allowed).as("the rows above %s", module).containsKey(direct);
        dependencies.addAll(allowed.get(direct));
      }
      allowed.put(module, dependencies);
    }
    assertThat(allowed).containsOnlyKeys(listModules());
    for (String module : listModules()) {
      assertThat(readPomDependencies(module)).as(module).isSubsetOf(allowed.get(module));
    }
    assertThat(readPomDependencies("sampler")).containsExactly("kernel");
    for (Source source : SOURCES) {
      assertThat(source.listUsedPackages().stream().map(MODULE_BY_PACKAGE::get))
          .as("%s", source.file())
          .isSubsetOf(allowed.get(source.module()));
    }
  }

  @Test
  void packagesHaveNoCycles() {
    Map<String, Set<String>> edges = new TreeMap<>();
    for (Source source : SOURCES) {
      Set<String> used = edges.computeIfAbsent(source.getPackage(), _ -> new TreeSet<>());
      used.addAll(source.listUsedPackages());
      used.remove(source.getPackage());
    }
    assertThat(edges.get("dev.backdrift.pipeline")).contains("dev.backdrift.sampler");
    assertThat(findCyclicEdges(edges)).isEmpty();
  }

  @Test
  void findsAnIndirectCycle() {
    assertThat(findCyclicEdges(Map.of("a", Set.of("b"), "b", Set.of("c", "d"), "c", Set.of("a"))))
        .containsExactlyInAnyOrder("a -> b", "b -> c", "c -> a");
  }

  /** These have no module descriptor, so the compiler does not enforce this. */
  @ParameterizedTest
  @ValueSource(strings = {"cli", "spark"})
  void adaptersUseOnlyExportedPackages(String adapter) throws IOException {
    Set<String> exported = new HashSet<>();
    for (String module : listModules()) {
      Path descriptor = ROOT.resolve(module).resolve("src/main/java/module-info.java");
      if (Files.exists(descriptor)) {
        exported.addAll(findAll("exports ([\\w.]+);", Files.readString(descriptor)));
      }
    }
    assertThat(SOURCES)
        .filteredOn(source -> source.module().equals(adapter))
        .isNotEmpty()
        .flatMap(source ->
            source.listUsedPackages().stream()
                .filter(used ->
                    !exported.contains(used) && !adapter.equals(MODULE_BY_PACKAGE.get(used)))
                .map(used -> source.file().getFileName() + " uses " + used)
                .toList())
        .isEmpty();
  }

  @Test
  void librariesNameNoCommandLineFlag() {
    Set<String> flags =
        SOURCES.stream()
            .filter(source -> source.module().equals("cli"))
            .flatMap(source -> findAll("\"(--[a-z-]+)\"", source.code()).stream())
            .collect(toSet());
    assertThat(flags).contains("--steps");
    assertThat(SOURCES)
        .filteredOn(source -> !Set.of("cli", "bench").contains(source.module()))
        .flatMap(source ->
            findAll("\".*?(--[a-z][a-z-]*)", source.code()).stream()
                .filter(flags::contains)
                .map(flag -> source.file().getFileName() + " names " + flag)
                .toList())
        .isEmpty();
  }

  @Test
  void onlyTheDiffusersPackageNamesSchedulerClasses() {
    assertThat(SOURCES)
        .filteredOn(source -> source.module().equals("sampler"))
        .filteredOn(source -> !findAll("(\"\\w+Scheduler\")", source.code()).isEmpty())
        .map(Source::getPackage)
        .containsOnly("dev.backdrift.sampler.diffusers");
  }

  private static List<String> listModules() throws IOException {
    return findAll("<module>(.*?)</module>", Files.readString(ROOT.resolve("pom.xml")));
  }

  private static List<String> readPomDependencies(String module) throws IOException {
    String pom = Files.readString(ROOT.resolve(module).resolve("pom.xml"));
    return findAll("(?s)<dependency>(.*?)</dependency>", pom).stream()
        .filter(entry -> !entry.contains("<scope>test"))
        .flatMap(entry -> findAll("<artifactId>backdrift-(.*?)<", entry).stream())
        .toList();
  }

  /** Returns the edges from whose end their start is reachable. */
  private static List<String> findCyclicEdges(Map<String, Set<String>> edges) {
    List<String> cyclic = new ArrayList<>();
    edges.forEach((from, targets) -> {
      for (String to : targets) {
        Set<String> reached = new HashSet<>();
        for (Deque<String> queue = new ArrayDeque<>(List.of(to)); !queue.isEmpty(); ) {
          edges.getOrDefault(queue.remove(), Set.of()).stream()
              .filter(reached::add)
              .forEach(queue::add);
        }
        if (reached.contains(from)) {
          cyclic.add(from + " -> " + to);
        }
      }
    });
    return cyclic;
  }

  /** Returns the first group of every match. */
  private static List<String> findAll(String regex, String text) {
    return Pattern.compile(regex)
        .matcher(text)
        .results()
        .map(match -> requireNonNull(match.group(1)))
        .toList();
  }
}
