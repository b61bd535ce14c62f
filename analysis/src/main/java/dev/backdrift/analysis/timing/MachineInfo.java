package dev.backdrift.analysis.timing;

import dev.backdrift.kernel.Kernel;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.function.DoubleSupplier;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;

/**
 * What the timings ran on.
 *
 * @param instructionSet the native engine's tier
 * @param kernel the code that makes noise and takes steps
 * @param peakMultiplyAdds the most float32 multiply-adds a second on one core, measured
 */
public record MachineInfo(
    String cpu,
    int cores,
    String jvm,
    String instructionSet,
    String kernel,
    double peakMultiplyAdds) {

  /**
   * Describes this machine once the kernel is compiled, which takes a second or two.
   *
   * @param peak measures the engine's most multiply-adds a second
   */
  public static MachineInfo measure(String instructionSet, DoubleSupplier peak) {
    Kernel.warmUp();
    return new MachineInfo(
        cpuName(),
        Runtime.getRuntime().availableProcessors(),
        System.getProperty("java.vendor") + " " + Runtime.version(),
        instructionSet,
        Kernel.describe(),
        DoubleStream.generate(peak).limit(5).max().orElseThrow());
  }

  /** Returns the peak in the usual unit, which counts a multiply-add as two operations. */
  public double peakGigaflops() {
    return 2e-9 * peakMultiplyAdds;
  }

  /** Returns the share of one core's peak that these multiply-adds in this time come to. */
  public double shareOfPeak(long multiplyAdds, double seconds) {
    return multiplyAdds / seconds / peakMultiplyAdds;
  }

  private static String cpuName() {
    String architecture = System.getProperty("os.arch");
    try (Stream<String> lines = Files.lines(Path.of("/proc/cpuinfo"))) {
      return lines
          .filter(line -> line.startsWith("model name"))
          .map(line -> line.substring(line.indexOf(':') + 1).strip() + " (" + architecture + ")")
          .findFirst()
          .orElse(architecture);
    } catch (IOException _) {
      return architecture;
    }
  }
}
