package dev.backdrift.bench.peers;

import dev.backdrift.pipeline.format.RowReader;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Random;
import java.util.function.IntToDoubleFunction;
import java.util.stream.LongStream;

/** A tensor on the heap, in row-major order. Integers and booleans are held as floats. */
@SuppressWarnings("ArrayRecordComponent")
record HostTensor(float[] values, long... shape) {

  static HostTensor read(Path file) {
    try (RowReader reader = RowReader.open(file)) {
      LongStream rowShape = reader.shape().stream().mapToLong(Integer::longValue);
      return new HostTensor(
          reader.readAll(), LongStream.concat(LongStream.of(reader.rows()), rowShape).toArray());
    }
  }

  /** Creates a tensor from a function of the row-major index. */
  static HostTensor generate(IntToDoubleFunction element, long... shape) {
    float[] values =
        new float[Math.toIntExact(Arrays.stream(shape).reduce(1, Math::multiplyExact))];
    for (int i = 0; i < values.length; i++) {
      values[i] = (float) element.applyAsDouble(i);
    }
    return new HostTensor(values, shape);
  }

  static HostTensor generateGaussian(Random random, double deviation, long... shape) {
    return generate(_ -> deviation * random.nextGaussian(), shape);
  }

  /** Returns the elements at one index of the first axis. */
  float[] getRow(int index) {
    int width = (int) (values.length / shape[0]);
    return Arrays.copyOfRange(values, index * width, (index + 1) * width);
  }

  /** Fills a segment as bool, float32 or int64, whichever has the segment's element size. */
  void copyTo(MemorySegment target) {
    long elementSize = target.byteSize() / values.length;
    if (elementSize == Float.BYTES) {
      target.copyFrom(MemorySegment.ofArray(values));
      return;
    }
    for (int i = 0; i < values.length; i++) {
      if (elementSize == Long.BYTES) {
        target.setAtIndex(ValueLayout.JAVA_LONG, i, (long) values[i]);
      } else {
        target.setAtIndex(ValueLayout.JAVA_BYTE, i, (byte) values[i]);
      }
    }
  }
}
