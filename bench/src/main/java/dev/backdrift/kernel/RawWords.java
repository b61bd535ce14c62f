package dev.backdrift.kernel;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;

/**
 * Writes the 32-bit words behind the noise to standard output without end, for a test battery. It
 * is in the kernel's package because the words are not public.
 */
public final class RawWords {
  private RawWords() {}

  /**
   * Takes {@code rows} (all positions in order), {@code steps} or {@code seeds}. The last two give
   * only the first radius word and the first angle word of each draw or seed, counting from zero.
   */
  public static void main(String[] args) {
    String order = args.length == 1 ? args[0] : "";
    ScalarNoise noise = new ScalarNoise();
    ByteBuffer buffer = ByteBuffer.allocate(1 << 16).order(ByteOrder.nativeOrder());
    try (FileOutputStream out = new FileOutputStream(FileDescriptor.out)) {
      for (long i = 0; ; i++) {
        switch (order) {
          case "rows" -> putBlock(noise, i, buffer);
          case "steps" -> putPair(noise, 0, i, buffer);
          case "seeds" -> putPair(noise, i, 0, buffer);
          default -> throw new IllegalArgumentException("Give one of: rows, steps, seeds");
        }
        if (!buffer.hasRemaining()) {
          out.write(buffer.array());
          buffer.clear();
        }
      }
    } catch (IOException expected) {
      // The battery has read all that it needs.
    }
  }

  private static void putBlock(ScalarNoise noise, long block, ByteBuffer buffer) {
    noise.generateWords(
        0,
        0,
        block * Noise.BLOCK_SIZE,
        0,
        Noise.PAIR_COUNT - 1,
        Noise.BLOCK_SIZE / Noise.GROUP_SIZE);
    for (int i = 0; i < Noise.BLOCK_SIZE; i++) {
      buffer.putInt(noise.getWord(i));
    }
  }

  private static void putPair(ScalarNoise noise, long seed, long draw, ByteBuffer buffer) {
    noise.generateWords(seed, draw, 0, 0, 0, 1);
    buffer.putInt(noise.getWord(0)).putInt(noise.getWord(Noise.PAIR_COUNT));
  }
}
