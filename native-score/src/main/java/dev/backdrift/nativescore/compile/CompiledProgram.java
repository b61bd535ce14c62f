package dev.backdrift.nativescore.compile;

import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.nativescore.weights.WeightStore;
import dev.backdrift.sampler.model.NetworkSignature;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.EnumMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;

/** A compiled network: its programs and constants. Immutable, and valid until its arena closes. */
public record CompiledProgram(
    Tier tier,
    Map<Phase, PhaseProgram> programs,
    Map<Phase, MemorySegment> code,
    Map<MemorySpace, Integer> strides,
    MemorySegment constants,
    List<BufferAssignment.TimeInput> timeInputs,
    List<BufferAssignment.ConditionInput> conditionInputs) {

  /** Compiles a network, whose constant phase is still to be run. */
  public static CompiledProgram compile(
      Value output,
      NetworkSignature signature,
      Set<Value> int16Layers,
      WeightStore store,
      Arena arena) {
    UseGraph graph = new UseGraph(output);
    Fusion fusion = new Fusion(graph);
    BufferAllocator allocator = new BufferAllocator(store);
    BufferAssignment buffers = new BufferAssignment(graph, fusion, signature, allocator);
    LayerAlgorithms algorithms = new LayerAlgorithms(graph.order(), int16Layers);
    Map<Phase, PhaseProgram> programs = new EnumMap<>(Phase.class);
    for (Phase phase : Phase.values()) {
      Emitter emitter = new Emitter(fusion, buffers, allocator, algorithms);
      programs.put(phase, new PhaseProgram(phase, emitter.emit(graph, phase)));
    }
    MemorySegment constants = allocator.writeConstants(arena);
    InstructionVerifier verifier = new InstructionVerifier(allocator);
    Map<Phase, MemorySegment> code = new EnumMap<>(Phase.class);
    programs.forEach((phase, program) ->
        code.put(phase, new InstructionEncoder(program, allocator, verifier).encode(arena)));
    Map<MemorySpace, Integer> strides = new EnumMap<>(MemorySpace.class);
    for (MemorySpace space : MemorySpace.values()) {
      strides.put(space, allocator.stride(space));
    }
    return new CompiledProgram(
        store.tier(),
        programs,
        code,
        strides,
        constants,
        buffers.timeInputs(),
        buffers.conditionInputs());
  }

  public PhaseProgram getPhaseProgram(Phase phase) {
    return Objects.requireNonNull(programs.get(phase));
  }

  /** Returns a phase's {@code bd_stage} array. */
  public MemorySegment getStages(Phase phase) {
    return Objects.requireNonNull(code.get(phase));
  }

  /** Returns the floats from one row of a space to the next. */
  public int stride(MemorySpace space) {
    return Objects.requireNonNull(strides.get(space));
  }

  /** Memory that is freed must never reach the engine. */
  public void requireOpen() {
    if (!constants.scope().isAlive()) {
      throw new IllegalStateException("the model is closed");
    }
  }
}
