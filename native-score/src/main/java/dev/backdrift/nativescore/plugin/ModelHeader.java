package dev.backdrift.nativescore.plugin;

import static dev.backdrift.sampler.text.Checks.require;
import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import dev.backdrift.nativescore.binding.Struct;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** The structures of {@code backdrift_model.h}. */
final class ModelHeader {
  static final int VERSION = 1;
  static final int ERROR_SIZE = 512;
  private static final int MAX_RANK = 7;
  private static final int MAX_CONDITIONS = 16;

  private static final Struct SHAPE =
      new Struct().add(Integer.BYTES, "rank").add(MAX_RANK * Integer.BYTES, "sizes");
  private static final Struct CONDITION =
      new Struct()
          .add(64, "name")
          .add(SHAPE.bytes(), "shape")
          .add(Integer.BYTES, "whole", "categories");
  static final Struct SIGNATURE =
      new Struct()
          .add(SHAPE.bytes(), "state")
          .add(Integer.BYTES, "variance_head", "whole_time", "preferred_rows", "prepared_floats")
          .add(Integer.BYTES, "condition_count")
          .add(MAX_CONDITIONS * CONDITION.bytes(), "conditions");
  static final Struct TIME =
      new Struct().add(Double.BYTES, "input", "alpha_bar").add(Long.BYTES, "prepared");
  static final Struct WORKSPACE =
      new Struct()
          .add(Long.BYTES, "state")
          .add(MAX_CONDITIONS * Long.BYTES, "conditions")
          .add(Long.BYTES, "output", "scratch")
          .add(Integer.BYTES, "max_rows", "padding");
  static final Struct FUNCTIONS =
      new Struct()
          .add(Integer.BYTES, "version", "thread_safe")
          .add(Long.BYTES, "create", "prepare", "open", "bind", "evaluate", "close", "destroy");

  private ModelHeader() {}

  /** Reads an {@code int32_t} field that must lie in {@code [0, max]}. */
  static int readCount(Struct.View struct, String name, int max) {
    int value = struct.getInt(name);
    require(value >= 0 && value <= max, "%s is %d, outside 0 to %d", name, value, max);
    return value;
  }

  /** Reads a C string that may fill its buffer without a terminator. */
  static String readText(MemorySegment buffer) {
    byte[] bytes = buffer.toArray(JAVA_BYTE);
    return MemorySegment.ofArray(Arrays.copyOf(bytes, bytes.length + 1)).getString(0);
  }

  static Signature readSignature(Struct.View struct) {
    List<Signature.Condition> conditions = new ArrayList<>();
    for (int i = 0; i < readCount(struct, "condition_count", MAX_CONDITIONS); i++) {
      Struct.View condition = CONDITION.at(struct.slice("conditions"), i);
      String name = readText(condition.slice("name"));
      boolean unique = conditions.stream().noneMatch(other -> other.name().equals(name));
      require(unique && !name.isEmpty(), "condition %d needs a name of its own", i);
      int categories = readCount(condition, "categories", Integer.MAX_VALUE);
      boolean whole = categories > 0 || condition.getInt("whole") != 0;
      conditions.add(
          new Signature.Condition(name, readShape(condition, "shape"), whole, categories));
    }
    return new Signature(
        readShape(struct, "state"),
        struct.getInt("variance_head") != 0,
        struct.getInt("whole_time") != 0,
        conditions);
  }

  private static List<Integer> readShape(Struct.View parent, String field) {
    Struct.View shape = SHAPE.at(parent.slice(field), 0);
    int[] sizes = shape.slice("sizes").toArray(JAVA_INT);
    return Arrays.stream(sizes, 0, readCount(shape, "rank", MAX_RANK)).boxed().toList();
  }
}
