package dev.backdrift.pipeline.internal;

import static java.lang.annotation.RetentionPolicy.RUNTIME;
import static java.util.Objects.requireNonNull;

import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.Target;
import java.lang.reflect.Constructor;
import java.lang.reflect.Method;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.RecordComponent;
import java.lang.reflect.Type;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Maps between records and the trees that Jackson parses and writes. Jackson jr's own binding reads
 * {@code "oops"} as 0.0 and 2.7 as 2, and databind triples the CPU time of a JVM that reads one
 * file.
 *
 * <ul>
 *   <li>A component's key is its name in snake case. Unknown keys are refused.
 *   <li>A component is a {@code String}, {@code boolean}, {@code int}, {@code long}, finite {@code
 *       double}, record or {@link JsonValue}; an {@code Optional}, {@code List} or {@code Map} of
 *       these; or a {@code double[]}, which takes a number or arrays nested to any depth.
 *   <li>Null means absent. An absent list, map or record is empty, and other types are required.
 *   <li>A constructor's {@code IllegalArgumentException} gets the file and the key path.
 * </ul>
 */
public final class RecordBinder {
  private static final Pattern WORD_BOUNDARY = Pattern.compile("(?=[A-Z])");

  /** The inclusive bounds of a component's integers. */
  @Retention(RUNTIME)
  @Target(ElementType.RECORD_COMPONENT)
  public @interface Range {
    long min();

    long max() default Long.MAX_VALUE;
  }

  /** The valid values of a component's strings. */
  @Retention(RUNTIME)
  @Target(ElementType.RECORD_COMPONENT)
  public @interface OneOf {
    String[] value();
  }

  /** Marks a record that binds only some of an object's keys. */
  @Retention(RUNTIME)
  @Target(ElementType.TYPE)
  public @interface IgnoreUnknownKeys {}

  private RecordBinder() {}

  static Object bind(JsonValue json, Type type, @Nullable RecordComponent component) {
    if (type instanceof ParameterizedType generic) {
      Type[] arguments = generic.getActualTypeArguments();
      Type element = arguments[arguments.length - 1];
      if (generic.getRawType() == Optional.class) {
        return Optional.ofNullable(json.value()).map(_ -> bind(json, element, component));
      }
      if (generic.getRawType() == List.class) {
        return json.elements().stream().map(item -> bind(item, element, component)).toList();
      }
      Map<String, Object> members = new LinkedHashMap<>();
      json.asMap()
          .keySet()
          .forEach(key -> members.put(key, bind(json.get(key), element, component)));
      return Collections.unmodifiableMap(members);
    }
    return switch (type.getTypeName()) {
      case "java.lang.String" -> bindString(json, component);
      case "boolean", "java.lang.Boolean" -> bindScalar(json, Boolean.class, "true or false");
      case "int", "java.lang.Integer" ->
          (int) bindInteger(json, component, Integer.MIN_VALUE, Integer.MAX_VALUE);
      case "long", "java.lang.Long" -> bindInteger(json, component, Long.MIN_VALUE, Long.MAX_VALUE);
      case "double", "java.lang.Double" -> bindDouble(json);
      case "double[]" -> bindDoubles(json);
      default -> type == JsonValue.class ? json : bindRecord(json, (Class<?>) type);
    };
  }

  private static <T> T bindScalar(JsonValue json, Class<T> type, String expected) {
    if (!type.isInstance(json.value())) {
      throw json.mismatchError(expected);
    }
    return type.cast(requireNonNull(json.value()));
  }

  private static String bindString(JsonValue json, @Nullable RecordComponent component) {
    String text = bindScalar(json, String.class, "a string");
    OneOf valid = component == null ? null : component.getAnnotation(OneOf.class);
    if (valid != null) {
      json.requireName("value", text, List.of(valid.value()));
    }
    return text;
  }

  private static long bindInteger(
      JsonValue json, @Nullable RecordComponent component, long typeMin, long typeMax) {
    Range range = component == null ? null : component.getAnnotation(Range.class);
    long min = range == null ? typeMin : range.min();
    long max = range == null ? typeMax : Math.min(range.max(), typeMax);
    if (json.value() instanceof Number number
        && number.doubleValue() == (double) number.longValue()
        && number.longValue() >= min
        && number.longValue() <= max) {
      return number.longValue();
    }
    throw json.mismatchError("an integer from " + min + " to " + max);
  }

  private static double bindDouble(JsonValue json) {
    if (json.value() instanceof Number number && Double.isFinite(number.doubleValue())) {
      return number.doubleValue();
    }
    throw json.mismatchError("a finite number");
  }

  private static double[] bindDoubles(JsonValue json) {
    return json.value() instanceof List
        ? json.elements().stream()
            .flatMapToDouble(item -> Arrays.stream(bindDoubles(item)))
            .toArray()
        : new double[] {bindDouble(json)};
  }

  private static Object bindRecord(JsonValue json, Class<?> type) {
    RecordComponent[] components = type.getRecordComponents();
    if (!type.isAnnotationPresent(IgnoreUnknownKeys.class)) {
      json.requireKeysIn(Arrays.stream(components).map(RecordBinder::getKey).toList());
    }
    Class<?>[] types = new Class<?>[components.length];
    Object[] arguments = new Object[components.length];
    for (int i = 0; i < components.length; i++) {
      RecordComponent component = components[i];
      types[i] = component.getType();
      arguments[i] = bind(json.get(getKey(component)), component.getGenericType(), component);
    }
    try {
      Constructor<?> constructor = type.getDeclaredConstructor(types);
      constructor.setAccessible(true);
      return constructor.newInstance(arguments);
    } catch (ReflectiveOperationException e) {
      throw e.getCause() instanceof IllegalArgumentException cause
          ? json.invalidError(cause)
          : new IllegalStateException("cannot construct " + type, e);
    }
  }

  /** Returns the members that bind to an equal record, in the order of its components. */
  public static Map<String, Object> toMap(Record source) {
    Map<String, Object> members = new LinkedHashMap<>();
    for (RecordComponent component : source.getClass().getRecordComponents()) {
      try {
        Method accessor = component.getAccessor();
        accessor.setAccessible(true);
        Object member = toTree(accessor.invoke(source));
        if (member != null) {
          members.put(getKey(component), member);
        }
      } catch (ReflectiveOperationException e) {
        throw new IllegalStateException("cannot read " + component, e);
      }
    }
    return members;
  }

  private static @Nullable Object toTree(@Nullable Object value) {
    return switch (value) {
      case JsonValue json -> json.value();
      case Record nested -> toMap(nested);
      case Optional<?> optional -> optional.map(RecordBinder::toTree).orElse(null);
      case double[] numbers -> Arrays.stream(numbers).boxed().toList();
      case List<?> list -> list.stream().map(RecordBinder::toTree).toList();
      case Map<?, ?> map -> {
        Map<Object, @Nullable Object> members = new LinkedHashMap<>();
        map.forEach((key, member) -> members.put(key, toTree(member)));
        yield members;
      }
      case null, default -> value;
    };
  }

  private static String getKey(RecordComponent component) {
    return WORD_BOUNDARY.matcher(component.getName()).replaceAll("_").toLowerCase(Locale.ROOT);
  }
}
