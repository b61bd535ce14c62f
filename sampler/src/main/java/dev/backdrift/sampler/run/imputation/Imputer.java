package dev.backdrift.sampler.run.imputation;

import static java.util.Objects.requireNonNull;

import dev.backdrift.kernel.Operands;
import dev.backdrift.kernel.PosteriorCorrector;
import dev.backdrift.sampler.plan.Operation;
import dev.backdrift.sampler.plan.Program;
import dev.backdrift.sampler.run.SamplingLoop;
import dev.backdrift.sampler.run.TileInputs;
import dev.backdrift.sampler.run.TileSampler;
import dev.backdrift.sampler.run.TileState;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import org.jspecify.annotations.Nullable;

/** Executes a program's imputation operations for a loop, allocating nothing. */
public final class Imputer implements SamplingLoop.ImputationHandler {
  private final SamplingLoop loop;
  private final TileState tile;
  private final MemorySegment known;
  private final Operands knownOperands;
  private final Operands stateOperands;

  /** With the corrected estimate and its variance head; all null unless the program has probes. */
  private @Nullable PosteriorCorrector corrector;

  private @Nullable MemorySegment correctedEstimate;
  private @Nullable MemorySegment correctedHead;
  private final @Nullable ParticleFilter particles;

  private Imputer(SamplingLoop loop, Program program, MemorySegment known, Arena arena) {
    this.loop = loop;
    this.known = known;
    tile = loop.tile;
    knownOperands = tile.createOperands(tile.values, known);
    stateOperands = tile.createOperands(tile.values, tile.values);
    particles = program.particleCount() == 1 ? null : new ParticleFilter(loop, program, known);
    if (program.maxProbeCount() > 0) {
      corrector =
          new PosteriorCorrector(
              tile.kernel, arena, tile.capacity, tile.width, program.maxProbeCount());
      correctedEstimate = tile.allocateMatrix();
      correctedHead = loop.conditional.head == null ? null : tile.allocateMatrix();
      loop.addSource(Operation.OutputSource.CORRECTED, correctedEstimate, null, correctedHead);
    }
  }

  /** Adds imputation to a loop, and returns the sampler to call instead of that loop. */
  public static TileSampler attachTo(
      SamplingLoop loop, Program program, TileInputs inputs, Arena arena) {
    Imputer imputer = new Imputer(loop, program, inputs.known.buffer(), arena);
    loop.setImputationHandler(imputer);
    return imputer.particles == null
        ? loop
        : new ParticleBatches(loop, imputer.particles, program.particleCount(), inputs);
  }

  @Override
  public void bind(int rowCount) {
    if (corrector != null) {
      corrector.bind(known, rowCount);
    }
  }

  @Override
  public boolean execute(Operation.Imputation operation) {
    switch (operation) {
      case Operation.CorrectEstimate correction -> correctEstimate(correction);
      case Operation.WriteKnown write ->
          tile.blendKnown(write.signal(), write.noise(), knownOperands);
      case Operation.Renoise renoise ->
          tile.applyNoisyUpdate(renoise.update(), stateOperands, renoise.step());
      case Operation.WriteKnownClasses _ ->
          tile.requireClasses().imposeClasses(known, tile.rowCount(), 1);
      case Operation.RenoiseClasses renoise ->
          tile.drawClassUniforms()
              .categories
              .randomizeClasses(tile.rowCount(), renoise.keepProbability());
      case Operation.ParticleOperation particleOperation -> {
        return requireNonNull(particles).execute(particleOperation);
      }
    }
    return true;
  }

  private void correctEstimate(Operation.CorrectEstimate correction) {
    PosteriorCorrector solver = requireNonNull(corrector);
    MemorySegment estimate = requireNonNull(correctedEstimate);
    if (correctedHead != null) {
      // The step needs the variance at the unperturbed state, which each probe overwrites.
      MemorySegment head = requireNonNull(loop.conditional.head);
      MemorySegment.copy(head, 0, correctedHead, 0, tile.valueCount() * Float.BYTES);
    }
    loop.computeEstimate(correction.estimate(), Float.POSITIVE_INFINITY, estimate);
    solver.begin(tile.values, estimate);
    for (int i = 0;
        i < correction.maxProbeCount() && solver.perturbState(tile.values, correction.parameters());
        i++) {
      loop.evaluate(correction.call());
      loop.computeEstimate(correction.estimate(), Float.POSITIVE_INFINITY, estimate);
      solver.addBasisVector(estimate, correction.parameters());
    }
    solver.finish(tile.values, estimate);
  }
}
