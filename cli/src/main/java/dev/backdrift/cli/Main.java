package dev.backdrift.cli;

import dev.backdrift.pipeline.Pipeline;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.IVersionProvider;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.ScopeType;
import picocli.CommandLine.UnmatchedArgumentException;

/**
 * The {@code backdrift} command. It exits with 2 for bad usage or input, and 1 for a failed run.
 */
@Command(
    name = "backdrift",
    description = "Diffusion sampling on CPUs.",
    scope = ScopeType.INHERIT,
    mixinStandardHelpOptions = true,
    versionProvider = Main.VersionProvider.class,
    sortOptions = false,
    abbreviateSynopsis = true,
    usageHelpWidth = 100,
    synopsisSubcommandLabel = "COMMAND")
public final class Main {
  private static final int EXIT_FAILURE = 1;
  private static final int EXIT_BAD_INPUT = 2;
  private static final int GRACE_SECONDS = 3;

  private Main() {}

  private static Map<String, Class<?>> commands() {
    Map<String, Class<?>> commands = new LinkedHashMap<>();
    commands.put("sample", SampleCommand.class);
    commands.put("check", CheckCommand.class);
    commands.put("plan", PlanCommand.class);
    commands.put("calibrate", CalibrateCommand.class);
    commands.put("compare", CompareCommand.class);
    commands.put("tune", TuneCommand.class);
    commands.put("experiment", ExperimentCommand.class);
    commands.put("bench", BenchCommand.class);
    return commands;
  }

  @Option(
      names = "--verbose",
      scope = ScopeType.INHERIT,
      order = 100,
      description = "Log what is loaded and chosen, and show an error's stack trace.")
  void setVerbose(boolean verbose) {
    ConsoleLog.setVerbose(verbose);
  }

  /** Runs a command and exits. */
  public static void main(String[] args) {
    System.setProperty("java.awt.headless", "true");
    CountDownLatch ended = new CountDownLatch(1);
    Thread command = Thread.currentThread();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> interrupt(command, ended)));
    int code;
    try {
      code = run(createWriter(System.out), createWriter(System.err), args);
    } finally {
      ended.countDown();
    }
    // After a signal this blocks, and the JVM exits with the signal's code.
    System.exit(code);
  }

  private static PrintWriter createWriter(PrintStream stream) {
    return new PrintWriter(stream, true, stream.charset());
  }

  /** Gives a command that is stopped by Ctrl-C or SIGTERM a moment to save its work. */
  private static void interrupt(Thread command, CountDownLatch ended) {
    if (ended.getCount() > 0) {
      command.interrupt();
      try {
        var _ = ended.await(GRACE_SECONDS, TimeUnit.SECONDS);
      } catch (InterruptedException _) {
        Thread.currentThread().interrupt();
      }
    }
  }

  /** Runs a command, and returns its exit code. */
  public static int run(PrintWriter out, PrintWriter err, String... args) {
    ConsoleLog.setVerbose(false);
    CommandLine cli = new CommandLine(new Main());
    Map<String, Class<?>> commands = commands();
    // Reading every command's annotations would slow each start.
    if (args.length > 0 && commands.containsKey(args[0])) {
      commands.keySet().removeIf(name -> !name.equals(args[0]));
    }
    commands.forEach(cli::addSubcommand);
    cli.setOut(out)
        .setErr(err)
        .setExpandAtFiles(false)
        .setParameterExceptionHandler((e, _) -> reportUsage(e, err))
        .setExecutionExceptionHandler((e, _, _) -> report(e, err));
    try {
      int code = cli.execute(args);
      if (code == 0 && out.checkError()) {
        err.println("backdrift: standard output could not be written; is its disk full?");
        return EXIT_FAILURE;
      }
      return code;
    } catch (OutOfMemoryError e) {
      err.printf(
          "backdrift: out of memory (%s); lower --batch or --threads, or raise the limit with"
              + " BACKDRIFT_OPTS=-Xmx8g%n",
          e.getMessage());
      return EXIT_FAILURE;
    } finally {
      out.flush();
      err.flush();
    }
  }

  private static int reportUsage(ParameterException e, PrintWriter err) {
    CommandLine command = e.getCommandLine();
    if (command.getParent() == null
        && String.valueOf(e.getMessage()).startsWith("Missing required subcommand")) {
      command.usage(err);
      return EXIT_BAD_INPUT;
    }
    String hint =
        e instanceof UnmatchedArgumentException unmatched && !unmatched.getSuggestions().isEmpty()
            ? "Did you mean " + unmatched.getSuggestions().getFirst() + "? "
            : "";
    err.println("backdrift: " + withoutJavaTypes(String.valueOf(e.getMessage())));
    err.println(hint + "See '" + command.getCommandSpec().qualifiedName() + " --help'.");
    return EXIT_BAD_INPUT;
  }

  private static String withoutJavaTypes(String message) {
    return message
        .replaceFirst(
            "is not (a long|an int)$", "is not a whole number in plain digits, or is too large")
        .replaceFirst("is not a double$", "is not a number such as 2.5");
  }

  private static int report(Exception e, PrintWriter err) {
    // Messages quote users' files, whose control characters must not reach the terminal.
    String message = e.getMessage() == null ? e.toString() : e.getMessage();
    err.println("backdrift: " + message.replaceAll("[\\p{Cntrl}&&[^\\n]]", "?"));
    if (ConsoleLog.isVerbose()) {
      e.printStackTrace(err);
    }
    return e instanceof IllegalArgumentException ? EXIT_BAD_INPUT : EXIT_FAILURE;
  }

  static final class VersionProvider implements IVersionProvider {
    @Override
    public String[] getVersion() {
      return new String[] {"backdrift " + Pipeline.version()};
    }
  }
}
