package dev.backdrift.nativescore.rewrite;

import dev.backdrift.nativescore.data.ConstantPool;
import dev.backdrift.nativescore.network.Value;
import dev.backdrift.sampler.model.NetworkSignature;
import dev.backdrift.sampler.model.OneHot;
import java.util.List;

/** The passes, in order. */
public final class GraphOptimizer {
  private GraphOptimizer() {}

  /** Returns a network that agrees with this one to rounding. New weights lie in the pool. */
  public static Value optimize(
      Value output, NetworkSignature signature, List<OneHot> codes, ConstantPool pool) {
    CostModel costs = new CostModel(signature);
    WeightAlgebra algebra = new WeightAlgebra(pool);
    Value result = new SliceFolding().run(output);
    result = new IdentityElimination().run(result);
    result = new PatternFusion().run(result);
    result = new IdentityElimination().run(result);
    result = new AttentionFusion().run(result);
    result = new LoopInvariantHoisting().run(result);
    result = new DenseOutputFolding(algebra).run(result);
    result = new AttentionProjectionFolding(algebra).run(result);
    result = new AffineFolding().run(result);
    result = new DenseInputFolding(costs, algebra).run(result);
    result = new SumReassociation(costs).run(result);
    return codes.isEmpty()
        ? result
        : new OneHotFolding(codes, signature.evaluationWidth(), algebra).run(result);
  }
}
