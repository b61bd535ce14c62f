package dev.backdrift.sampler.plan;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.kernel.Update;
import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.level.Transition;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.options.SamplingOption;
import dev.backdrift.sampler.options.StepTable;
import dev.backdrift.sampler.process.EdmProcess;
import dev.backdrift.sampler.process.NoiseProcess;
import dev.backdrift.sampler.process.Parameterization;
import dev.backdrift.sampler.process.TimestepEncoder;
import dev.backdrift.sampler.rules.FirstOrder;
import dev.backdrift.sampler.rules.ModelCall;
import dev.backdrift.sampler.rules.StepCoefficients;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.OptionalDouble;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;

/** Compiles a resolved plan to operations. Used once. */
public final class ProgramAssembler {
  /** Operations are held in a list, so resampling cannot multiply them without end. */
  private static final long MAX_TOTAL_PASSES = 2_000_000;

  private static final double DDPM_TOLERANCE = 1e-3;

  private final ModelProperties properties;
  private final ResolvedPlan plan;
  private final Parameterization network;
  private final Clip clip;
  private final CoefficientFolder coefficientFolder;
  private final Conditioning conditioning;
  private final int estimateCount;
  private final List<Operation> operations = new ArrayList<>();
  private final List<ScoreModel.Time> times = new ArrayList<>();

  /** Job records store the hash of these numbers, so they must not change for any released plan. */
  private final DoubleStream.Builder fingerprintValues = DoubleStream.builder();

  private ProgramAssembler(ModelProperties properties, ResolvedPlan plan) {
    this.properties = properties;
    this.plan = plan;
    network = properties.scheduler().network();
    clip = properties.scheduler().clip();
    coefficientFolder = new CoefficientFolder(network, clip, properties.noiseDeviation());
    conditioning = plan.conditioning();
    int depth = 0;
    for (ModelCall call : ModelCall.flatten(plan.steps())) {
      depth = Math.max(depth, call.coefficients().onEstimates().depth());
    }
    estimateCount = depth > 0 || clip.thresholding() ? depth + 1 : 0;
  }

  public static Program assemble(ModelProperties properties, ResolvedPlan plan) {
    return new ProgramAssembler(properties, plan).buildProgram();
  }

  private Program buildProgram() {
    int steps = plan.steps().size();
    if ((long) steps * conditioning.passes() > MAX_TOTAL_PASSES) {
      throw invalid(
          "steps times passes must be at most %d, got %d times %d",
          MAX_TOTAL_PASSES, steps, conditioning.passes());
    }
    addToFingerprint(plan.startDeviation(), plan.guidance().weight(), conditioning.passes());
    addToFingerprint(clip.ratio(), clip.max());
    Level top = plan.levels().getFirst();
    addKnownValues(top, operations);
    if (conditioning.particles() > 1) {
      addParticleSteps();
    } else {
      IntStream.rangeClosed(1, steps).forEach(this::addStep);
    }
    // With no step to take, the start is the output.
    double stateScale = steps == 0 ? top.scale() : network.computeStateScale(top);
    double noise = stateScale * properties.noiseDeviation();
    var start =
        new Program.Start(
            (float) (plan.startDeviation() * noise),
            (float) (stateScale / top.scale()),
            Update.linear(1, (float) (stateScale * top.unitSignal()), 0),
            (float) (top.unitNoise() * noise),
            top.alphaBar(),
            plan.firstDraw());
    if (start.onGiven() != 1
        || properties.noiseDeviation() != 1
        || conditioning.probes() > 0
        || conditioning.clean()) {
      addToFingerprint(start.onGiven(), properties.noiseDeviation());
      addToFingerprint(conditioning.probes(), conditioning.clean() ? 1 : 0);
    }
    if (plan.firstDraw() != 0) {
      addToFingerprint((double) plan.firstDraw());
    }
    OptionalDouble cleanTokenTime = findCleanTokenTime();
    cleanTokenTime.ifPresent(fingerprintValues::add);
    StepTable table = plan.options().get(SamplingOption.STEP_TABLE);
    List<Float> guidanceByTime =
        plan.guidance().weight() != 1 && table != null
            ? table.steps().stream().map(step -> (float) step.guidance()).toList()
            : List.of();
    guidanceByTime.forEach(fingerprintValues::add);
    return new Program(
        start,
        List.copyOf(operations),
        List.copyOf(times),
        estimateCount,
        conditioning.probes(),
        conditioning.particles(),
        cleanTokenTime,
        clip,
        (float) plan.guidance().weight(),
        guidanceByTime,
        fingerprintValues.build().toArray());
  }

