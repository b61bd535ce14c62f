package dev.backdrift.sampler;

import java.io.IOException;

/** Takes a request's samples in two stages, so that only the writing is serial. */
public interface TileSink<T> {

  /** Copies or converts a tile. Called from several threads at once, in any order. */
  T encode(Tile tile);

  /** Takes what {@link #encode} made, in row order and from one thread at a time. */
  void write(T encoded) throws IOException;
}
