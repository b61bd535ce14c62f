package dev.backdrift.analysis.timing;

import dev.backdrift.kernel.Kernel;
import dev.backdrift.kernel.Operands;
import dev.backdrift.kernel.Update;
import dev.backdrift.sampler.Input;
import dev.backdrift.sampler.Request;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Tile;
import dev.backdrift.sampler.TileSink;
import dev.backdrift.sampler.Workspace;
import dev.backdrift.sampler.model.Signature;
import java.lang.foreign.Arena;
import java.util.List;

/** The work that is timed. Every row has conditions of its own, which is the slower case. */
public final class Workloads {
  private static final int VALUES_IN_CACHE = 16_384;

  private static final TileSink<Tile> DISCARD =
      new TileSink<>() {
        @Override
        public Tile encode(Tile tile) {
          return tile;
        }

        @Override
        public void write(Tile tile) {}
      };

  private Workloads() {}

  /** Returns the trial of the stochastic step on values in cache, in seconds for each value. */
  public static Trial stochasticStep(Arena arena) {
    Kernel kernel = new Kernel(arena);
    long bytes = (long) VALUES_IN_CACHE * Float.BYTES;
    Operands operands = Operands.of(arena.allocate(bytes, 64), arena.allocate(bytes, 64));
    Update update = Update.linear(0.9f, 0.1f, 0.4f);
    long[] draw = {0};
    return Trial.of(() -> kernel.applyUpdate(update, operands, 0, VALUES_IN_CACHE, 1, draw[0]++, 0))
        .per(VALUES_IN_CACHE);
  }

  /** Returns a request with a seed and conditions for so many rows. */
  public static Request request(Sampler sampler, int rows) {
    Signature signature = sampler.denoiser().signature();
    float[][] values = new SyntheticConditions(signature, rows).next();
    Request request = sampler.request().seed(1);
    for (int i = 0; i < values.length; i++) {
      request.inputRows(signature.conditions().get(i).name(), values[i]);
    }
    return request;
  }

  /** Returns the trial of a request whose samples are dropped, in seconds for each row. */
  public static Trial stream(Request request, long rows) {
    return Trial.of(() -> request.stream(rows, DISCARD)).per((double) rows);
  }

  /**
   * Returns a call on the hot path: new conditions, and new rows into an array. Its workspace lasts
   * until the model is closed.
   */
  public static Runnable call(Sampler sampler, int rows) {
    return call(sampler, rows, 0);
  }

  /** Returns such a call, whose work is shared with so many helper threads. */
  public static Runnable call(Sampler sampler, int rows, int helpers) {
    Signature signature = sampler.denoiser().signature();
    Workspace workspace = sampler.workspace(rows, helpers);
    List<Signature.Condition> names = signature.conditions();
    Input[] inputs = names.stream().map(one -> workspace.input(one.name())).toArray(Input[]::new);
    SyntheticConditions conditions = new SyntheticConditions(signature, rows);
    float[] out = new float[rows * signature.width()];
    long[] calls = {0};
    return () -> {
      float[][] values = conditions.next();
      for (int i = 0; i < inputs.length; i++) {
        inputs[i].setRows(values[i], rows);
      }
      workspace.sample(1, calls[0]++ * rows, out);
    };
  }
}
