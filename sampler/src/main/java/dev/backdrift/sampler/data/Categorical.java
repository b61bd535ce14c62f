package dev.backdrift.sampler.data;

import static dev.backdrift.sampler.text.Checks.require;

import java.util.Map;

/**
 * A table's categorical columns. The user's row has one value for each, its class, and the network
 * has in its place one value for each class. Immutable.
 *
 * @param columns by their positions in the user's row
 * @param on what the network sees at a cell's class
 * @param off what it sees at each other class
 */
public record Categorical(Kind kind, Map<Integer, Classes> columns, float on, float off) {
  /** How the classes are diffused. */
  public enum Kind {
    /** A cell is always in one class, and the network gives the logits of its clean class. */
    MULTINOMIAL,
    /** The code is diffused as numbers are, and in the end its largest value wins. */
    ONE_HOT
  }

  /** Refuses a code whose class is not its largest value. */
  public Categorical {
    columns = Map.copyOf(columns);
    require(!columns.isEmpty(), "columns must have at least 1 categorical column, got 0");
    require(
        on > off && Float.isFinite(on - off),
        "on must be finite and above off, got on %s and off %s",
        on,
        off);
  }

  /** Returns how many more values the network's row has than the user's. */
  public int extraWidth() {
    return columns.values().stream().mapToInt(classes -> classes.size() - 1).sum();
  }
}
