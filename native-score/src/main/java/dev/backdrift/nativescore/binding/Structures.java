package dev.backdrift.nativescore.binding;

/** The structures of {@code engine.h}. */
public final class Structures {
  public static final int INPUTS = 8;
  private static final int SPACES = 10;

  public static final Struct OPERAND =
      new Struct()
          .add(Long.BYTES, "offset")
          .add(Integer.BYTES, "slot", "row_stride", "stride", "space", "access", "flags");
  public static final Struct INSTRUCTION =
      new Struct()
          .add(Integer.BYTES, "opcode", "function", "inputs", "width", "extent")
          .add(Integer.BYTES, "taps", "groups", "pitch", "out_pitch", "count")
          .add(Float.BYTES, "alpha", "beta")
          .add(OPERAND.bytes(), "out")
          .add(INPUTS * OPERAND.bytes(), "in");
  public static final Struct STAGE =
      new Struct()
          .add(Long.BYTES, "instructions")
          .add(Integer.BYTES, "length", "positions", "span", "unused");
  public static final Struct SPACE = new Struct().add(Long.BYTES, "base", "per_time");
  public static final Struct PASS =
      new Struct()
          .add(Long.BYTES, "stages", "map", "ticks")
          .add(Integer.BYTES, "length", "tier", "features", "block", "rows", "unused")
          .add(SPACES * SPACE.bytes(), "spaces");
  public static final Struct SHARE =
      new Struct()
          .add(Integer.BYTES, "first_row", "rows", "stage", "instruction", "share", "shares");

  private Structures() {}
}
