package dev.backdrift.nativescore.network;

import dev.backdrift.sampler.text.Checks;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * {@code softmax(scale queries keys' + bias) values}, where each row of the three is a token and is
 * contiguous. A mask has a row for each key and a column for each query; its rows are contiguous or
 * broadcast.
 *
 * @param keep where this is 0, the score is {@code fill} instead
 * @param zeroesMaskedRows whether a query that may see no key gives zeros rather than NaN
 */
public record Attention(
    MatrixBatch queries,
    MatrixBatch keys,
    MatrixBatch values,
    float scale,
    @Nullable MatrixBatch bias,
    @Nullable MatrixBatch keep,
    float fill,
    boolean zeroesMaskedRows,
    MatrixBatch.Target target)
    implements Operation {

  @Override
  public Extent extent() {
    int heads = queries.batch().size();
    int length = keys.rows().size();
    queries.checkShape(heads, queries.rows().size(), keys.columns().size());
    keys.checkShape(heads, length, keys.columns().size());
    values.checkShape(heads, length, values.columns().size());
    boolean ordered =
        queries.columns().isContiguous()
            && keys.columns().isContiguous()
            && values.columns().isContiguous();
    List<MatrixBatch> operands = listOperands();
    for (MatrixBatch mask : operands.subList(3, operands.size())) {
      mask.checkShape(heads, length, queries.rows().size());
      ordered &= mask.columns().isContiguous() || mask.columns().isBroadcast();
    }
    Checks.require(
        ordered && values.rows().isStrided(),
        "Attention needs contiguous columns and strided value rows, got %s",
        this);
    return target.extent(queries, values.columns().size());
  }

  /** Returns the queries, the keys, the values, and then the masks that are present. */
  List<MatrixBatch> listOperands() {
    return Stream.of(queries, keys, values, bias, keep).filter(Objects::nonNull).toList();
  }

  Attention withOperandValues(List<Value> in) {
    return new Attention(
        queries.withValue(in.get(0)),
        keys.withValue(in.get(1)),
        values.withValue(in.get(2)),
        scale,
        bias == null ? null : bias.withValue(in.get(3)),
        keep == null ? null : keep.withValue(in.getLast()),
        fill,
        zeroesMaskedRows,
        target);
  }
}
