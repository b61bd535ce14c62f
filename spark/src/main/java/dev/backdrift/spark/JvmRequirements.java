package dev.backdrift.spark;

import java.lang.management.GarbageCollectorMXBean;
import java.lang.management.ManagementFactory;
import java.util.List;

/** Rejects a JVM on which Spark can silently corrupt its data. */
final class JvmRequirements {
  /** Has the fix of JDK-8377811, where G1 moves objects that native codecs have pinned. */
  private static final Runtime.Version MIN_VERSION_FOR_G1 = Runtime.Version.parse("25.0.3");

  private JvmRequirements() {}

  static void checkCurrentJvm() {
    checkJvm(
        Runtime.version(),
        ManagementFactory.getGarbageCollectorMXBeans().stream()
            .map(GarbageCollectorMXBean::getName)
            .toList());
  }

  static void checkJvm(Runtime.Version version, List<String> collectorNames) {
    if (version.compareToIgnoreOptional(MIN_VERSION_FOR_G1) < 0
        && collectorNames.stream().anyMatch(name -> name.startsWith("G1"))) {
      throw new IllegalStateException(
          "the G1 collector of JDK %s can corrupt Spark's data (JDK-8377811); run the driver and the executors on JDK %s or later, or with -XX:+UseZGC"
              .formatted(version, MIN_VERSION_FOR_G1));
    }
  }
}
