package dev.backdrift.cli;

import java.text.MessageFormat;
import java.util.ResourceBundle;
import org.jspecify.annotations.Nullable;

/** Prints the libraries' warnings on standard error, a line each; with --verbose, all they log. */
public final class ConsoleLog extends System.LoggerFinder {
  private static volatile boolean verbose;

  /** Called by the JDK, which finds this class as a service. */
  public ConsoleLog() {}

  static void setVerbose(boolean on) {
    verbose = on;
  }

  static boolean isVerbose() {
    return verbose;
  }

  @Override
  public System.Logger getLogger(String name, Module module) {
    return new LineLogger(name);
  }

  private record LineLogger(String name) implements System.Logger {
    @Override
    public String getName() {
      return name;
    }

    @Override
    public boolean isLoggable(Level level) {
      Level least = verbose && name.startsWith("dev.backdrift") ? Level.DEBUG : Level.WARNING;
      return level.getSeverity() >= least.getSeverity();
    }

    @Override
    public void log(
        Level level, @Nullable ResourceBundle bundle, String message, @Nullable Throwable thrown) {
      if (isLoggable(level)) {
        System.err.println("backdrift: " + message + (thrown == null ? "" : " (" + thrown + ")"));
      }
    }

    @Override
    public void log(
        Level level, @Nullable ResourceBundle bundle, String format, Object @Nullable ... values) {
      if (isLoggable(level)) {
        boolean plain = values == null || values.length == 0;
        log(level, bundle, plain ? format : MessageFormat.format(format, values), (Throwable) null);
      }
    }
  }
}
