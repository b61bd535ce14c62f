package dev.backdrift.kernel;

import java.nio.ByteOrder;
import jdk.incubator.vector.VectorShape;
import org.jspecify.annotations.Nullable;

/** Decides once whether this JVM can run the vector loops at speed, and logs the reason if not. */
final class VectorApiSupport {
  private static final @Nullable String UNSUPPORTED_REASON = findUnsupportedReason();

  static {
    if (UNSUPPORTED_REASON != null) {
      logScalarFallback(UNSUPPORTED_REASON);
    }
  }

  private VectorApiSupport() {}

  static void logScalarFallback(String reason) {
    System.getLogger("dev.backdrift.kernel")
        .log(
            System.Logger.Level.WARNING,
            "Using slower scalar code, with the same results: " + reason);
  }

  static boolean isAvailable() {
    return UNSUPPORTED_REASON == null;
  }

  /** A vector may not be wider than half a group of the noise. Needs the Vector API. */
  static int getVectorBits() {
    return Math.min(VectorShape.preferredShape().vectorBitSize(), Noise.PAIR_COUNT * Float.SIZE);
  }

  static String describeImplementation() {
    return UNSUPPORTED_REASON == null
        ? getVectorBits() + "-bit vectors"
        : "scalar: " + UNSUPPORTED_REASON;
  }

  /** Loads nothing of the Vector API, whose load time a short job would not amortize. */
  private static @Nullable String findUnsupportedReason() {
    if (ModuleLayer.boot().findModule("jdk.incubator.vector").isEmpty()) {
      return "the JVM was started without --add-modules jdk.incubator.vector";
    }
    String mode = System.getProperty("java.vm.info", "");
    if (!System.getProperty("java.vm.name", "").contains("Server VM")
        || mode.contains("emulated-client")
        || mode.contains("interpreted mode")) {
      return "the JVM is not running HotSpot's C2 compiler";
    }
    if (!Fma.IN_HARDWARE) {
      return "the JVM has no FMA instructions";
    }
    if (ByteOrder.nativeOrder() != ByteOrder.LITTLE_ENDIAN) {
      return "the CPU is big-endian";
    }
    return null;
  }
}
