package dev.backdrift.sampler.run;

import dev.backdrift.sampler.data.RowSource;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Carries a request's inputs into one worker's buffers, tile by tile. */
public final class InputFeeder {

  /** One row for all samples, or a source with a row for each. */
  @SuppressWarnings("ArrayRecordComponent") // Never compared.
  public record Feed(double @Nullable [] shared, @Nullable RowSource source) {}

  /** The buffer is an array of doubles if the input has double columns, and otherwise of floats. */
  private record Stream(RowSource source, InputBuffer input, Object buffer) {}

  private final List<Stream> streams = new ArrayList<>();

  public void connect(Feed feed, InputBuffer input) {
    if (feed.shared() != null) {
      input.setRow(feed.shared());
    }
    if (feed.source() != null) {
      int length = input.given().length;
      Object buffer = input.givenDoubles().length > 0 ? new double[length] : new float[length];
      streams.add(new Stream(feed.source(), input, buffer));
    }
  }

  void read(int rows) throws IOException {
    for (Stream stream : streams) {
      if (stream.buffer instanceof double[] doubles) {
        stream.source.read(doubles, rows);
      } else {
        stream.source.read((float[]) stream.buffer, rows);
      }
    }
  }

  /** Checks and scales what was read, which need not be done in order. */
  void apply(long firstRow, int rows) {
    for (Stream stream : streams) {
      stream.input.setRows(stream.buffer, rows, firstRow, null);
    }
  }
}
