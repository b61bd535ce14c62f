package dev.backdrift.cli;

import java.util.concurrent.ThreadLocalRandom;
import picocli.CommandLine.Option;

/** The seed and threads of a command that samples in order to measure. */
final class RunOptions {
  @Option(
      names = "--seed",
      paramLabel = "K",
      order = 40,
      description = "Default: drawn and printed.")
  long seed = ThreadLocalRandom.current().nextInt(Integer.MAX_VALUE);

  @Option(names = "--threads", paramLabel = "N", order = 41, description = "Default: all cores.")
  int threads = Runtime.getRuntime().availableProcessors();
}
