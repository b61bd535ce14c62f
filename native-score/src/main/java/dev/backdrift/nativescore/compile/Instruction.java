package dev.backdrift.nativescore.compile;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** One instruction, with the fields of {@code bd_instruction}. Only its emitter changes it. */
final class Instruction {
  // Flags of a dense layer.
  static final int THEN_RELU = 1;
  static final int SKIP_ZEROS = 2;
  static final int SPARSE = 16;
  static final int STREAM = 4;
  static final int INT16 = 8;

  /** The columns or queries in one position of a product or of attention. */
  static final int UNIT = 64;

  /** In the order of {@code bd_opcode}. */
  enum Opcode {
    DENSE,
    ROUND_TO_INT16,
    TO_TILES,
    FROM_TILES,
    PRODUCT,
    ATTENTION,
    RESAMPLE,
    REARRANGE,
    MOMENTS,
    LOOKUP,
    UNARY,
    BINARY,
    SELECT,
    AFFINE,
    COPY,
    SUM,
    LARGEST,
    SOFTMAX,
    LAYER_NORM,
    RMS_NORM
  }

  /** Which of its positions an operand has read or written for a position of the instruction. */
  enum AccessPattern {
    /** The same one, or its only one. */
    OWN,
    /** One that a table names, counted from the same start. */
    RENUMBERED,
    /** Any. */
    WHOLE,
    /** None: it is working memory. */
    WORK
  }

  /** An operand; with {@code broadcast}, one channel serves all. */
  record Operand(BufferSlice slice, AccessPattern access, boolean broadcast) {
    static Operand own(BufferSlice slice) {
      return new Operand(slice, AccessPattern.OWN, false);
    }

    static Operand whole(BufferSlice slice) {
      return new Operand(slice, AccessPattern.WHOLE, false);
    }
  }

  final Opcode opcode;
  final int positions;
  final Operand out;

  /** Null where an input is absent. */
  final List<@Nullable Operand> in = new ArrayList<>();

  /** What a profile calls it. */
  String name;

  int function;
  int width;
  int extent;
  int taps = 1;
  int groups = 1;
  int pitch;
  int outPitch;
  int count;
  float alpha;
  float beta;
  long multiplyAdds;

  /** Starts an instruction that writes its own positions. */
  Instruction(Opcode opcode, BufferSlice out, String name) {
    this(opcode, out.positions(), Operand.own(out), name);
  }

  Instruction(Opcode opcode, int positions, Operand out, String name) {
    this.opcode = opcode;
    this.positions = positions;
    this.out = out;
    this.name = name;
    width = out.slice().channels();
  }

  Instruction addInput(@Nullable Operand operand) {
    in.add(operand);
    return this;
  }

  /** Returns the output, and then the inputs that are present. */
  List<Operand> operands() {
    List<Operand> all = new ArrayList<>(List.of(out));
    for (Operand operand : in) {
      if (operand != null) {
        all.add(operand);
      }
    }
    return all;
  }

  /** Returns whether the positions are units of work, which no other instruction shares. */
  boolean needsOwnStage() {
    return opcode == Opcode.PRODUCT || opcode == Opcode.ATTENTION || opcode == Opcode.MOMENTS;
  }

  /** Returns whether a task touches an operand's buffer only at the task's own positions. */
  boolean staysInTask(Operand operand) {
    return operand.slice().buffer().positions == positions
        && !needsOwnStage()
        && (positions == 1
            || (operand.access() == AccessPattern.OWN && operand.slice().keepsPositions()));
  }

  long weightBytes() {
    Operand weights = opcode == Opcode.DENSE ? in.get(1) : null;
    return weights == null ? 0 : weights.slice().span() * Float.BYTES;
  }

  @Override
  public String toString() {
    return "%s, %d x %d from %d".formatted(name, positions, width, extent);
  }
}
