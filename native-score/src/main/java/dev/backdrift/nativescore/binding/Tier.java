package dev.backdrift.nativescore.binding;

import static dev.backdrift.sampler.text.Checks.require;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The engine as compiled for one instruction set that this CPU runs. For any thread. */
public final class Tier {
  private static final String CAP_PROPERTY = "backdrift.native.tier";
  private static final String VNNI_PROPERTY = "backdrift.native.vnni";
  private static final int INTERFACE_VERSION = 2;
  // In the order of bd_tier_id.
  private static final List<String> NAMES = List.of("baseline", "avx2", "avx512", "neon");

  // What bd_known_answer gives on every platform.
  private static final long ANSWER_WITH_FMA = 0x2fc0197b38298b2dL;
  private static final long ANSWER_WITHOUT_FMA = 0xe6ac3b12b9670c46L;

  private static @Nullable List<Tier> available;

  private final NativeLibrary library;
  private final int id;
  private final long description;

  /** Threads that race here only repeat the check. */
  private boolean checked;

  private Tier(NativeLibrary library, int id, long description) {
    this.library = library;
    this.id = id;
    this.description = description;
  }

  /** Returns the tiers that this CPU runs, slowest first. Loads the library until that succeeds. */
  public static synchronized List<Tier> available() {
    if (available == null) {
      NativeLibrary library = NativeLibrary.load();
      List<Tier> found = new ArrayList<>();
      for (int id = 0; id < NAMES.size(); id++) {
        long description = NativeLibrary.call(library.describe(), id, 0, 0, 0);
        if (description >>> 48 == INTERFACE_VERSION) {
          found.add(new Tier(library, id, description));
        }
      }
      if (found.isEmpty()) {
        throw NativeLibrary.foreignLibrary();
      }
      available = List.copyOf(found);
    }
    return available;
  }

  /**
   * Returns the fastest tier that the system property allows.
   *
   * @throws IllegalStateException if it computes wrongly on this machine
   */
  public static Tier chosen() {
    String cap = System.getProperty(CAP_PROPERTY);
    Tier tier = cap == null ? available().getLast() : cappedAt(cap);
    return ("false".equals(System.getProperty(VNNI_PROPERTY)) ? tier.plain() : tier).checked();
  }

  /** An engine may be running on a system, an emulator or a compiler that we have never seen. */
  private Tier checked() {
    long expected = id == 0 ? ANSWER_WITHOUT_FMA : ANSWER_WITH_FMA;
    if (!checked && NativeLibrary.call(library.knownAnswer(), id, features(), 0, 0) != expected) {
      int rank = available().stream().map(Tier::id).toList().indexOf(id);
      String advice =
          rank == 0
              ? "Choose"
              : "Try -D" + CAP_PROPERTY + "=" + available().get(rank - 1) + ", or choose";
      throw new IllegalStateException(
          "the native engine (%s on %s) failed its check against a known answer, so its samples would be wrong. %s engine onnxruntime"
              .formatted(name(), LibraryLoader.platform(), advice));
    }
    checked = true;
    return this;
  }

  static Tier cappedAt(String cap) {
    int highest = NAMES.indexOf(cap.strip().toLowerCase(Locale.ROOT));
    require(highest >= 0, "%s is '%s'; use one of %s", CAP_PROPERTY, cap, NAMES);
    // A cap that belongs to another kind of CPU leaves this one's fastest.
    List<Tier> allowed = available().stream().filter(tier -> tier.id <= highest).toList();
    return (allowed.isEmpty() ? available() : allowed).getLast();
  }

  /** Returns the number by which a pass names this tier. */
  public int id() {
    return id;
  }

  /** Returns the name that the system property takes. */
  public String name() {
    return NAMES.get(id);
  }

  /** Returns the floats in a vector. */
  public int lanes() {
    return (int) (description & 0xffff);
  }

  /** Returns the columns in a full panel of packed weights. */
  public int panel() {
    return (int) (description >>> 16 & 0xffff);
  }

  /** Returns the set of {@code bd_feature} that a pass may use. */
  public int features() {
    return (int) (description >>> 32 & 0xffff);
  }

  /** Returns this tier as a CPU without any further feature runs it. */
  public Tier plain() {
    return new Tier(library, id, description & ~(0xffffL << 32));
  }

  /**
   * Runs passes. The caller has checked them, and keeps all their memory alive.
   *
   * @throws IllegalArgumentException if a look-up's index is not a row of its table
   */
  public void run(long passes, int count, int time, int rows) {
    check(NativeLibrary.call(library.run(), passes, count, time, rows));
  }

  /** As {@link #run}, for one share of one pass. */
  public void runShare(long pass, long share, int time) {
    check(NativeLibrary.call(library.runShare(), pass, share, time, 0));
  }

  private static void check(long failure) {
    if (failure != 0) {
      throw new IllegalArgumentException(
          "the model looks up row %s of an embedding that has rows 0 to %d; check its inputs"
              .formatted(Float.intBitsToFloat((int) failure), (failure >>> 32) - 1));
    }
  }

  /** Returns the best rate of multiply-adds a second, over many short runs. */
  public double measurePeak() {
    double best = 0;
    for (long end = System.nanoTime() + 100_000_000; System.nanoTime() - end < 0; ) {
      long start = System.nanoTime();
      long multiplyAdds = NativeLibrary.call(library.spin(), id, 500_000, 0, 0);
      best = Math.max(best, multiplyAdds * 1e9 / (System.nanoTime() - start));
    }
    return best;
  }

  @Override
  public String toString() {
    return name();
  }
}
