package dev.backdrift.nativescore.binding;

import dev.backdrift.sampler.model.UnsupportedModelException;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Locale;

/** Loads this platform's library from the jar, through a temporary file. */
final class LibraryLoader {
  static final String LIBRARY_PROPERTY = "backdrift.native.library";
  static final String FOLDER_PROPERTY = "backdrift.native.tmpdir";

  private static final String PREFIX = "backdrift-engine-";

  /** Time enough for another process to load the copy that it has written. */
  private static final Duration LOADING_TIME = Duration.ofMinutes(1);

  private LibraryLoader() {}

  static SymbolLookup load() {
    String library = System.getProperty(LIBRARY_PROPERTY);
    if (library == null) {
      loadBundled(
          Path.of(System.getProperty(FOLDER_PROPERTY, System.getProperty("java.io.tmpdir"))));
    } else {
      try {
        System.load(Path.of(library).toAbsolutePath().toString());
      } catch (UnsatisfiedLinkError e) {
        throw new IllegalStateException(
            "cannot load the library that " + LIBRARY_PROPERTY + " names: " + e.getMessage(), e);
      }
    }
    return SymbolLookup.loaderLookup();
  }

  // Unlike SymbolLookup.libraryLookup, System.load tells why it failed.
  static void loadBundled(Path folder) {
    String platform = platform();
    String name = System.mapLibraryName("backdrift");
    try (InputStream bundled = LibraryLoader.class.getResourceAsStream(platform + "/" + name)) {
      if (bundled == null) {
        throw new UnsupportedModelException(
            "this build has no native engine for "
                + platform
                + "; a release build (mvn -Prelease) has them for Linux and macOS on x86-64 and"
                + " AArch64, and for Windows on x86-64");
      }
      Path file = Files.createTempFile(folder, PREFIX, "-" + name);
      try {
        try (OutputStream copy = Files.newOutputStream(file)) {
          bundled.transferTo(copy);
        }
        System.load(file.toAbsolutePath().toString());
      } finally {
        if (!file.toFile().delete()) {
          deleteLeftovers(folder, name);
        }
      }
    } catch (IOException | UnsatisfiedLinkError e) {
      throw new IllegalStateException(
          ("cannot load the native engine from %s (%s). Set -D%s to a folder that allows writing"
                  + " and execution.")
              .formatted(folder, e, FOLDER_PROPERTY),
          e);
    }
  }

  /** Windows deletes no library that is in use, so each process clears up after earlier ones. */
  static void deleteLeftovers(Path folder, String library) {
    long latest = Instant.now().minus(LOADING_TIME).toEpochMilli();
    File[] copies =
        folder.toFile().listFiles((_, name) -> name.startsWith(PREFIX) && name.endsWith(library));
    for (File copy : copies == null ? new File[0] : copies) {
      if (copy.isFile() && copy.lastModified() < latest) {
        var _ = copy.delete();
      }
    }
  }

  static String platform() {
    return platform(System.getProperty("os.name"), System.getProperty("os.arch"));
  }

  static String platform(String systemName, String cpu) {
    String system = systemName.toLowerCase(Locale.ROOT);
    return (system.startsWith("mac") ? "macos" : system.startsWith("windows") ? "windows" : system)
        + "-"
        + (cpu.equals("amd64") ? "x86_64" : cpu);
  }
}
