package dev.backdrift.nativescore.compile;

import dev.backdrift.nativescore.network.Dependence;
import dev.backdrift.nativescore.network.Value;

/** When a value is computed. Each phase reads only earlier ones. */
public enum Phase {
  /** Once, when compiling. */
  CONSTANT(MemorySpace.WEIGHTS),
  /** For each time. */
  TIME(MemorySpace.TIME_RESULTS),
  /** For each context, which is one distinct row of the conditions. */
  CONDITIONS(MemorySpace.CONDITION_RESULTS),
  /** For each time and context. */
  JOINT(MemorySpace.JOINT_RESULTS),
  /** For each time and row. */
  STATE(MemorySpace.OUTPUT);

  /** Where the phase leaves what outlives it. */
  final MemorySpace results;

  Phase(MemorySpace results) {
    this.results = results;
  }

  static Phase of(Value value) {
    Dependence dependence = value.dependence();
    if (dependence.state()) {
      return STATE;
    }
    if (dependence.conditions()) {
      return dependence.time() ? JOINT : CONDITIONS;
    }
    return dependence.time() ? TIME : CONSTANT;
  }
}
