package dev.backdrift.bench.peers;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.stream.Stream;

/**
 * A Markdown page whose measured parts lie between {@code <!-- NAME -->} and its closing marker.
 */
record MarkdownReport(String text) {
  private static final String TARGETS = "targets";

  /** Returns the page with one section's part, and its rows among the targets, replaced. */
  MarkdownReport withSection(String section, SectionResults results) {
    Stream<String> headings =
        Stream.of(
            SectionResults.formatRow("What", "Target", "Measured", ""),
            SectionResults.formatRow("---", "---", "---", "---"));
    Stream<String> earlier = text.substring(findStart(TARGETS), findEnd(TARGETS)).lines();
    Map<String, String> rowsByLabel = new LinkedHashMap<>();
    Stream.concat(Stream.concat(headings, earlier), results.targetRows().stream())
        .filter(row -> row.startsWith("| "))
        .forEach(row -> rowsByLabel.put(row.substring(0, row.indexOf('|', 1)), row));
    return replacePart(TARGETS, String.join("\n", rowsByLabel.values()))
        .replacePart(section, results.text());
  }

  private MarkdownReport replacePart(String part, String content) {
    return new MarkdownReport(
        text.substring(0, findStart(part))
            + "\n\n"
            + content.strip()
            + "\n\n"
            + text.substring(findEnd(part)));
  }

  private int findStart(String part) {
    String marker = "<!-- " + part + " -->";
    return findMarker(marker) + marker.length();
  }

  private int findEnd(String part) {
    return findMarker("<!-- /" + part + " -->");
  }

  private int findMarker(String marker) {
    int index = text.indexOf(marker);
    if (index < 0) {
      throw new IllegalArgumentException("the page has lost its line " + marker);
    }
    return index;
  }
}
