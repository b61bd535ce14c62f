package dev.backdrift.nativescore.compile;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.compile.Instruction.AccessPattern;
import dev.backdrift.nativescore.compile.Instruction.Opcode;
import dev.backdrift.nativescore.compile.Instruction.Operand;
import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Convolution;
import dev.backdrift.nativescore.network.Dense;
import dev.backdrift.nativescore.network.LinearLayer;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.network.Window;
import dev.backdrift.nativescore.weights.Float32Panels;
import dev.backdrift.nativescore.weights.Int16Panels;
import dev.backdrift.nativescore.weights.OffsetTable;
import dev.backdrift.nativescore.weights.PackedConstant;
import dev.backdrift.nativescore.weights.WeightFormat;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/** Emits dense layers and convolutions. */
record LayerEmitter(
    BufferAssignment buffers,
    BufferAllocator allocator,
    LayerAlgorithms algorithms,
    List<Instruction> code) {
  /** With fewer of its taps filled, a convolution takes its outputs sorted by their padding. */
  private static final double SPARSE_WINDOW = 0.75;

  void emit(LinearLayer layer, Fusion.Chain chain, BufferSlice out) {
    int tile = algorithms.tile(chain.head());
    Float32Panels panels = new Float32Panels(layer.weights(), layer.groups(), tile);
    BufferSlice input = buffers.getSlice(layer.input());
    WeightFormat format = algorithms.getWeightFormat(chain.head());
    Window window = layer instanceof Convolution convolve ? convolve.window() : null;
    if (window != null && tile > 0) {
      emitWinograd(panels, format, window, layer.bias(), input, chain, out);
      return;
    }
    if (window != null && window.equals(Window.of(AxisOffsets.contiguous(input.positions())))) {
      window = null;
    }
    boolean sorted =
        window != null
            && (double) window.countValidTaps() < SPARSE_WINDOW * window.outputs() * window.taps();
    AccessPattern access = sorted ? AccessPattern.RENUMBERED : AccessPattern.OWN;
    Instruction product =
        product(
            panels,
            format,
            layer.bias(),
            window == null ? 1 : window.taps(),
            new Operand(input, window == null ? AccessPattern.OWN : AccessPattern.WHOLE, false),
            new Operand(out, access, false));
    addEpilogueInputs(product, chain, access);
    product.function |= chain.relu() ? Instruction.THEN_RELU : 0;
    product.function |= Fusion.isRelu(layer.input()) ? Instruction.SKIP_ZEROS : 0;
    if (layer instanceof Dense dense && dense.sparse()) {
      product.function |= Instruction.SKIP_ZEROS | Instruction.SPARSE;
      product.name = "sum of rows";
      product.multiplyAdds = 0;
    }
    if (window != null) {
      BufferSlice read = Objects.requireNonNull(product.in.getFirst()).slice();
      product.name = "convolution";
      product.count = product.positions;
      product.multiplyAdds =
          product.multiplyAdds / window.outputs() / window.taps() * window.countValidTaps();
      product
          .addInput(
              allocator.addOperand(new OffsetTable.OfWindow(window, read.stride(), true, sorted)))
          .addInput(allocator.addOperand(new PackedConstant.Zeros(read.channels())));
    }
  }

  private void emitWinograd(
      Float32Panels panels,
      WeightFormat format,
      Window window,
      Matrix bias,
      BufferSlice input,
      Fusion.Chain chain,
      BufferSlice out) {
    Window tiles = LayerAlgorithms.tiled(window, panels.tile());
    BufferSlice inputs = transformed(tiles, input.channels());
    Instruction forward = new Instruction(Opcode.TO_TILES, inputs, "Winograd transform");
    forward.function = panels.tile();
    forward.width = input.channels();
    forward.pitch = inputs.channels() / tiles.taps();
    code.add(
        forward
            .addInput(Operand.whole(input))
            .addInput(
                allocator.addOperand(new OffsetTable.OfWindow(tiles, input.stride(), false, false)))
            .addInput(allocator.addOperand(new PackedConstant.Zeros(input.channels()))));

    // A tile of one panel has read all of its inputs before it writes, so it can write over them.
    boolean inPlace =
        format == WeightFormat.FLOAT32
            && out.channels() <= allocator.tier().panel()
            && forward.pitch == NativeMemory.roundUp(out.channels(), NativeMemory.LINE);
    BufferSlice outputs = inPlace ? inputs : transformed(tiles, out.channels());
    product(panels, format, null, 1, Operand.own(inputs), Operand.own(outputs)).name =
        "convolution";

    Instruction back =
        new Instruction(
            Opcode.FROM_TILES, tiles.outputs(), Operand.whole(out), "Winograd transform");
    back.function = panels.tile();
    back.pitch = outputs.channels() / tiles.taps();
    back.count = chain.relu() ? 1 : 0;
    int width = window.horizontal().outputs();
    int height = window.vertical().outputs();
    Window written =
        new Window(
            AxisOffsets.strided(window.images().size(), height * width),
            covering(height, width, panels.tile()),
            covering(width, 1, panels.tile()));
    back.addInput(Operand.own(outputs))
        .addInput(allocator.addOperand(new OffsetTable.OfWindow(written, 1, false, false)))
        .addInput(allocator.addOperand(new PackedConstant.Bias(bias, 1)));
    addEpilogueInputs(back, chain, AccessPattern.WHOLE);
    code.add(back);
  }

  private Instruction product(
      Float32Panels panels,
      WeightFormat format,
      @Nullable Matrix bias,
      int taps,
      Operand input,
      Operand out) {
    Instruction product = new Instruction(Opcode.DENSE, out.slice().positions(), out, "dense");
    product.taps = taps;
    product.groups = panels.groups();
    product.width = panels.width();
    product.extent = panels.depth() / taps;
    product.pitch = input.slice().channels() / product.groups;
    product.outPitch = out.slice().channels() / product.groups;
    product.multiplyAdds =
        (long) product.positions * product.groups * panels.depth() * panels.width();
    if (format == WeightFormat.INT16) {
      addInt16Inputs(product, new Int16Panels(panels, taps, bias), input);
    } else {
      PackedConstant packedBias =
          bias == null ? null : new PackedConstant.Bias(bias, product.groups);
      product
          .addInput(input)
          .addInput(allocator.addOperand(panels))
          .addInput(packedBias == null ? null : allocator.addOperand(packedBias));
    }
    code.add(product);
    return product;
  }

  /**
   * Rounds the input first. In a stage with the layer before, that happens while it is in cache.
   */
  private void addInt16Inputs(Instruction product, Int16Panels panels, Operand input) {
    BufferSlice packed = allocator.addWeights(panels);
    int weights = (int) panels.weightWords(allocator.tier());
    int columns = 2 * (int) panels.columnWords(allocator.tier());
    // Whole half lines, so that few stores straddle two.
    int pitch = (int) NativeMemory.roundUp(panels.pairs() + 1, NativeMemory.LINE / 2);
    BufferSlice rounded =
        BufferAllocator.scratch(input.slice().positions(), (long) product.groups * pitch, true);
    Instruction rounding = new Instruction(Opcode.ROUND_TO_INT16, rounded, "rounding");
    rounding.groups = product.groups;
    rounding.extent = panels.depth();
    rounding.pitch = product.pitch;
    rounding.outPitch = pitch;
    rounding.alpha = Int16Panels.INPUT_NORM;
    BufferSlice factors = packed.sliceChannels(weights + columns, product.groups * panels.depth());
    code.add(rounding.addInput(Operand.own(input.slice())).addInput(Operand.whole(factors)));
    product.function = Instruction.INT16;
    product.extent = panels.pairs();
    product.pitch = pitch;
    product
        .addInput(new Operand(rounded, input.access(), false))
        .addInput(Operand.whole(packed.sliceChannels(0, weights)))
        .addInput(Operand.whole(packed.sliceChannels(weights, columns)));
  }

  private void addEpilogueInputs(
      Instruction instruction, Fusion.Chain chain, AccessPattern access) {
    for (Value extra : Arrays.asList(chain.factor(), chain.first(), chain.second())) {
      instruction.addInput(
          extra == null ? null : new Operand(buffers.getSlice(extra), access, false));
    }
  }

  private static BufferSlice transformed(Window tiles, int channels) {
    return BufferAllocator.scratch(
        tiles.outputs(), tiles.taps() * NativeMemory.roundUp(channels, NativeMemory.LINE), true);
  }

  private static Window.Taps covering(int size, int stride, int tile) {
    int[] offsets = new int[Math.ceilDiv(size, tile) * tile];
    for (int i = 0; i < offsets.length; i++) {
      offsets[i] = i < size ? i * stride : AxisOffsets.GAP;
    }
    return new Window.Taps(AxisOffsets.of(offsets), tile, null);
  }
}
