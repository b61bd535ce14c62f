package dev.backdrift.nativescore.compile;

import dev.backdrift.nativescore.binding.NativeMemory;
import dev.backdrift.nativescore.compile.Instruction.AccessPattern;
import dev.backdrift.nativescore.compile.Instruction.Opcode;
import dev.backdrift.nativescore.compile.Instruction.Operand;
import dev.backdrift.nativescore.network.Attention;
import dev.backdrift.nativescore.network.BatchMatMul;
import dev.backdrift.nativescore.network.Binary;
import dev.backdrift.nativescore.network.Concat;
import dev.backdrift.nativescore.network.GroupMoments;
import dev.backdrift.nativescore.network.LinearLayer;
import dev.backdrift.nativescore.network.Lookup;
import dev.backdrift.nativescore.network.Normalize;
import dev.backdrift.nativescore.network.Operation;
import dev.backdrift.nativescore.network.Rearrange;
import dev.backdrift.nativescore.network.Reduce;
import dev.backdrift.nativescore.network.Resample;
import dev.backdrift.nativescore.network.Select;
import dev.backdrift.nativescore.network.Slice;
import dev.backdrift.nativescore.network.Softmax;
import dev.backdrift.nativescore.network.Source;
import dev.backdrift.nativescore.network.Stack;
import dev.backdrift.nativescore.network.Unary;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.weights.PackedConstant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Turns placed values into one phase's instructions. Used once. */
@SuppressWarnings("EnumOrdinal") // engine.h lists functions in the same order, and tests run each.
final class Emitter {
  private static final int CENTERS = 1;
  private static final int SHIFTS = 2;

  private final Fusion fusion;
  private final BufferAssignment buffers;
  private final List<Instruction> code = new ArrayList<>();
  private final LayerEmitter layers;
  private final TableEmitter tables;
  private final BufferAllocator allocator;

  Emitter(
      Fusion fusion,
      BufferAssignment buffers,
      BufferAllocator allocator,
      LayerAlgorithms algorithms) {
    this.fusion = fusion;
    this.buffers = buffers;
    this.allocator = allocator;
    layers = new LayerEmitter(buffers, allocator, algorithms, code);
    tables = new TableEmitter(buffers, allocator, code);
  }

  List<Instruction> emit(UseGraph graph, Phase phase) {
    for (Value value : graph.order()) {
      if (Phase.of(value) == phase
          && BufferAssignment.isComputed(value)
          && !fusion.isAbsorbed(value)) {
        emit(fusion.chainOf(value), buffers.getSlice(value));
      }
    }
    if (phase == Phase.STATE) {
      emitCopy(buffers.getSlice(graph.order().getLast()), buffers.output(), code);
    }
    return code;
  }

  private void emit(Fusion.Chain chain, BufferSlice out) {
    Operation operation = chain.head().operation();
    switch (operation) {
      case Source _, Slice _ -> throw new IllegalStateException("a view needs no instruction");
      case Concat _, Stack _ -> {
        List<BufferSlice> parts = BufferAssignment.splitSlice(operation, out);
        for (int i = 0; i < parts.size(); i++) {
          emitCopy(buffers.getSlice(operation.inputs().get(i)), parts.get(i), code);
        }
      }
      case LinearLayer layer -> layers.emit(layer, chain, out);
      case Rearrange view -> tables.emit(view, out);
      case Resample resample -> tables.emit(resample, out);
      case BatchMatMul product -> tables.emit(product, out);
      case Attention attention -> tables.emit(attention, out);
      case Binary binary -> binary(binary, chain, out);
      case Select _ -> add(Opcode.SELECT, out, "element-wise", operation.inputs());
      case Unary unary -> {
        Instruction instruction = add(Opcode.UNARY, out, "activation", unary.inputs());
        instruction.function = unary.function().ordinal();
        instruction.alpha = unary.alpha();
        instruction.beta = unary.beta();
      }
      case Lookup lookup -> {
        Instruction instruction = add(Opcode.LOOKUP, out, "look-up", lookup.inputs());
        instruction.addInput(allocator.addOperand(new PackedConstant.Plain(lookup.table())));
        instruction.extent = lookup.table().rows();
        instruction.function = lookup.wraps() ? 1 : 0;
      }
      case Reduce reduce ->
          add(reduce.largest() ? Opcode.LARGEST : Opcode.SUM, out, "reduction", reduce.inputs())
                  .extent =
              reduce.groupWidth();
      case Softmax softmax ->
          add(Opcode.SOFTMAX, out, "softmax", softmax.inputs()).extent = softmax.groupWidth();
      case Normalize norm -> {
        Opcode opcode = norm.centered() ? Opcode.LAYER_NORM : Opcode.RMS_NORM;
        Instruction instruction =
            add(opcode, out, "norm", Arrays.asList(norm.input(), chain.factor(), chain.first()));
        instruction.extent = norm.groupWidth();
        instruction.alpha = norm.epsilon();
      }
      case GroupMoments moments -> moments(moments, out);
    }
  }

  private void binary(Binary binary, Fusion.Chain chain, BufferSlice out) {
    Value factor = chain.factor();
    Value shift = chain.first();
    if (factor == null && shift == null) {
      add(Opcode.BINARY, out, "element-wise", binary.inputs()).function =
          binary.function().ordinal();
      return;
    }
    List<Value> inputs =
        new ArrayList<>(
            factor == null ? binary.inputs() : List.of(binary.left(), factor, binary.right()));
    if (shift != null) {
      inputs.add(shift);
    }
    add(Opcode.AFFINE, out, "element-wise", inputs).function =
        (factor == null ? 0 : CENTERS) | (shift == null ? 0 : SHIFTS);
  }

  private void moments(GroupMoments moments, BufferSlice out) {
    int channels = moments.input().channels();
    int unit = moments.groupWidth();
    while (unit % NativeMemory.LINE != 0 && unit < channels) {
      unit += moments.groupWidth();
    }
    Instruction instruction =
        new Instruction(Opcode.MOMENTS, Math.ceilDiv(channels, unit), Operand.whole(out), "norm");
    instruction.width = channels;
    instruction.extent = moments.groupWidth();
    instruction.taps = moments.input().positions();
    instruction.pitch = unit;
    instruction.alpha = moments.epsilon();
    code.add(instruction.addInput(Operand.whole(buffers.getSlice(moments.input()))));
  }

  private Instruction add(
      Opcode opcode, BufferSlice out, String name, List<? extends @Nullable Value> inputs) {
    Instruction instruction = new Instruction(opcode, out, name);
    boolean broadcasts =
        opcode == Opcode.BINARY || opcode == Opcode.SELECT || opcode == Opcode.AFFINE;
    for (Value input : inputs) {
      instruction.addInput(
          input == null
              ? null
              : new Operand(
                  buffers.getSlice(input),
                  AccessPattern.OWN,
                  broadcasts
                      && input.channels() == 1
                      && input.width() < out.positions() * out.channels()));
    }
    code.add(instruction);
    return instruction;
  }

  static void emitCopy(BufferSlice from, BufferSlice to, List<Instruction> code) {
    if (!from.equals(to)) {
      code.add(new Instruction(Opcode.COPY, to, "copy").addInput(Operand.own(from)));
    }
  }
}
