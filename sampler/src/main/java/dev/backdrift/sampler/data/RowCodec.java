package dev.backdrift.sampler.data;

import static dev.backdrift.sampler.text.Checks.requireInRange;

import dev.backdrift.sampler.data.DoubleColumns.Column;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The one map between a row as the user has it and as the loop does. A one-hot column becomes its
 * code; a multinomial one stays one value, its class. Immutable.
 */
public final class RowCodec {
  private final int userWidth;
  private final int modelWidth;
  private final int networkWidth;
  private final @Nullable Scaling scaling;
  private final @Nullable Categorical categorical;
  private final int[] wholeColumns;
  private final DoubleColumns doubleColumns;

  /** For each of the user's columns, its classes; empty for rows of numbers. */
  private final @Nullable Classes[] classes;

  /** Describes rows of numbers; {@code scaling} is null if the user's units are the model's. */
  public RowCodec(int width, @Nullable Scaling scaling) {
    this(width, scaling, null);
  }

  /**
   * Describes a table's rows, whose scaling lists the numeric columns alone.
   *
   * @param wholeColumns those that are rounded once they are in the user's units
   */
  public RowCodec(
      int networkWidth,
      @Nullable Scaling scaling,
      @Nullable Categorical categorical,
      int... wholeColumns) {
    this.networkWidth = networkWidth;
    userWidth = networkWidth - (categorical == null ? 0 : categorical.extraWidth());
    this.scaling = scaling;
    this.categorical = categorical;
    this.wholeColumns = wholeColumns.clone();
    modelWidth = isMultinomial() ? userWidth : networkWidth;
    for (int column : wholeColumns) {
      requireInRange("whole-number column", column, 0, userWidth - 1);
    }
    classes = new Classes[categorical == null ? 0 : Math.max(0, userWidth)];
    if (categorical != null) {
      categorical
          .columns()
          .forEach((column, columnClasses) -> {
            requireInRange("categorical column", column, 0, userWidth - 1);
            classes[column] = columnClasses;
          });
    }
    doubleColumns =
        new DoubleColumns(
            findScaledColumns(column -> column.scaling().needsDouble(column.whole())),
            userWidth,
            modelWidth);
  }

  private List<Column> findScaledColumns(Predicate<Column> filter) {
    List<Column> found = new ArrayList<>();
    BitSet whole = new BitSet();
    Arrays.stream(wholeColumns).forEach(whole::set);
    for (int index = 0, modelIndex = 0, numericIndex = 0;
        scaling != null && index < userWidth;
        index++) {
      Classes columnClasses = getClasses(index);
      if (columnClasses == null) {
        Column column =
            new Column(index, modelIndex, scaling.getColumn(numericIndex++), whole.get(index));
        if (filter.test(column)) {
          found.add(column);
        }
      }
      modelIndex += columnClasses == null || isMultinomial() ? 1 : columnClasses.size();
    }
    return found;
  }

  /** Describes a lone class that the network takes as its number. */
  public static RowCodec ofLabel(Classes labels) {
    return new RowCodec(
        labels.size(),
        null,
        new Categorical(Categorical.Kind.MULTINOMIAL, Map.of(0, labels), 1, 0));
  }

  /** Describes the loop's own rows, as a caller gives them to start at. */
  public RowCodec ofStates() {
    return isMultinomial()
        ? new RowCodec(networkWidth, null, categorical)
        : new RowCodec(modelWidth, null);
  }

  /**
   * Returns the codec of the same rows under the {@linkplain Scaling#centered centered} scaling.
   */
  public RowCodec centered() {
    return scaling == null
        ? this
        : new RowCodec(networkWidth, scaling.centered(), categorical, wholeColumns);
  }

  /** Returns the number of values in the user's row. */
  public int userWidth() {
    return userWidth;
  }

  /** Returns the number of values in the loop's row. */
  public int modelWidth() {
    return modelWidth;
  }

  /** Returns the scaling, if there is one. */
  public Optional<Scaling> scaling() {
    return Optional.ofNullable(scaling);
  }

  /** Returns the columns that float32 cannot resolve in the user's units. */
  public DoubleColumns doubleColumns() {
    return doubleColumns;
  }

  /** Returns the categorical columns, if there are any. */
  public Optional<Categorical> categorical() {
    return Optional.ofNullable(categorical);
  }

  /** Returns whether some columns are multinomial. */
  public boolean isMultinomial() {
    return categorical != null && categorical.kind() == Categorical.Kind.MULTINOMIAL;
  }

