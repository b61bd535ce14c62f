package dev.backdrift.pipeline.manifest;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.internal.JsonValue;
import dev.backdrift.pipeline.internal.RecordBinder.OneOf;
import dev.backdrift.sampler.data.Categorical;
import dev.backdrift.sampler.data.Classes;
import dev.backdrift.sampler.model.OneHot;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.text.NameSuggestions;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/**
 * The names, classes and types of a sample's columns. Immutable.
 *
 * @param wholeColumns names or indexes, which only the graph's width can validate
 */
public record TableSchema(
    JsonValue json,
    List<String> names,
    List<JsonValue> wholeColumns,
    Optional<Categorical> categorical) {

  private record Column(String name, JsonValue values) {}

  /** It has no defaults: conventions differ, and a wrong one gives plausible samples. */
  private record Encoding(@OneOf({"multinomial", "one-hot"}) String kind, double on, double off) {}

  static TableSchema parse(ModelSettings settings) {
    Set<String> names = new LinkedHashSet<>();
    Map<Integer, Classes> classes = new HashMap<>();
    for (JsonValue entry : settings.columns().elements()) {
      Column column = entry.value() instanceof String ? null : entry.bind(Column.class);
      if (column != null && column.values().value() != null) {
        classes.put(names.size(), parseClasses(column.values()));
      }
      String name = column == null ? entry.bind(String.class) : column.name();
      if (name.isBlank() || !names.add(name)) {
        throw settings
            .columns()
            .error("has a blank or repeated name, " + NameSuggestions.quote(name));
      }
    }
    JsonValue json = settings.categorical();
    if (json.value() == null && !classes.isEmpty()) {
      throw json.error(
          "must say how the columns with values were trained, as in {\"kind\": \"multinomial\","
              + " \"on\": 1, \"off\": 0}");
    }
    return new TableSchema(
        settings.columns(),
        List.copyOf(names),
        settings.wholeColumns(),
        Optional.ofNullable(json.value()).map(_ -> parseCategorical(json, classes)));
  }

  private static Categorical parseCategorical(JsonValue json, Map<Integer, Classes> classes) {
    Encoding encoding = json.bind(Encoding.class);
    Categorical.Kind kind =
        encoding.kind().equals("one-hot") ? Categorical.Kind.ONE_HOT : Categorical.Kind.MULTINOMIAL;
    return json.convert(
        () -> new Categorical(kind, classes, (float) encoding.on(), (float) encoding.off()));
  }

  /** A null name is the empty string. */
  static Classes parseClasses(JsonValue json) {
    List<String> names =
        json.elements().stream().map(name -> name.parseString(text -> text).orElse("")).toList();
    return json.convert(() -> Classes.of(names));
  }

  Map<Integer, Classes> getClasses() {
    return categorical.map(Categorical::columns).orElse(Map.of());
  }

  /** Returns the encoding, if the network's input is always an exact one-hot code. */
  public Optional<Categorical> findMultinomial() {
    return categorical.filter(encoding -> encoding.kind() == Categorical.Kind.MULTINOMIAL);
  }

  /** Returns the ranges of the network's input that are always a one-hot code. */
  public List<OneHot> listOneHots() {
    List<OneHot> codes = new ArrayList<>();
    Categorical encoding = findMultinomial().orElse(null);
    for (int column = 0, offset = 0; encoding != null && column < names.size(); column++) {
      Classes classes = encoding.columns().get(column);
      if (classes != null) {
        codes.add(new OneHot(offset, classes.size(), encoding.off()));
      }
      offset += classes == null ? 1 : classes.size();
    }
    return codes;
  }

  /** Returns the layout of samples, and refuses columns that do not fit the network. */
  public Layout createLayout(Signature signature) {
    int extraWidth = categorical.map(Categorical::extraWidth).orElse(0);
    if (!names.isEmpty() && names.size() + extraWidth != signature.width()) {
      String encoded =
          categorical.isEmpty()
              ? ""
              : ", which with their classes make " + (names.size() + extraWidth);
      throw json.error(
          "has %d column names%s, but a row has %d values"
              .formatted(names.size(), encoded, signature.width()));
    }
    int width = signature.width() - extraWidth;
    Map<String, Integer> indexes = new LinkedHashMap<>();
    names.forEach(name -> indexes.put(name, indexes.size()));
    List<Integer> integerColumns =
        wholeColumns.stream()
            .map(column -> resolveIndex(column, indexes, width))
            .filter(index -> !getClasses().containsKey(index))
            .toList();
    List<Integer> shape = categorical.isEmpty() ? signature.shape() : List.of(width);
    return new Layout("sample", shape, names, integerColumns, false).withClasses(getClasses());
  }

  private static int resolveIndex(JsonValue column, Map<String, Integer> indexes, int width) {
    if (column.value() instanceof String name) {
      column.requireName("column", name, indexes.keySet());
      return Objects.requireNonNull(indexes.get(name));
    }
    int index = column.bind(Integer.class);
    if (index < 0 || index >= width) {
      throw column.mismatchError("a column's name, or an index from 0 to " + (width - 1));
    }
    return index;
  }
}
