package dev.backdrift.sampler.text;

import java.util.Arrays;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;

/** Errors for misspelt names. */
public final class NameSuggestions {
  private static final int MAX_COMPARED_LENGTH = 64;
  private static final int MAX_LISTED_COUNT = 40;

  private NameSuggestions() {}

  /** Returns an error that says {@code name} is no known {@code kind}, with the nearest one. */
  public static IllegalArgumentException unknown(
      String kind, String name, Collection<String> valid) {
    List<String> named = valid.stream().filter(candidate -> !candidate.isEmpty()).toList();
    String advice =
        named.stream()
            .min(Comparator.comparingInt(candidate -> distance(name, candidate)))
            .map(near -> "did you mean '" + near + "'?" + formatValidNames(named))
            .orElse("there are none");
    return new IllegalArgumentException("unknown " + kind + " " + quote(name) + "; " + advice);
  }

  private static String formatValidNames(Collection<String> valid) {
    return valid.size() > MAX_LISTED_COUNT ? "" : " Valid: " + String.join(", ", valid);
  }

  /** Returns whether one name may be a misspelling of another. */
  public static boolean isNear(String actual, String expected) {
    return distance(actual, expected) <= Math.max(1, expected.length() / 4);
  }

  /** Returns the number of edits between two names, whatever their letter case. */
  public static int distance(String first, String second) {
    String a = normalizeName(first);
    String b = normalizeName(second);
    int[] edits = new int[b.length() + 1];
    Arrays.setAll(edits, j -> j);
    for (int i = 0; i < a.length(); i++) {
      int diagonal = edits[0]++;
      for (int j = 1; j < edits.length; j++) {
        int replace = diagonal + (a.charAt(i) == b.charAt(j - 1) ? 0 : 1);
        diagonal = edits[j];
        edits[j] = Math.min(replace, 1 + Math.min(edits[j], edits[j - 1]));
      }
    }
    return edits[b.length()];
  }

  private static String normalizeName(String name) {
    return name.substring(0, Math.min(name.length(), MAX_COMPARED_LENGTH)).toLowerCase(Locale.ROOT);
  }

  /** Shortens users' text and strips its control characters, for quoting in a message. */
  public static String quote(String text) {
    String shown = text.length() > 60 ? text.substring(0, 60) + "..." : text;
    return "'" + shown.replaceAll("\\p{Cntrl}", "?") + "'";
  }
}
