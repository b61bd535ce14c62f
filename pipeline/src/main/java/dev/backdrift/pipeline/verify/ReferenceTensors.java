package dev.backdrift.pipeline.verify;

import dev.backdrift.pipeline.array.Layout;
import dev.backdrift.pipeline.format.RowReader;
import dev.backdrift.pipeline.format.binary.Safetensors;
import dev.backdrift.pipeline.internal.FileErrors;
import dev.backdrift.sampler.text.NameSuggestions;
import java.nio.file.Path;

/** The tensors that the training framework saved in a probe or a run. Immutable. */
record ReferenceTensors(Path file, Safetensors tensors) {
  static final int MAX_ROWS = 256;

  ReferenceTensors(Path file) {
    this(file, Safetensors.read(file));
  }

  /** Returns a tensor's first rows, at most {@link #MAX_ROWS}. */
  float[] readRows(Layout layout) {
    try (RowReader reader = tensors.open(layout)) {
      return reader.readFirst(MAX_ROWS);
    }
  }

  /** Returns {@code rowCount} rows of a tensor; a single row is repeated. */
  float[] readRows(Layout layout, int rowCount) {
    float[] stored = readRows(layout);
    int storedCount = stored.length / layout.width();
    if (storedCount != rowCount && storedCount != 1) {
      throw createError(
          layout, "has %d rows, but the result has %d".formatted(storedCount, rowCount));
    }
    float[] values = new float[rowCount * layout.width()];
    for (int offset = 0; offset < values.length; offset += stored.length) {
      System.arraycopy(stored, 0, values, offset, stored.length);
    }
    return values;
  }

  IllegalArgumentException createError(Layout tensor, String problem) {
    return FileErrors.createFileError(
        file, "tensor " + NameSuggestions.quote(tensor.name()) + " " + problem);
  }
}
