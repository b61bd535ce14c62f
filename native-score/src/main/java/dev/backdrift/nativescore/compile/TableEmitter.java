package dev.backdrift.nativescore.compile;

import dev.backdrift.nativescore.compile.Instruction.AccessPattern;
import dev.backdrift.nativescore.compile.Instruction.Opcode;
import dev.backdrift.nativescore.compile.Instruction.Operand;
import dev.backdrift.nativescore.data.AxisOffsets;
import dev.backdrift.nativescore.network.Attention;
import dev.backdrift.nativescore.network.BatchMatMul;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.MatrixBatch;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Resample;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.network.Window;
import dev.backdrift.nativescore.weights.OffsetTable;
import dev.backdrift.nativescore.weights.PackedConstant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;

/** Emits the operations that find their operands through tables of offsets. */
@SuppressWarnings("EnumOrdinal")
record TableEmitter(BufferAssignment buffers, BufferAllocator allocator, List<Instruction> code) {
  // Of bd_rearranging.
  static final int RUNS = 0;
  static final int REPEATS = 1;
  static final int POSITIONS = 2;

  /** The keys that attention takes at a time, and the inputs that a product does. */
  static final int KEYS = 96;

  static final int SLAB = 1024;

  private static final int WORTH_TRANSPOSING = 3;

  /** A value's slice, and axes that step through it there. */
  private record Located(BufferSlice slice, List<AxisOffsets> axes) {
    AxisOffsets axis(int index) {
      return axes.get(index);
    }
  }

  void emit(Rearrange view, BufferSlice out) {
    Instruction instruction = new Instruction(Opcode.REARRANGE, out, "rearranging");
    boolean own = view.isPositionwise();
    Located input =
        own
            ? new Located(
                buffers.getSlice(view.input()), List.of(AxisOffsets.UNIT, view.channels()))
            : locate(view.input(), view.viewOf(0));
    int lowest = (int) input.axis(0).minOffset();
    AxisOffsets positions = input.axis(0).startingAt(input.axis(0).start() - lowest);
    AxisOffsets channels = input.axis(1).startingAt(input.axis(1).start() + lowest);
    AxisOffsets[] runs = Objects.requireNonNull(channels.split(channels.innermostSize()));
    instruction.extent = 1;
    if (runs[1].size() > 1 && (runs[1].isContiguous() || runs[1].isBroadcast())) {
      instruction.function = runs[1].isContiguous() ? RUNS : REPEATS;
      instruction.extent = runs[1].size();
      channels = runs[0];
    } else if (positions.stride() == 1
        && positions.innermostSize() >= WORTH_TRANSPOSING
        && !positions.hasGaps()) {
      instruction.function = POSITIONS;
      instruction.extent = positions.innermostSize();
    }
    code.add(
        instruction
            .addInput(own ? Operand.own(input.slice) : Operand.whole(input.slice))
            .addInput(table(List.of(List.of(channels))))
            .addInput(own ? null : table(List.of(List.of(positions)))));
  }

  void emit(Resample resample, BufferSlice out) {
    Window window = resample.window();
    BufferSlice input = buffers.getSlice(resample.input());
    Matrix filter = resample.filter();
    Instruction instruction =
        new Instruction(
            Opcode.RESAMPLE, out, filter == null ? "resampling" : "depthwise convolution");
    instruction.function = resample.mode().ordinal();
    instruction.taps = window.taps();
    instruction.multiplyAdds = filter == null ? 0 : window.countValidTaps() * out.channels();
    instruction
        .addInput(Operand.whole(input))
        .addInput(
            allocator.addOperand(new OffsetTable.OfWindow(window, input.stride(), false, false)));
    Matrix down = window.vertical().weights();
    Matrix across = window.horizontal().weights();
    if (filter != null) {
      instruction.addInput(allocator.addOperand(new PackedConstant.Plain(filter)));
    } else if (down != null && across != null) {
      instruction.addInput(
          allocator.addOperand(new OffsetTable.WeightsOfWindow(window, down, across)));
    }
    code.add(instruction);
  }

  void emit(BatchMatMul product, BufferSlice out) {
    Located left = locate(product.left());
    Located right = locate(product.right());
    int width = right.axis(2).size();
    List<AxisOffsets> target =
        reweightAxes(List.of(product.target().batch(), product.target().rows()), out);
    Instruction instruction = batched(Opcode.PRODUCT, left.axis(0).size(), width, out, "product");
    boolean byColumns = !right.axis(2).isContiguous();
    instruction.function = byColumns ? 1 : 0;
    instruction.width = width;
    instruction.count = left.axis(1).size();
    instruction.extent = left.axis(2).size();
    instruction.pitch = left.axis(2).stride();
    instruction.multiplyAdds =
        (long) instruction.groups * instruction.count * instruction.extent * width;
    List<AxisOffsets> ofBatch = List.of(left.axis(0), right.axis(0), target.get(0));
    List<AxisOffsets> ofRows = List.of(left.axis(1), target.get(1));
    instruction
        .addInput(Operand.whole(left.slice))
        .addInput(Operand.whole(right.slice))
        .addInput(table(List.of(ofBatch, ofRows, List.of(right.axis(byColumns ? 2 : 1)))))
        .addInput(work(Math.min(SLAB, instruction.extent)));
    code.add(instruction);
  }