  /** A flow's time reaches the data. The other processes stop at their lowest level. */
  private OptionalDouble findCleanTokenTime() {
    if (!conditioning.clean() || !properties.tokenTimes() || properties.multinomial()) {
      return OptionalDouble.empty();
    }
    NoiseProcess process = properties.scheduler().process();
    TimestepEncoder encoder = properties.timestepEncoder();
    boolean reachesData =
        process.reachesData() && Double.isFinite(encoder.computeInput(process.withNoise(0)));
    Level level = reachesData ? process.withNoise(0) : process.level(0);
    return OptionalDouble.of(encoder.encode(level).input());
  }

  private void addStep(int step) {
    List<ModelCall> calls = plan.steps().get(step - 1);
    boolean last = step == plan.steps().size();
    List<Operation> pass = new ArrayList<>();
    for (int i = 0; i < calls.size(); i++) {
      addCall(calls.get(i), step, i == calls.size() - 1, pass);
    }
    // The last step is not resampled, as nothing follows that could use it.
    if (!last && conditioning.passes() > 1) {
      List<Operation> repeatedPass = new ArrayList<>(pass);
      repeatedPass.removeIf(Operation.PublishEstimate.class::isInstance);
      Transition transition = new Transition(plan.levels().get(step - 1), plan.levels().get(step));
      repeatedPass.add(
          new Operation.Renoise(coefficientFolder.createRenoiseUpdate(transition), step));
      if (properties.multinomial()) {
        repeatedPass.add(
            new Operation.RenoiseClasses(
                transition.from().alphaBar() / transition.to().alphaBar()));
      }
      Collections.nCopies(conditioning.passes() - 1, repeatedPass).forEach(operations::addAll);
    }
    operations.addAll(pass);
  }

  private void addParticleSteps() {
    int steps = plan.steps().size();
    require(
        plan.steps().stream().limit(steps - 1L).allMatch(ProgramAssembler::reversesForwardProcess),
        "known values beside multinomial columns need a rule that adds noise as DDPM does, or"
            + " their particles are biased; use ddpm-large, ddpm or ddim:1");
    addToFingerprint(conditioning.particles(), Conditioning.MAX_PARTICLE_GROWTH);
    operations.add(new Operation.InitializeParticles());
    for (int step = 1; step <= steps; step++) {
      // Multinomial columns take only rules of one call.
      ModelCall call = plan.steps().get(step - 1).getFirst();
      List<Operation> pass = new ArrayList<>();
      addCall(call, step, true, pass);
      // Loading a particle writes the known values in.
      pass.removeIf(operation ->
          operation instanceof Operation.WriteKnown
              || operation instanceof Operation.WriteKnownClasses);
      if (step < steps) {
        CoefficientFolder.Bridge bridge = coefficientFolder.createBridge(call.transition());
        operations.add(bridge.drawTarget());
        addWeighting(pass, bridge.precision(), pass.subList(1, pass.size()));
        operations.add(bridge.resample());
      } else {
        // The selected particle alone takes the last step, so that its estimate is the result.
        addWeighting(pass, 0, List.of());
        operations.add(new Operation.ResampleParticles(1, 0, true));
        operations.add(new Operation.LoadParticle());
        operations.addAll(pass);
      }
    }
  }

  /** The particles' weights hold only for DDPM's mean, with at least its variance. */
  private static boolean reversesForwardProcess(List<ModelCall> step) {
    Transition span = step.getFirst().transition();
    StepCoefficients update = step.getFirst().coefficients();
    StepCoefficients expected = FirstOrder.ddpm(span);
    double onState = update.onState() + update.onEpsilon() / span.from().unitNoise();
    return Math.abs(onState - expected.onState()) <= DDPM_TOLERANCE
        && update.variance() >= (1 - DDPM_TOLERANCE) * expected.variance();
  }