  /** Returns the classes of one of the user's columns, or null for a number. */
  public @Nullable Classes getClasses(int column) {
    return categorical == null ? null : classes[column];
  }

  /** Returns whether this value of the loop's rows is a class, and no quantity. */
  public boolean isClassIndex(int index) {
    return isMultinomial() && classes[index % modelWidth] != null;
  }

  /** Returns the indices in the loop's row that hold a number, and not a multinomial class. */
  public int[] listNumericIndices() {
    return IntStream.range(0, modelWidth()).filter(index -> !isClassIndex(index)).toArray();
  }

  /** Returns the indices in the loop's row that are free of a limit which other columns imply. */
  public BitSet findUnlimitedIndices() {
    BitSet indices = new BitSet();
    if (scaling != null && Double.isFinite(scaling.limit())) {
      findScaledColumns(column -> Double.isInfinite(column.scaling().limit()))
          .forEach(column -> indices.set(column.modelIndex()));
    }
    return indices;
  }

  /** Writes the first rows in the loop's form, without allocating. NaN stays NaN. */
  public void encode(float[] user, float[] model, int rows) {
    if (categorical != null) {
      encodeTable(categorical, user, model, rows, !isMultinomial());
      return;
    }
    System.arraycopy(user, 0, model, 0, rows * userWidth);
    if (scaling != null) {
      scaling.toModel(model, rows, userWidth);
    }
  }

  /** Returns the user's rows with their numbers scaled, and each class as a code of 1 and 0. */
  public float[] encodeFeatures(float[] user) {
    int rows = user.length / userWidth;
    float[] expanded = new float[rows * networkWidth];
    if (categorical == null) {
      encode(user, expanded, rows);
    } else {
      encodeTable(
          new Categorical(categorical.kind(), categorical.columns(), 1, 0),
          user,
          expanded,
          rows,
          true);
    }
    return expanded;
  }

  private void encodeTable(
      Categorical code, float[] user, float[] model, int rows, boolean expanded) {
    for (int row = 0, from = 0, to = 0; row < rows; row++) {
      int numericIndex = 0;
      for (Classes columnClasses : classes) {
        float value = user[from++];
        if (columnClasses == null) {
          model[to++] =
              scaling == null ? value : (float) scaling.getColumn(numericIndex++).toModel(value);
        } else if (!expanded) {
          model[to++] = value;
        } else {
          for (int k = 0; k < columnClasses.size(); k++) {
            // An imputed cell never takes the class of a missing value.
            boolean unknown = Float.isNaN(value) && k != columnClasses.missingIndex();
            model[to++] = unknown ? Float.NaN : (float) k == value ? code.on() : code.off();
          }
        }
      }
    }
  }

  /** Returns whether both forms have the same width, so that one array holds them in turn. */
  public boolean decodesInPlace() {
    return categorical == null || isMultinomial();
  }

  /**
   * Writes the first rows in the user's form, without allocating.
   *
   * @return the first row that overflowed, or -1
   */
  @SuppressWarnings("ReferenceEquality") // One array may hold both forms.
  public int decode(float[] model, float[] user, int rows) {
    if (categorical != null) {
      decodeTable(model, user, rows);
    } else {
      if (model != user) {
        System.arraycopy(model, 0, user, 0, rows * userWidth);
      }
      if (scaling != null) {
        scaling.toUser(user, rows, userWidth);
      }
    }
    for (int i = 0; scaling != null && i < rows * userWidth; i++) {
      if (!Float.isFinite(user[i])) {
        return i / userWidth;
      }
    }
    for (int column : wholeColumns) {
      for (int i = column; i < rows * userWidth; i += userWidth) {
        // Adding zero turns a negative zero into zero.
        user[i] = (float) Math.rint(user[i]) + 0f;
      }
    }
    return -1;
  }

  private void decodeTable(float[] model, float[] user, int rows) {
    for (int row = 0, from = 0, to = 0; row < rows; row++) {
      int numericIndex = 0;
      for (Classes columnClasses : classes) {
        if (columnClasses == null && scaling != null) {
          user[to++] = (float) scaling.getColumn(numericIndex++).toUser(model[from++]);
        } else if (columnClasses == null || isMultinomial()) {
          user[to++] = model[from++];
        } else {
          int best = 0;
          for (int k = 1; k < columnClasses.size(); k++) {
            best = model[from + k] > model[from + best] ? k : best;
          }
          user[to++] = (float) best;
          from += columnClasses.size();
        }
      }
    }
  }
}