  void emit(Attention attention, BufferSlice out) {
    List<Located> tokens =
        List.of(locate(attention.queries()), locate(attention.keys()), locate(attention.values()));
    int heads = tokens.getFirst().axis(0).size();
    int queries = tokens.getFirst().axis(1).size();
    Instruction instruction = batched(Opcode.ATTENTION, heads, queries, out, "attention");
    instruction.function = attention.zeroesMaskedRows() ? 1 : 0;
    instruction.count = queries;
    instruction.taps = tokens.get(1).axis(1).size();
    instruction.extent = tokens.get(1).axis(2).size();
    instruction.width = tokens.get(2).axis(2).size();
    instruction.pitch = tokens.get(2).axis(1).stride();
    instruction.alpha = attention.scale();
    instruction.beta = attention.fill();
    instruction.multiplyAdds =
        (long) heads * queries * instruction.taps * (instruction.extent + (long) instruction.width);
    List<AxisOffsets> ofHeads = new ArrayList<>();
    List<AxisOffsets> ofKeys = new ArrayList<>(List.of(tokens.get(1).axis(1)));
    for (Located located : tokens) {
      instruction.addInput(Operand.whole(located.slice));
      ofHeads.add(located.axis(0));
    }
    for (MatrixBatch given : Arrays.asList(attention.bias(), attention.keep())) {
      Located mask = given == null ? null : locate(given);
      instruction.addInput(
          mask == null
              ? null
              : new Operand(mask.slice, AccessPattern.WHOLE, mask.axis(2).isBroadcast()));
      ofHeads.add(mask == null ? AxisOffsets.strided(heads, 0) : mask.axis(0));
      ofKeys.add(mask == null ? AxisOffsets.strided(instruction.taps, 0) : mask.axis(1));
    }
    List<AxisOffsets> target =
        reweightAxes(List.of(attention.target().batch(), attention.target().rows()), out);
    ofHeads.add(target.get(0));
    code.add(
        instruction
            .addInput(
                table(List.of(ofHeads, List.of(tokens.getFirst().axis(1), target.get(1)), ofKeys)))
            .addInput(work(instruction.extent + (long) instruction.width + KEYS)));
  }

  private static Instruction batched(
      Opcode opcode, int matrices, int length, BufferSlice out, String name) {
    int units = matrices * Math.ceilDiv(length, Instruction.UNIT);
    Instruction instruction = new Instruction(opcode, units, Operand.whole(out), name);
    instruction.groups = matrices;
    return instruction;
  }

  /** Returns axes that skip the gaps between a slice's positions. */
  private static List<AxisOffsets> reweightAxes(List<AxisOffsets> axes, BufferSlice slice) {
    return axes.stream().map(axis -> axis.reweighted(slice.channels(), slice.stride(), 1)).toList();
  }

  /** Gives the batch the whole start, as the engine steps through the other axes from zero. */
  private Located locate(MatrixBatch matrices) {
    return locate(
        matrices.value(),
        List.of(
            matrices.batch().startingAt(matrices.flatOffsets().start()),
            matrices.rows().startingAt(0),
            matrices.columns().startingAt(0)));
  }

  private Located locate(Value value, List<AxisOffsets> axes) {
    BufferSlice slice = buffers.getSlice(value);
    if (!slice.hasGaps()) {
      return new Located(slice, axes);
    }
    if (!AxisOffsets.canReweight(axes, slice.channels())) {
      BufferSlice copy = allocator.reserve(MemorySpace.SCRATCH, value.extent());
      Emitter.emitCopy(slice, copy, code);
      return new Located(copy, axes);
    }
    return new Located(slice, reweightAxes(axes, slice));
  }

  private static Operand work(long lines) {
    int floats = (int) BufferAllocator.requireFits(lines * Instruction.UNIT);
    return new Operand(
        BufferSlice.of(MemorySpace.LOCAL, 0, 1, floats, floats), AccessPattern.WORK, false);
  }

  private Operand table(List<List<AxisOffsets>> lists) {
    return allocator.addOperand(new OffsetTable.OfAxes(lists));
  }
}
