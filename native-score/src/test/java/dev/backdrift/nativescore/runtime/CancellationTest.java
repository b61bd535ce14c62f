package dev.backdrift.nativescore.runtime;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.nativescore.network.UnaryFunction;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.Signature;
import dev.backdrift.sampler.model.WorkerPool;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The engine neither blocks a caller nor ignores its deadline outside the sampling steps. */
class CancellationTest {
  private static final int ROW_COUNT = 512;
  private static final int CONDITION_WIDTH = 512;

  @ParameterizedTest
  @ValueSource(ints = {0, 1})
  void bindStopsInsideTheEncoderAndThenGivesTheSameBits(int helperCount) {
    SplittableRandom random = new SplittableRandom(1);
    Value hidden =
        RandomNetwork.dense(random, Value.condition(0, CONDITION_WIDTH), 1024)
            .apply(UnaryFunction.TANH);
    Value network = RandomNetwork.dense(random, hidden, 1).mul(Value.state(1));
    var condition = new Signature.Condition("image", List.of(CONDITION_WIDTH), false, 0);
    Signature signature = new Signature(List.of(1), false, false, List.of(condition));
    float[] images = RandomNetwork.normals(random, ROW_COUNT * CONDITION_WIDTH, 1);
    float[] state = RandomNetwork.normals(random, ROW_COUNT, 1);
    try (ScoreModel model = NativeModels.compile(network, signature);
        Arena arena = Arena.ofConfined()) {
      ScoreModel.Prepared prepared = model.prepare(Runs.TIMES);
      ScoreModel.Buffers buffers = Runs.buffers(signature, ROW_COUNT, arena);
      buffers.state().copyFrom(MemorySegment.ofArray(state));
      buffers.conditions().getFirst().copyFrom(MemorySegment.ofArray(images));
      try (ScoreModel.Session session = prepared.open(buffers, arena);
          WorkerPool _ = EagerHelpers.add(session, helperCount, arena)) {
        AtomicInteger checkCount = new AtomicInteger();
        session.setCancellationCheck(() -> {
          if (checkCount.incrementAndGet() == 3) {
            throw new CancellationException();
          }
        });
        assertThatThrownBy(() -> session.bind(ROW_COUNT)).isInstanceOf(CancellationException.class);
        session.bind(ROW_COUNT);
        session.evaluate(1, ROW_COUNT);
      }
      assertThat(buffers.output().toArray(JAVA_FLOAT))
          .isEqualTo(Runs.run(prepared, signature, 1, state, List.of(images)));
    }
  }

  @Test
  void theTableCacheServesOtherThreadsWhileOneBuildsATable() {
    TableCache<String> cache = new TableCache<>();
    cache.acquire(Runs.TIMES, 1, _ -> "cached").release();
    TableCache<String>.Entry built =
        cache.acquire(
            List.of(),
            1,
            _ ->
                CompletableFuture.supplyAsync(
                        () -> cache.acquire(Runs.TIMES, 1, _ -> "rebuilt").getTable())
                    .orTimeout(1, TimeUnit.MINUTES)
                    .join());
    assertThat(built.getTable()).isEqualTo("cached");
    cache.close();
    assertThat(cache.getTotalBytes()).isZero();
  }
}
