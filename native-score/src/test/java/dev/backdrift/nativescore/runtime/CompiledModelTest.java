package dev.backdrift.nativescore.runtime;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;
import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatIndexOutOfBoundsException;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import com.sun.management.ThreadMXBean;
import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.network.Matrix;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.sampler.model.NetworkScoreModel;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.model.UnsupportedModelException;
import java.lang.foreign.Arena;
import java.lang.foreign.ValueLayout;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;
import org.junit.jupiter.params.provider.ValueSource;

class CompiledModelTest {
  static final List<Tier> TIERS = Tier.available();
  private static final Matrix EMBEDDING = Matrix.of(3, 1, new float[] {10, 20, 30});

  private final SplittableRandom random = new SplittableRandom(3);

  @ParameterizedTest
  @FieldSource("TIERS")
  void layerNormIsAccurateUnderALargeOffset(Tier tier) {
    float[] state = RandomNetwork.normals(random, 200, 1);
    for (int i = 0; i < state.length; i++) {
      state[i] += 1e6f;
    }
    assertMatchesReference(Value.state(200).layerNorm(200, 1e-5f), tier, state, 2e-6);
  }

  @ParameterizedTest
  @FieldSource("TIERS")
  void longSumsKeepTheirBitsWhenZerosAreSkipped(Tier tier) {
    Value hidden = RandomNetwork.dense(random, Value.state(300), 2500).apply(UnaryFunction.RELU);
    Value network = RandomNetwork.dense(random, hidden, 300);
    float[] state = RandomNetwork.normals(random, 9 * 300, 1);
    assertThat(Runs.run(network, tier, 1, state)).isEqualTo(Runs.run(network, tier, 9, state));
    assertMatchesReference(network, tier, Runs.row(state, 300, 0), 2e-5);
  }

  @ParameterizedTest
  @FieldSource("TIERS")
  void nanReachesItsOwnRowAndNoOther(Tier tier) {
    Value hidden = RandomNetwork.dense(random, Value.state(2), 40).apply(UnaryFunction.RELU);
    Value network = RandomNetwork.dense(random, hidden, 40).max(20);
    for (int batch : new int[] {1, 3}) {
      float[] output = Runs.run(network, tier, batch, new float[] {1, 2, 3, Float.NaN, 1, 2});
      assertThat(output[0]).isFinite();
      assertThat(output)
          .containsExactly(output[0], output[1], Float.NaN, Float.NaN, output[0], output[1]);
    }
  }

  @ParameterizedTest
  @FieldSource("TIERS")
  void anInfiniteWeightMeetsAZeroInput(Tier tier) {
    Value network =
        Value.state(1).apply(UnaryFunction.RELU).dense(Matrix.rowOf(Float.POSITIVE_INFINITY));
    assertThat(Runs.run(network, tier, 1, new float[] {-1})[0]).isNaN();
  }

  @ParameterizedTest
  @FieldSource("TIERS")
  void subnormalsCountAsZerosInTheEngineAlone(Tier tier) {
    float[] tiny = {1e-40f};
    // The product would be 1e-10, and slow, if the weight were not taken for zero.
    assertThat(Runs.run(Value.state(1).dense(Matrix.rowOf(tiny)), tier, 1, new float[] {1e30f}))
        .containsExactly(0);
    assertThat(Float.floatToIntBits(tiny[0] * 2)).isEqualTo(2 * Float.floatToIntBits(1e-40f));
  }

