package dev.backdrift.nativescore.lower;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** What docs/operators.md promises. */
final class DocumentedOperators {
  private DocumentedOperators() {}

  /** Returns the second column of the table of operators. */
  static List<String> operators() {
    try {
      String page =
          Files.readString(Path.of(System.getProperty("backdrift.root"), "docs/operators.md"));
      return page.substring(page.indexOf("| Products"))
          .lines()
          .takeWhile(line -> line.startsWith("|"))
          .flatMap(line -> Stream.of(line.split("\\|", -1)[2].strip().split(", ", -1)))
          .toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
