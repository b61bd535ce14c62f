package dev.backdrift.sampler.plan;

import dev.backdrift.kernel.Update;
import dev.backdrift.sampler.data.Sha256;
import dev.backdrift.sampler.model.ScoreModel;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.OptionalDouble;
import java.util.stream.Stream;

/**
 * A plan as the loop runs it.
 *
 * @param times at which the model is prepared
 * @param estimateBufferCount how many buffers of estimates the loop cycles through
 * @param maxProbeCount the most that one estimate takes
 * @param particleCount for each row at first; 1 unless the operations select among them
 * @param cleanTokenTime the time input of a known token, if it has one of its own
 * @param guidanceByTime replaces {@code guidance} at each of the times, unless it is empty
 * @param fingerprintValues every number that decides the samples
 */
@SuppressWarnings("ArrayRecordComponent") // Never compared, and only ever hashed.
public record Program(
    Start start,
    List<Operation> operations,
    List<ScoreModel.Time> times,
    int estimateBufferCount,
    int maxProbeCount,
    int particleCount,
    OptionalDouble cleanTokenTime,
    Clip clip,
    float guidance,
    List<Float> guidanceByTime,
    double[] fingerprintValues) {
  /**
   * How the first state is made.
   *
   * @param deviation of a random start
   * @param onGiven the factor on a state that the caller supplies
   * @param onClean the factor on a clean sample that the run starts from
   * @param noise the deviation of what is added to that
   * @param alphaBar the probability with which that sample keeps a multinomial class
   * @param firstDraw where the draws' numbers begin, unless the start is random
   */
  public record Start(
      float deviation,
      float onGiven,
      Update onClean,
      float noise,
      double alphaBar,
      long firstDraw) {}

  /** The model calls for a row that takes every probe, and the initial number of particles. */
  public long evaluations() {
    return countCalls(operations);
  }

  public float getGuidance(int timeIndex) {
    return guidanceByTime.isEmpty() ? guidance : guidanceByTime.get(timeIndex);
  }

  /** Returns whether any operation, in a particle's body or not, uses guidance. */
  public boolean isGuided() {
    return operations.stream()
        .flatMap(operation ->
            operation instanceof Operation.ForEachParticle each
                ? each.body().stream()
                : Stream.of(operation))
        .anyMatch(operation -> operation instanceof Operation.Evaluate call && call.guided());
  }

  private long countCalls(List<Operation> list) {
    return list.stream()
        .mapToLong(operation ->
            switch (operation) {
              case Operation.Evaluate call -> call.guided() ? 2 : 1;
              case Operation.CorrectEstimate probe ->
                  probe.maxProbeCount() * countCalls(List.of(probe.call()));
              case Operation.ForEachParticle each -> particleCount * countCalls(each.body());
              default -> 0;
            })
        .sum();
  }

  public String fingerprint() {
    ByteBuffer bytes = ByteBuffer.allocate(fingerprintValues.length * Double.BYTES);
    bytes.asDoubleBuffer().put(fingerprintValues);
    return new Sha256().add(bytes).hex();
  }
}