  @ParameterizedTest
  @ValueSource(floats = {-1, 3, 0.5f, 1e30f, Float.NaN})
  void aLabelOutsideItsEmbeddingIsRefused(float label) {
    Value network = Value.condition(0, 1).lookup(EMBEDDING).add(Value.state(1));
    for (int categories : new int[] {0, 3}) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> runLabelled(network, categories, 1, label))
          .withMessageContainingAll(Float.toString(label), "0 to 2");
    }
    assertThatIllegalArgumentException()
        .isThrownBy(
            () -> Runs.run(Value.state(1).lookup(EMBEDDING), Tier.chosen(), 1, new float[] {label}))
        .withMessageContaining("0 to 2");
  }

  @Test
  void aLabelThatIsNeverUsedMayBeInvalid() {
    Value network = Value.condition(0, 1).sub(Value.constant(1)).lookup(EMBEDDING);
    assertThat(runLabelled(network, 4, 3, 1)).containsExactly(30, 10);
  }

  @Test
  void onlyWorkOnTheStateIsLeftForEachStep() {
    Value context = Value.condition(0, 1).lookup(EMBEDDING).add(Value.time());
    Value hidden =
        RandomNetwork.dense(random, Value.state(1), 8).add(RandomNetwork.dense(random, context, 8));
    Value network = RandomNetwork.dense(random, hidden, 1);
    try (NetworkScoreModel model = Runs.compile(network, labelled(3), Set.of(), Tier.chosen())) {
      assertThat(NativeModels.multiplyAdds(model)).hasValue(16);
      try (Arena arena = Arena.ofConfined()) {
        assertThat(
                new PrecomputedTables(
                        Runs.getExecutable(model).program(),
                        Runs.STEPS,
                        PrecomputedTables.MAX_BYTES,
                        arena)
                    .combinations)
            .isEqualTo(3);
        assertThat(
                new PrecomputedTables(Runs.getExecutable(model).program(), Runs.STEPS, 100, arena)
                    .combinations)
            .isZero();
      }
    }
  }

  @Test
  void tablesAreBoundedAndFreedAndAreSkippedWhenAllAreInUse() {
    Value network =
        RandomNetwork.dense(random, Value.time(), 1 << 16).add(Value.state(1)).sum(1 << 16);
    NetworkScoreModel model = Runs.compile(network, Signature.of(1), Set.of(), Tier.chosen());
    try (Arena arena = Arena.ofConfined()) {
      ScoreModel.Buffers buffers = Runs.buffers(model.signature(), 1, arena);
      Set<Float> outputs = new HashSet<>();
      List<ScoreModel.Session> sessions = new ArrayList<>();
      // Each table takes 25 MB. The first ones are dropped, and the later ones are kept in use.
      for (int count = 100; count < 114; count++) {
        ScoreModel.Session session =
            model.prepare(Collections.nCopies(count, Runs.TIMES.getFirst())).open(buffers, arena);
        session.bind(1);
        session.evaluate(count - 1, 1);
        outputs.add(buffers.output().get(JAVA_FLOAT, 0));
        sessions.add(session);
        if (count < 107) {
          session.close();
        }
        assertThat(Runs.getExecutable(model).cache().getTotalBytes())
            .isBetween(25L << 20, TableCache.MAX_BYTES);
      }
      sessions.subList(7, 14).forEach(session -> session.evaluate(0, 1));
      assertThat(outputs).hasSize(1);
    } finally {
      model.close();
    }
    assertThat(Runs.getExecutable(model).cache().getTotalBytes()).isZero();
  }

  @Test
  void aChainOfAHundredThousandNodesCompiles() {
    Value one = Value.constant(1);
    Value network = Value.state(1);
    for (int i = 0; i < 100_000; i++) {
      network = network.add(one);
    }
    assertThat(Runs.run(network, Tier.chosen(), 1, new float[] {1})).containsExactly(100_001);
  }

  @Test
  void aHugeNetworkIsRefusedBeforeAllocating() {
    Value wide = Value.concat(Collections.nCopies(16, Value.state(1 << 20)));
    Value sum = wide;
    for (int i = 0; i < 10; i++) {
      sum = wide.apply(UnaryFunction.SIN).add(sum);
    }
    Value network = sum.sum(16);
    assertThatThrownBy(() -> NativeModels.compile(network, Signature.of(1 << 20)))
        .isInstanceOf(UnsupportedModelException.class);
  }

  @Test
  void aNetworkMustFitItsSignature() {
    for (Value network :
        List.of(
            Value.state(2),
            Value.state(2).sum(2),
            Value.condition(1, 1),
            Value.condition(0, 2).sum(2))) {
      assertThatIllegalArgumentException()
          .isThrownBy(() -> NativeModels.compile(network, labelled(3)))
          .withMessageContaining("signature");
    }
  }

  @Test
  void misuseNeverReachesTheEngine() {
    ScoreModel model = NativeModels.compile(Value.state(4).add(Value.time()), Signature.of(4));
    try (Arena arena = Arena.ofConfined()) {
      ScoreModel.Prepared prepared = model.prepare(Runs.TIMES);
      assertThatIllegalArgumentException()
          .isThrownBy(() -> prepared.open(Runs.buffers(Signature.of(3), 2, arena), arena));
      ScoreModel.Session session = prepared.open(Runs.buffers(Signature.of(4), 2, arena), arena);
      assertThatIndexOutOfBoundsException().isThrownBy(() -> session.evaluate(2, 1));
      assertThatIndexOutOfBoundsException().isThrownBy(() -> session.evaluate(0, 3));
      assertThatIndexOutOfBoundsException().isThrownBy(() -> session.bind(-1));
      model.close();
      assertThatIllegalStateException().isThrownBy(() -> session.evaluate(0, 1));
    }
  }

  @ParameterizedTest
  @ValueSource(ints = {0, 3})
  void bindingAndEvaluatingAllocateNothing(int categories) {
    Value network = Value.condition(0, 1).lookup(EMBEDDING).mul(Value.time()).add(Value.state(1));
    ThreadMXBean threads = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    try (ScoreModel model = NativeModels.compile(network, labelled(categories));
        Arena arena = Arena.ofConfined()) {
      ScoreModel.Buffers buffers = Runs.buffers(model.signature(), 4, arena);
      buffers.conditions().getFirst().setAtIndex(ValueLayout.JAVA_FLOAT, 1, 2);
      ScoreModel.Session session = model.prepare(Runs.TIMES).open(buffers, arena);
      long allocated = -1;
      // Linking and compiling allocate now and then; a call that did would show in every round.
      for (int round = 0; round < 100 && allocated != 0; round++) {
        long before = threads.getCurrentThreadAllocatedBytes();
        for (int call = 0; call < 1000; call++) {
          session.bind(4);
          session.evaluate(1, 4);
        }
        allocated = threads.getCurrentThreadAllocatedBytes() - before;
      }
      assertThat(allocated).isZero();
    }
  }

  private static Signature labelled(int categories) {
    var label = new Signature.Condition("label", List.of(), true, categories);
    return new Signature(List.of(1), false, false, List.of(label));
  }

  private static float[] runLabelled(Value network, int categories, float... labels) {
    try (ScoreModel model = NativeModels.compile(network, labelled(categories))) {
      float[] state = new float[labels.length];
      return Runs.run(model.prepare(Runs.TIMES), model.signature(), 2, state, List.of(labels));
    }
  }

  private static void assertMatchesReference(
      Value network, Tier tier, float[] row, double tolerance) {
    double[] expected = new Reference(Runs.TIMES.getLast(), row, List.of()).of(network);
    float[] actual = Runs.run(network, tier, 1, row);
    for (int i = 0; i < expected.length; i++) {
      assertThat((double) actual[i]).isCloseTo(expected[i], within(tolerance));
    }
  }
}
