package dev.backdrift.nativescore.compile;

import static dev.backdrift.nativescore.data.Unsupported.require;

import dev.backdrift.nativescore.binding.Struct;
import dev.backdrift.nativescore.binding.Structures;
import dev.backdrift.nativescore.compile.Instruction.AccessPattern;
import dev.backdrift.nativescore.compile.Instruction.Opcode;
import dev.backdrift.nativescore.compile.Instruction.Operand;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Objects;

/** Checks a program, and writes it as {@code bd_stage} and {@code bd_instruction}. */
@SuppressWarnings("EnumOrdinal") // Opcodes are in engine.h's order; spaces only index an array.
record InstructionEncoder(
    PhaseProgram program, BufferAllocator allocator, InstructionVerifier verifier) {
  private static final int FOLLOWS = 1;
  private static final int BROADCAST = 2;

  /** Returns the stages. */
  MemorySegment encode(Arena arena) {
    MemorySegment stages = Structures.STAGE.allocate(program.length(), arena);
    MemorySegment code = Structures.INSTRUCTION.allocate(program.steps().size(), arena);
    long next = 0;
    for (int index = 0; index < program.length(); index++) {
      Stage stage = program.stages().get(index);
      Structures.STAGE
          .at(stages, index)
          .setLong("instructions", code.address() + next * Structures.INSTRUCTION.bytes())
          .setInt("length", stage.code().size())
          .setInt("positions", stage.positions())
          .setInt("span", program.span(index));
      for (Instruction instruction : stage.code()) {
        verifier.check(instruction);
        encode(instruction, stage, Structures.INSTRUCTION.at(code, next++));
      }
    }
    return stages;
  }

  private void encode(Instruction instruction, Stage stage, Struct.View writer) {
    MemorySpace written = instruction.out.slice().buffer().space;
    if (written != MemorySpace.SCRATCH && written != program.phase().results) {
      throw new IllegalStateException("phase " + program.phase() + " may not write to " + written);
    }
    int function = instruction.function;
    if (instruction.opcode == Opcode.DENSE) {
      // Skipping padding must give what multiplying it does.
      require(
          allocator.hasFiniteWeights() || instruction.taps == 1,
          "it convolves, and has weights that are not finite");
      function &= allocator.hasFiniteWeights() ? -1 : ~Instruction.SKIP_ZEROS;
      function |= program.streams() ? Instruction.STREAM : 0;
    }
    int inputs = instruction.in.size();
    if (instruction.opcode == Opcode.ROUND_TO_INT16
        && verifier.isAllOnes(instruction.in.getLast())) {
      inputs--;
    }
    while (instruction.in.get(inputs - 1) == null) {
      inputs--;
    }
    writer
        .setInt("opcode", instruction.opcode.ordinal())
        .setInt("function", function)
        .setInt("inputs", inputs)
        .setInt("width", instruction.width)
        .setInt("extent", instruction.extent)
        .setInt("taps", instruction.taps)
        .setInt("groups", instruction.groups)
        .setInt("pitch", instruction.pitch)
        .setInt("out_pitch", instruction.outPitch)
        .setInt("count", instruction.count)
        .setInt("alpha", Float.floatToRawIntBits(instruction.alpha))
        .setInt("beta", Float.floatToRawIntBits(instruction.beta));
    encode(instruction.out, stage, Structures.OPERAND.at(writer.slice("out"), 0));
    for (int i = 0; i < inputs; i++) {
      Operand input = instruction.in.get(i);
      if (input != null) {
        encode(input, stage, Structures.OPERAND.at(writer.slice("in"), i));
      }
    }
  }

  private void encode(Operand operand, Stage stage, Struct.View writer) {
    BufferSlice slice = operand.slice();
    BufferSlice.Buffer buffer = slice.buffer();
    MemorySpace space = program.spaceOf(buffer);
    MemorySpace.Access access = space.accessIn(program.phase());
    int slot = 0;
    int rowStride = access == MemorySpace.Access.SHARED ? 0 : allocator.stride(space);
    if (space == MemorySpace.SCRATCH) {
      slot = program.scratch().start(buffer);
      rowStride = ScratchLayout.rowStride(buffer);
    } else if (space == MemorySpace.LOCAL && operand.access() != AccessPattern.WORK) {
      slot = stage.local().start(buffer);
      rowStride = buffer.positions * buffer.stride;
    } else if (space != MemorySpace.WEIGHTS && space != MemorySpace.LOCAL) {
      Objects.checkFromIndexSize(slice.start(), slice.span(), allocator.stride(space));
    }
    boolean follows =
        operand.access() == AccessPattern.OWN || operand.access() == AccessPattern.RENUMBERED;
    writer
        .setLong("offset", allocator.getByteOffset(slice))
        .setInt("slot", slot)
        .setInt("row_stride", rowStride)
        .setInt("stride", slice.positions() == 1 ? 0 : slice.stride())
        .setInt("space", space.ordinal())
        .setInt(
            "access",
            switch (access) {
              case SHARED, BY_BLOCK -> 1;
              case BY_ROW -> 2;
              case BY_MAP -> 3;
              case BY_TASK -> 4;
            })
        .setInt("flags", (follows ? FOLLOWS : 0) | (operand.broadcast() ? BROADCAST : 0));
  }
}
