package dev.backdrift.pipeline;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.backdrift.sampler.Rule;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Workspace;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What an application sees of real models over many calls. */
@EnabledOnOs(OS.LINUX)
class HotPathTest {
  private static final String ROOT = "-Dbackdrift.root=" + System.getProperty("backdrift.root");

  @Test
  void callsAllocateNothingAndStartNoThread() throws Exception {
    List<Long> figures =
        OwnJvm.figures(Allocation.class, List.of(ROOT, "--add-modules=jdk.incubator.vector"));
    assertThat(figures.get(0)).as("bytes allocated").isZero();
    assertThat(figures.get(1)).as("threads started").isZero();
  }

  @Test
  void memoryLevelsOffOverAHundredThousandCalls() throws Exception {
    // A request's buffers take over 5 KB, so leaking them would add 500 MB.
    assertThat(OwnJvm.figures(Growth.class, List.of(ROOT, "-XX:TieredStopAtLevel=1")).getFirst())
        .as("resident growth, in KB")
        .isLessThan(25_000);
  }

  @ParameterizedTest
  @ValueSource(strings = {"native", "onnxruntime"})
  void noThreadSpinsBetweenTenCallsASecond(String engine) throws Exception {
    List<String> flags = List.of(ROOT, "-Xint", "-Dbackdrift.onnxruntime.threads=2");
    // A worker may still be on its way to sleep now and then; a spinning one is there every time.
    assertThat(OwnJvm.figures(Idle.class, flags, engine).getFirst())
        .as("calls of ten after which another thread was running")
        .isLessThan(5);
  }

  @Test
  void shapedNetworksAndTheirHelpersAllocateNothingAndSleepBetweenCalls() throws Exception {
    List<Long> figures =
        OwnJvm.figures(Helped.class, List.of(ROOT, "--add-modules=jdk.incubator.vector"));
    assertThat(figures.get(0)).as("bytes allocated").isZero();
    assertThat(figures.get(1)).as("values that differ from one thread's").isZero();
  }

  static final class Helped {
    static void main() throws InterruptedException {
      ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
      Thread[] helper = new Thread[1];
      try (Pipeline model =
          Pipeline.load(
              Folders.example("fashion-unet"), LoadOptions.DEFAULT.precision(Precision.INT16))) {
        Sampler sampler = model.sampler().steps(2).build();
        sampler.warmUp();
        Workspace workspace = sampler.workspace(1, 1, task -> helper[0] = new Thread(task));
        float[] out = new float[28 * 28];
        long[] both = {Thread.currentThread().threadId(), helper[0].threadId()};
        long least = Long.MAX_VALUE;
        for (int window = 0; window < 20 && least > 0; window++) {
          long before =
              threads.getThreadAllocatedBytes(both[0]) + threads.getThreadAllocatedBytes(both[1]);
          for (int call = 0; call < 100; call++) {
            workspace.sample(1, 0, out);
          }
          least =
              Math.min(
                  least,
                  threads.getThreadAllocatedBytes(both[0])
                      + threads.getThreadAllocatedBytes(both[1])
                      - before);
        }
        for (int wait = 0; helper[0].getState() != Thread.State.WAITING; wait++) {
          assertThat(wait).as("naps until the helper sleeps").isLessThan(10_000);
          Thread.sleep(1);
        }
        System.out.println(
            least + " " + (Arrays.mismatch(out, sampler.request().seed(1).sample(1)) + 1));
      }
      helper[0].join();
    }
  }

  static final class Allocation {
    static void main() {
      ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
      try (Pipeline model = Pipeline.load(Folders.example("digits-learned"));
          Pipeline table = Pipeline.load(Folders.example("customers"))) {
        Sampler plain = model.sampler().steps(2).build();
        plain.warmUp();
        Workspace[] workspaces = {
          plain.workspace(1),
          model.sampler().rule(Rule.sdeDpmSolver(3)).steps(4).guidance(2).build().workspace(3),
          model.sampler().steps(2).impute(2).build().workspace(1),
          model
              .sampler()
              .rule(Rule.heun())
              .steps(4)
              .startLevel(500)
              .impute()
              .guidance(2)
              .build()
              .workspace(2)
        };
        workspaces[3].estimateAtDeadline(true);
        workspaces[3].observe((_, _, _, _) -> {});
        Duration[] timeouts = {Duration.ZERO, Duration.ofHours(1)};
        float[] previous = new float[64];
        workspaces[1].timeout(Duration.ofHours(1));
        float[] known = new float[64];
        known[1] = Float.NaN;
        float[] out = new float[3 * 64];
        Workspace filling = table.sampler().steps(2).particles(3).build().workspace(1);
        filling.input("churned").set(1);
        filling.known().set(new float[] {30, Float.NaN, 1, Float.NaN, 2});
        long started = threads.getTotalStartedThreadCount();
        // The JIT allocates a few bytes on the calling thread when it takes up a method.
        long least = Long.MAX_VALUE;
        for (int window = 0; window < 10 && least > 0; window++) {
          long before = threads.getCurrentThreadAllocatedBytes();
          for (int call = 0; call < 200; call++) {
            workspaces[2].known().set(known);
            workspaces[3].known().set(known);
            workspaces[3].from().set(previous);
            workspaces[3].timeout(timeouts[call % 2]);
            filling.sample(1, call, out);
            for (Workspace workspace : workspaces) {
              workspace.input("label").set(call % 10f);
              workspace.sample(1, call, out);
            }
          }
          least = Math.min(least, threads.getCurrentThreadAllocatedBytes() - before);
        }
        System.out.println(least + " " + (threads.getTotalStartedThreadCount() - started));
      }
    }
  }

  static final class Growth {
    static void main() throws IOException {
      try (Pipeline model = Pipeline.load(Folders.example("table"))) {
        Sampler sampler = model.sampler().steps(1).build();
        Workspace workspace = sampler.workspace(1);
        workspace.input("label").set(1);
        long resident = 0;
        for (int call = 0; call < 105_000; call++) {
          workspace.sample(1, call, sampler.request().input("label", 0).sample(1));
          resident = call == 5000 ? OwnJvm.residentKilobytes() : resident;
        }
        System.out.println(OwnJvm.residentKilobytes() - resident);
      }
    }
  }

  static final class Idle {
    static void main(String[] args) throws IOException, InterruptedException {
      try (Pipeline model =
          Pipeline.load(Folders.example("table"), LoadOptions.DEFAULT.engine(args[0]))) {
        Sampler sampler = model.sampler().steps(2).build();
        int busy = 0;
        for (int call = 0; call < 10; call++) {
          sampler.request().input("label", 0).threads(2).sample(64);
          Thread.sleep(10);
          busy += runningThreads() > 1 ? 1 : 0;
          Thread.sleep(90);
        }
        System.out.println(busy);
      }
    }

    private static int runningThreads() throws IOException {
      int running = 0;
      try (Stream<Path> tasks = Files.list(Path.of("/proc/self/task"))) {
        for (Path task : tasks.toList()) {
          try {
            running += Files.readString(task.resolve("stat")).contains(") R ") ? 1 : 0;
          } catch (IOException _) {
            // The thread ended before the file was opened, or while it was read.
          }
        }
      }
      return running;
    }
  }
}
