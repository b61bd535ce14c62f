package dev.backdrift.nativescore.compile;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Convolution;
import dev.backdrift.nativescore.network.Dense;
import dev.backdrift.nativescore.network.LinearLayer;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.network.Window;
import dev.backdrift.nativescore.weights.Int16Panels;
import dev.backdrift.nativescore.weights.WeightFormat;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * How each layer is computed. The choices depend on the network alone, and never on the CPU or the
 * batch, so they cannot change the bits from one run to another.
 */
public final class LayerAlgorithms {
  /** Transformed weights are up to four times as large; this bounds the floats that they add. */
  private static final long MAX_GROWTH = 1 << 27;

  private static final long CACHED_WEIGHTS = 2 << 20;

  private final Map<Value, Integer> tiles = new HashMap<>();
  private final Set<Value> int16Layers;

  /** Chooses for all values of a network, of which some may run in 16-bit integers. */
  public LayerAlgorithms(List<Value> values, Set<Value> int16Layers) {
    this.int16Layers = int16Layers;
    long weights = 0;
    List<Value> candidates = new ArrayList<>();
    for (Value value : values) {
      if (value.operation() instanceof LinearLayer layer) {
        weights += (long) layer.weights().rows() * layer.weights().columns();
        if (layer instanceof Convolution convolve && isThreeByThree(convolve)) {
          candidates.add(value);
        }
      }
    }
    candidates.sort(Comparator.comparingInt(Value::positions).reversed());
    // In multiply-adds: fetching a weight, once for a few rows, from the L3 cache or from memory.
    double fetch = weights <= CACHED_WEIGHTS ? 3 : 8;
    long growth = 0;
    for (Value value : candidates) {
      Convolution layer = (Convolution) value.operation();
      int best = 0;
      for (int tile : new int[] {2, 4}) {
        best = cost(layer, tile, fetch) < cost(layer, best, fetch) ? tile : best;
      }
      long added = ((best + 2L) * (best + 2) - 9) * layer.depth() * value.channels();
      if (best > 0 && growth + added <= MAX_GROWTH) {
        growth += added;
        tiles.put(value, best);
      }
    }
  }

  /** Returns the side of a layer's Winograd tiles, or 0 if it is computed directly. */
  int tile(Value layer) {
    return tiles.getOrDefault(layer, 0);
  }

  WeightFormat getWeightFormat(Value layer) {
    return int16Layers.contains(layer) ? WeightFormat.INT16 : WeightFormat.FLOAT32;
  }

  /** Returns whether a layer saves a seventh of its time in 16 bits, with the rounding counted. */
  public boolean isFasterInInt16(Value value) {
    LinearLayer layer = (LinearLayer) value.operation();
    int depth = layer.input().channels() / layer.groups();
    // For each rounded vector, in operations on 16 floats.
    double uses =
        tile(value) == 0 && layer instanceof Convolution convolve
            ? (double) convolve.window().countValidTaps() / layer.input().positions()
            : 1;
    double outputs = uses * Math.ceilDiv(value.channels() / layer.groups(), NativeMemory.LINE);
    double rounding = 16 + 5 * Math.ceilDiv(depth, NativeMemory.LINE);
    return depth <= Int16Panels.MAX_DEPTH
        && !(layer instanceof Dense dense && dense.sparse())
        && rounding + outputs * (depth / 2.0 + 4) < outputs * depth * 6 / 7;
  }

  /** Returns the window that reads the inputs of each tile of {@code tile} outputs a side. */
  static Window tiled(Window window, int tile) {
    return new Window(
        window.images(), tiled(window.vertical(), tile), tiled(window.horizontal(), tile));
  }

  private static Window.Taps tiled(Window.Taps taps, int tile) {
    int last = taps.outputs() - 1;
    int[] sources = new int[Math.ceilDiv(taps.outputs(), tile) * (tile + 2)];
    for (int i = 0; i < sources.length; i++) {
      int index = i / (tile + 2) * tile + i % (tile + 2);
      int output = Math.min(index, last);
      sources[i] = index - output > 2 ? AxisOffsets.GAP : taps.source(output, index - output);
    }
    return new Window.Taps(AxisOffsets.of(sources), tile + 2, null);
  }

  private static boolean isThreeByThree(Convolution layer) {
    Window window = layer.window();
    return layer.groups() == 1
        && window.vertical().count() == 3
        && window.horizontal().count() == 3
        && window.vertical().hasUnitStride()
        && window.horizontal().hasUnitStride();
  }

  /** In operations on vectors of 16 floats, for one row. */
  private static double cost(Convolution layer, int tile, double fetch) {
    Window window = layer.window();
    int outputs = layer.weights().columns();
    if (tile == 0) {
      return ((double) window.countValidTaps() + 9 * fetch) * products(layer.depth(), outputs);
    }
    double count =
        (double) window.images().size()
            * Math.ceilDiv(window.vertical().outputs(), tile)
            * Math.ceilDiv(window.horizontal().outputs(), tile);
    return count * cost(tile, layer.depth(), outputs)
        + fetch * (tile + 2) * (tile + 2) * products(layer.depth(), outputs);
  }

  /**
   * Returns the operations on vectors that one output of a large image costs by Winograd's method.
   */
  public static double costOfLargeTiles(int inputs, int outputs) {
    return cost(4, inputs, outputs) / 16;
  }

  private static double cost(int tile, int inputs, int outputs) {
    double transform = tile == 2 ? 80 : 280;
    return (tile + 2) * (tile + 2) * products(inputs, outputs)
        + transform
            * (Math.ceilDiv(inputs, NativeMemory.LINE) + Math.ceilDiv(outputs, NativeMemory.LINE));
  }

  /** Starting a tap or a group costs about as much as a few more inputs. */
  private static double products(int inputs, int outputs) {
    return (inputs + 3.0) * Math.ceilDiv(outputs, NativeMemory.LINE);
  }
}
