package example;

import com.sun.management.ThreadMXBean;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Workspace;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;

/**
 * Drives a cart past a post, on either side, with the flow policy in the folder named by the
 * argument. The policy plans 16 velocities; the cart takes 4 of them while the next plan is made.
 */
public final class ControlLoop {
  private static final int TRIPS = 500;
  private static final int PLANS = 10;
  private static final int STRIDE = 4;
  private static final int AXES = 2;
  private static final float SECONDS_PER_ACTION = 0.1f;
  private static final long SEED = 1;

  private final Workspace first;
  private final Workspace next;
  private final float[] position = new float[AXES];
  private final float[] chunk;
  private final float[] committed;
  private final long[] nanos = new long[TRIPS * PLANS];
  private int planned;
  private int cutShort;
  private int left;
  private double closest = Double.POSITIVE_INFINITY;

  private ControlLoop(Workspace first, Workspace next, int width) {
    this.first = first;
    this.next = next;
    chunk = new float[width];
    committed = new float[width];
    Arrays.fill(committed, Float.NaN);
  }

  /** Runs the loop. */
  public static void main(String[] args) {
    try (Pipeline policy = Pipeline.load(Path.of(args[0]))) {
      Sampler fromNoise = policy.sampler().build();
      // Noising the last plan only half way keeps its side, and halves the steps.
      Sampler fromLastPlan = policy.sampler().steps(10).startLevel(0.5).impute().build();
      fromNoise.warmUp();
      fromLastPlan.warmUp();
      try (Workspace first = fromNoise.workspace(1);
          Workspace next = fromLastPlan.workspace(1)) {
        // A plan is due when the committed actions run out; a rough one is better than none.
        next.timeout(Duration.ofMillis(Math.round(1000 * STRIDE * SECONDS_PER_ACTION)));
        next.estimateAtDeadline(true);
        new ControlLoop(first, next, policy.layout().width()).run();
      }
    }
  }

  private void run() {
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    long allocated = 0;
    for (int trip = 0; trip < TRIPS; trip++) {
      long before = threads.getCurrentThreadAllocatedBytes();
      drive(trip);
      // The first trip also loads and links classes.
      allocated += trip == 0 ? 0 : threads.getCurrentThreadAllocatedBytes() - before;
    }
    Arrays.sort(nanos);
    for (double percent : new double[] {50, 90, 99, 99.9}) {
      System.out.printf("p%-5s %8.1f us%n", percent, nanos[(int) (planned * percent / 100)] / 1e3);
    }
    System.out.printf("%d bytes allocated per plan; %d cut short%n", allocated / planned, cutShort);
    System.out.printf(
        "%d trips passed on the left and %d on the right, at %.2f m or more from the post%n",
        left, TRIPS - left, closest);
  }

  private void drive(int trip) {
    position[0] = -1;
    position[1] = 0;
    first.input("position").set(position);
    // Each plan has its own row number, and so fresh noise, and can be replayed.
    long row = (long) trip * (PLANS + 1);
    first.sample(SEED, row, chunk);
    for (int plan = 1; plan <= PLANS; plan++) {
      act();
      replan(row + plan);
    }
  }

  /** Takes the chunk's first actions, and moves the others up; the last ones stay as a guess. */
  private void act() {
    for (int i = 0; i < STRIDE * AXES; i += AXES) {
      boolean approaching = position[0] < 0;
      position[0] += SECONDS_PER_ACTION * chunk[i];
      position[1] += SECONDS_PER_ACTION * chunk[i + 1];
      left += approaching && position[0] >= 0 && position[1] > 0 ? 1 : 0;
      closest = Math.min(closest, Math.hypot(position[0], position[1]));
    }
    System.arraycopy(chunk, STRIDE * AXES, chunk, 0, chunk.length - STRIDE * AXES);
  }

  /** A real cart would be taking the next actions meanwhile, so the new plan must keep them. */
  private void replan(long row) {
    long start = System.nanoTime();
    System.arraycopy(chunk, 0, committed, 0, STRIDE * AXES);
    next.input("position").set(position);
    next.from().set(chunk);
    next.known().set(committed);
    next.sample(SEED, row, chunk);
    nanos[planned++] = System.nanoTime() - start;
    cutShort += next.wasCutShort() ? 1 : 0;
  }
}