  private void addWeighting(List<Operation> pass, double precision, List<Operation> update) {
    Operation.AdvanceClasses classes = findFirst(Operation.AdvanceClasses.class, pass);
    // The variance of a clean number given the state, for data of the noise's variance.
    double variance =
        (1 - classes.from()) * properties.noiseDeviation() * properties.noiseDeviation();
    List<Operation> body = new ArrayList<>();
    body.add(new Operation.LoadParticle());
    body.add(findFirst(Operation.Evaluate.class, pass));
    Operation.Estimate estimate = findFirst(Operation.PublishEstimate.class, pass).estimate();
    body.add(new Operation.WeightParticle(estimate, precision, variance, classes));
    body.addAll(update);
    body.add(new Operation.StoreParticle());
    operations.add(new Operation.ForEachParticle(List.copyOf(body)));
  }

  private static <T extends Operation> T findFirst(Class<T> type, List<Operation> pass) {
    return pass.stream().filter(type::isInstance).map(type::cast).findFirst().orElseThrow();
  }

  private void addCall(ModelCall call, int step, boolean endsStep, List<Operation> destination) {
    Level level = call.transition().from();
    int ringIndex = times.size() % Math.max(1, estimateCount);
    boolean endsRun = endsStep && step == plan.steps().size();
    ScoreModel.Time time = properties.timestepEncoder().encode(level);
    var evaluate = new Operation.Evaluate(times.size(), plan.guidance().appliesAt(level));
    destination.add(evaluate);
    times.add(time);

    Operation.OutputSource source =
        evaluate.guided() ? Operation.OutputSource.GUIDED : Operation.OutputSource.CONDITIONAL;
    if (conditioning.probes() > 0) {
      double dataDeviation = plan.process() instanceof EdmProcess edm ? edm.sigmaData() : 1;
      Operation.CorrectEstimate probe =
          coefficientFolder.createCorrection(
              level, evaluate, source, conditioning.probes(), dataDeviation);
      destination.add(probe);
      addToFingerprint(
          probe.parameters().maxEigenvalue(), probe.parameters().tolerance(), dataDeviation);
      source = Operation.OutputSource.CORRECTED;
    }
    if (endsStep) {
      destination.add(
          new Operation.PublishEstimate(
              coefficientFolder.createEstimate(level, source), step, endsRun));
    }

    double factor =
        endsRun
            ? plan.outputScale() * plan.endScale()
            : network.computeStateScale(call.transition().to());
    Update u = coefficientFolder.createUpdate(level, source, call.coefficients(), factor);
    destination.add(new Operation.Advance(u, source, ringIndex, step));
    if (properties.multinomial()) {
      double to = endsRun && !plan.returnsState() ? 1 : call.transition().to().alphaBar();
      destination.add(new Operation.AdvanceClasses(level.alphaBar(), to, evaluate.guided(), step));
    }
    float thresholded =
        clip.thresholding() ? (float) (call.coefficients().onEstimates().now() * factor) : 0;
    if (clip.thresholding()) {
      destination.add(new Operation.Threshold(Update.linear(1, thresholded, 0), ringIndex, step));
    }
    addKnownValues(call.transition().to(), destination);

    if (plan.guidance().weight() != 1 && !evaluate.guided()) {
      addToFingerprint(Double.NaN);
    }

    addToFingerprint(time.input(), time.alphaBar(), thresholded);
    addToFingerprint(u.p(), u.q(), u.clip(), u.a(), u.b(), u.r(), u.w1(), u.w2(), u.w3());
    addToFingerprint(u.c(), u.slope(), u.spread() == Update.Spread.ROOT ? 1 : 0);
  }

  private void addKnownValues(Level level, List<Operation> destination) {
    if (conditioning.writesKnown()) {
      double stateScale = network.computeStateScale(level);
      double signal =
          conditioning.clean() ? stateScale / level.scale() : stateScale * level.unitSignal();
      double noise =
          conditioning.clean() ? 0 : stateScale * level.unitNoise() * properties.noiseDeviation();
      destination.add(new Operation.WriteKnown((float) signal, (float) noise));
      if (properties.multinomial()) {
        destination.add(new Operation.WriteKnownClasses());
      }
    }
  }

  private void addToFingerprint(double... numbers) {
    DoubleStream.of(numbers).forEach(fingerprintValues);
  }
}
