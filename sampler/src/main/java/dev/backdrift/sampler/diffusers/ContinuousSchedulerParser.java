package dev.backdrift.sampler.diffusers;

import static dev.backdrift.sampler.plan.ContinuousGridFactory.ofFlow;

import dev.backdrift.sampler.options.Spacing;
import dev.backdrift.sampler.plan.ContinuousGridFactory;
import dev.backdrift.sampler.plan.TimestepGridFactory;
import dev.backdrift.sampler.process.AlphaBarTable;
import dev.backdrift.sampler.process.EdmProcess;
import dev.backdrift.sampler.process.FlowProcess;
import dev.backdrift.sampler.process.NoiseProcess;
import dev.backdrift.sampler.process.OutputType;
import dev.backdrift.sampler.process.Parameterization;
import java.util.function.DoubleFunction;

/** The processes and grids of diffusers' flow and EDM schedulers. */
record ContinuousSchedulerParser(TrackedConfig values, String pipelineClass) {
  record Parts(NoiseProcess process, Parameterization network, TimestepGridFactory grids) {}

  /** A config that was made from a discrete scheduler's keeps these, and nothing reads them. */
  private static final String[] UNUSED_KEYS = {
    "beta_start",
    "beta_end",
    "beta_schedule",
    "trained_betas",
    "rescale_betas_zero_snr",
    "timestep_spacing",
    "steps_offset",
    "set_alpha_to_one",
    "lambda_min_clipped",
    "interpolation_type"
  };

  /** The two FlowMatch classes, of which only Euler's reads the options. */
  Parts readFlowMatch(boolean hasOptions) {
    values.ignore(UNUSED_KEYS);
    values.ignore("prediction_type");
    int levels = readLevelCount();
    double staticShift = readShift("shift");
    boolean karras = hasOptions && values.getBoolean("use_karras_sigmas", false);
    boolean exponential = hasOptions && values.getBoolean("use_exponential_sigmas", false);
    FlowProcess flow = new FlowProcess(hasOptions && values.getBoolean("invert_sigmas", false));
    var sigmas =
        new FlowMatchSigmas(flow, levels, hasOptions ? readTerminal() : 0, karras, exponential);
    Spacing spacing = karras ? Spacing.KARRAS : Spacing.SHIFTED;
    TimestepGridFactory grids =
        readGrids(
            ofFlow(flow, spacing, steps -> sigmas.computeStatic(steps, staticShift)),
            (shift, base) ->
                ofFlow(flow, spacing, steps -> sigmas.computeDynamic(steps, shift, base)));
    return createFlowParts(flow, new OutputType.Velocity(flow.dataAtOne()), levels, grids);
  }

  /**
   * DPM-Solver and UniPC under {@code use_flow_sigmas}, which truncate the time input to an
   * integer.
   *
   * @param startsAtOne whether the grid is that of UniPC since diffusers 0.37
   */
  Parts readFlowSigmas(boolean startsAtOne) {
    values.ignore(UNUSED_KEYS);
    values.getChoice("final_sigmas_type", "zero");
    int levels = readLevelCount();
    double terminal = startsAtOne ? readTerminal() : 0;
    OutputType output =
        switch (values.getChoice("prediction_type", "epsilon", "sample", "flow_prediction")) {
          case "epsilon" -> new OutputType.Epsilon();
          case "sample" -> new OutputType.Clean();
          default -> new OutputType.Velocity(false);
        };
    FlowProcess flow = new FlowProcess(false);
    var sigmas = new MultistepFlowSigmas(flow, levels, startsAtOne, terminal);
    DoubleFunction<ContinuousGridFactory> shifted =
        shift -> ofFlow(flow, Spacing.SHIFTED, steps -> sigmas.compute(steps, shift));
    TimestepGridFactory grids =
        readGrids(shifted.apply(readShift("flow_shift")), (shift, _) -> shifted.apply(shift));
    return createFlowParts(flow, output, levels, grids);
  }

  private TimestepGridFactory readGrids(
      ContinuousGridFactory staticGrids, DynamicShiftGridFactory.Factory dynamicGrids) {
    values.ignore("base_shift", "max_shift", "base_image_seq_len", "max_image_seq_len");
    return values.getBoolean("use_dynamic_shifting", false)
        ? new DynamicShiftGridFactory(
            new DynamicShift(values, pipelineClass), staticGrids, dynamicGrids)
        : staticGrids;
  }

  /**
   * Euler with a continuous timestep and Karras sigmas between explicit bounds, as in Stable Video
   * Diffusion. That is EDM's preconditioning for a {@code sigma_data} of 1, with a negated output.
   */
  Parts readBoundedKarrasEuler() {
    values.ignore(UNUSED_KEYS);
    values.ignore("num_train_timesteps");
    values.getChoice("final_sigmas_type", "zero");
    EdmProcess edm =
        new EdmProcess(1, values.getNumber("sigma_min", 0), values.getNumber("sigma_max", 0), 7);
    boolean leading = values.getString("timestep_spacing", "linspace").equals("leading");
    return new Parts(
        edm,
        new Parameterization(new OutputType.Residual(edm.sigmaData(), true), false),
        new ContinuousGridFactory(
            edm, Spacing.KARRAS, edm::karras, false, first -> leading ? 1 : first.unitNoise()));
  }

  Parts readEdm() {
    values.ignore(UNUSED_KEYS);
    values.ignore("num_train_timesteps");
    EdmProcess edm =
        new EdmProcess(
            values.getNumber("sigma_data", 0.5),
            values.getNumber("sigma_min", 0.002),
            values.getNumber("sigma_max", 80),
            values.getNumber("rho", 7));
    // "epsilon" is diffusers' name for the authors' own network.
    boolean negated =
        values.getChoice("prediction_type", "epsilon", "v_prediction").equals("v_prediction");
    boolean karras = values.getChoice("sigma_schedule", "karras", "exponential").equals("karras");
    boolean endsAtLowest =
        values.getChoice("final_sigmas_type", "zero", "sigma_min").equals("sigma_min");
    return new Parts(
        edm,
        new Parameterization(new OutputType.Residual(edm.sigmaData(), negated), false),
        karras
            ? new ContinuousGridFactory(edm, Spacing.KARRAS, edm::karras, endsAtLowest, _ -> 1)
            : new ContinuousGridFactory(edm, Spacing.EVEN, edm::even, endsAtLowest, _ -> 1));
  }

  private static Parts createFlowParts(
      FlowProcess flow, OutputType output, int levels, TimestepGridFactory grids) {
    return new Parts(flow, new Parameterization(output, false, at -> at.time() * levels), grids);
  }

  private int readLevelCount() {
    return values.getInteger("num_train_timesteps", 1000, 2, AlphaBarTable.MAX_LEVELS);
  }

  private double readShift(String key) {
    return values.getNumber(key, 1, DynamicShift.MIN_SHIFT, DynamicShift.MAX_SHIFT);
  }

  private double readTerminal() {
    return values.getNumber("shift_terminal", 0, 0, 0.999);
  }
}
