package dev.backdrift.pipeline.job;

import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;

/** Where a job's bytes go, with their count and checksum so far. */
abstract class OutputSink {
  final CRC32C checksum = new CRC32C();
  long bytes;

  /** Returns a sink that keeps no checkpoints. */
  static OutputSink of(OutputStream out) {
    return new OutputSink() {
      @Override
      void write(byte[] data, int offset, int length) throws IOException {
        out.write(data, offset, length);
        out.flush();
      }
    };
  }

  /** Appends a heap buffer. If this fails, the count and the checksum are as they were. */
  final void append(ByteBuffer data) throws IOException {
    int length = data.remaining();
    write(data.array(), data.arrayOffset() + data.position(), length);
    checksum.update(data);
    bytes += length;
  }

  abstract void write(byte[] data, int offset, int length) throws IOException;

  /** Makes the bytes so far durable, and then the record that describes them, if it can. */
  void checkpoint(JobRecord record) throws IOException {}
}
