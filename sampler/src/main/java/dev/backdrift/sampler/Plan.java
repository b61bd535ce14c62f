package dev.backdrift.sampler;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.options.SamplingOptions;
import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.plan.ModelProperties;
import dev.backdrift.sampler.plan.Operation;
import dev.backdrift.sampler.plan.Program;
import dev.backdrift.sampler.plan.ProgramAssembler;
import dev.backdrift.sampler.plan.ResolvedPlan;
import dev.backdrift.sampler.rules.ModelCall;
import dev.backdrift.sampler.run.ModelContext;
import java.util.List;
import java.util.Optional;

/** The levels and coefficients of a run, validated. Immutable. */
public final class Plan {

  /**
   * What noise matching reached.
   *
   * @param target the level whose noise the output holds
   * @param mismatch the relative error left in that noise's variance
   */
  public record Matching(Level target, double mismatch) {}

  private final Rule rule;
  private final Spacing requestedSpacing;
  final ResolvedPlan resolved;
  final Program program;

  Plan(Rule rule, Spacing requestedSpacing, ResolvedPlan resolved, ModelProperties properties) {
    this.rule = rule;
    this.requestedSpacing = requestedSpacing;
    this.resolved = resolved;
    program = ProgramAssembler.assemble(properties, resolved);
  }

  /**
   * Returns the resolved options, which leave nothing to a default. They give this model a plan
   * with the same {@link #fingerprint}. A rule made of the caller's functions, a calibration and a
   * noise source are not data, and must be set on the builder again.
   */
  public SamplingOptions options() {
    return resolved.options();
  }

  /** Returns the rule. */
  public Rule rule() {
    return rule;
  }

  /** Returns the name of the spacing that was really used. */
  public String spacing() {
    return resolved.spacing().toString();
  }

  /** Returns the spacing that the caller or the model's defaults named, or else {@code AUTO}. */
  public Spacing requestedSpacing() {
    return requestedSpacing;
  }

  /** Returns the schedule that the levels were picked from. */
  public Schedule schedule() {
    return new Schedule(resolved.process());
  }

  /** Returns the level at which each step starts, and last the level that the run ends on. */
  public List<Level> levels() {
    return resolved.levels();
  }

  /** Returns the real number of steps. */
  public int steps() {
    return resolved.steps().size();
  }

  /**
   * Returns the number of model calls for each row, with guidance and imputation: with every probe,
   * or with the initial number of particles.
   */
  public long evaluations() {
    return program.evaluations();
  }

  /** Returns whether the caller must supply states, or clean samples, at a start level. */
  public boolean needsStart() {
    return resolved.needsStart();
  }

  /** Returns the deviation of the start at scale 1, unless the caller supplies the start. */
  public double startDeviation() {
    return resolved.startDeviation();
  }

  /** Returns the factor on the last state: 1, but for noise matching and a noisy end of Euler. */
  public double outputScale() {
    return resolved.outputScale();
  }

  /** Returns the weight of classifier-free guidance; 1 is none. */
  public double guidance() {
    return resolved.guidance().weight();
  }

  /** Returns imputation's passes over each step, or 0 if the plan does not impute. */
  public int passes() {
    return resolved.conditioning().passes();
  }

  /** Returns the most model calls that correct each estimate for the known values. */
  public int probes() {
    return resolved.conditioning().probes();
  }

  /**
   * Returns the initial candidates for each row among which the known values choose; otherwise 1.
   */
  public int particles() {
    return resolved.conditioning().particles();
  }

  /** Returns whether known values are written into the state without noise. */
  public boolean writesKnownClean() {
    return resolved.conditioning().clean();
  }

  /** Returns whether the network is also given the clean time for each known token. */
  public boolean hasCleanTokenTimes() {
    return program.cleanTokenTime().isPresent();
  }

  /**
   * Returns whether the output is the process's state, in the model's units, for another run to
   * start from.
   */
  public boolean returnsState() {
    return resolved.returnsState();
  }

  /** Returns what noise matching reached, if it was requested. */
  public Optional<Matching> matching() {
    return resolved.matching().map(result -> new Matching(result.target(), result.mismatch()));
  }

  /** Returns whether each element's variance comes from the model. */
  public boolean learnsVariance() {
    return ModelCall.flatten(resolved.steps()).stream().anyMatch(ModelCall::learnsVariance);
  }

  /** Returns whether no step multiplies the error of an unclipped model by over 40. */
  public boolean isSafe() {
    return resolved.safe();
  }

  /** Returns whether the start and the inputs decide the result, as no step adds noise. */
  public boolean isDeterministic() {
    List<ModelCall> calls = ModelCall.flatten(resolved.steps());
    return (passes() == 0 || writesKnownClean() || (passes() == 1 && probes() > 0))
        && calls.stream().allMatch(call -> call.coefficients().variance() == 0)
        && program.operations().stream().noneMatch(Operation.AdvanceClasses.class::isInstance);
  }

  /** Returns where the plan departs from what was requested or configured, for the user to read. */
  public List<String> notes() {
    return resolved.notes();
  }

  /** Whether a sample has values that no limit, clip or closed form keeps from diverging. */
  boolean hasUnboundedValues(ModelContext context) {
    return !returnsState()
        && !(Double.isFinite(context.limit()) && context.unlimited().isEmpty())
        && !(context.model() instanceof ClosedFormModel)
        && program.clip().bound() > Workspace.FAR;
  }

  /** Returns a SHA-256 of every number that the loop uses: equal plans give equal samples. */
  public String fingerprint() {
    return program.fingerprint();
  }
}
