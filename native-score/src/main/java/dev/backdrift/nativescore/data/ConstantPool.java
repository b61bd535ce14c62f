package dev.backdrift.nativescore.data;

import java.lang.foreign.Arena;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;

/**
 * Memory for folded constants. A fold of a network's large weights is computed once and kept, so
 * every lowering gets the same buffer, and with it the same packed weights. Not thread-safe.
 */
public final class ConstantPool {
  private final Arena networkArena;
  private final Arena temporaryArena;
  private final Map<Object, TypedBuffer> results;

  /** Creates a pool for the weights that lie in {@code networkArena}. */
  public ConstantPool(Arena networkArena) {
    this(networkArena, networkArena, new HashMap<>());
  }

  private ConstantPool(Arena networkArena, Arena temporaryArena, Map<Object, TypedBuffer> results) {
    this.networkArena = networkArena;
    this.temporaryArena = temporaryArena;
    this.results = results;
  }

  /** Returns a view of this pool whose shape-dependent results lie in {@code arena}. */
  public ConstantPool withTemporaryArena(Arena arena) {
    return new ConstantPool(networkArena, arena, results);
  }

  /**
   * Returns a buffer of {@code count} floats or doubles that {@code writer} has filled.
   *
   * @param operation with {@code operands}, determines the result; compared by equals
   */
  public TypedBuffer fold(
      List<?> operation,
      List<MatrixView> operands,
      boolean floats,
      int count,
      Consumer<TypedBuffer> writer) {
    Function<Arena, TypedBuffer> compute =
        arena -> {
          TypedBuffer result = TypedBuffer.allocate(floats, count, arena);
          writer.accept(result);
          return result;
        };
    List<TypedBuffer> large =
        operands.stream()
            .map(MatrixView::buffer)
            .filter(buffer -> !buffer.isKeyedByValue())
            .toList();
    if (large.isEmpty()
        || !large.stream()
            .allMatch(buffer -> buffer.bytes().scope().equals(networkArena.scope()))) {
      return compute.apply(temporaryArena);
    }
    Object key = List.of(operation, operands.stream().map(MatrixView::toKey).toList());
    return results.computeIfAbsent(key, _ -> compute.apply(networkArena));
  }
}
