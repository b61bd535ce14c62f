package dev.backdrift.sampler.diffusers;

import static dev.backdrift.sampler.text.Checks.invalid;

import dev.backdrift.sampler.diffusers.ContinuousSchedulerParser.Parts;
import dev.backdrift.sampler.plan.Clip;
import dev.backdrift.sampler.plan.SchedulerDefinition;
import dev.backdrift.sampler.process.AlphaBarTable;
import dev.backdrift.sampler.process.DiscreteProcess;
import dev.backdrift.sampler.process.OutputType;
import dev.backdrift.sampler.process.Parameterization;
import dev.backdrift.sampler.rules.SolverOptions;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * Turns a scheduler's config into a {@link SchedulerDefinition}. Absent keys take diffusers'
 * defaults. Used once.
 */
public final class SchedulerParser {
  private static final String DDPM = "DDPMScheduler";
  private static final String DDIM = "DDIMScheduler";
  private static final String DPM = "DPMSolverMultistepScheduler";
  private static final String UNIPC = "UniPCMultistepScheduler";
  private static final String EULER = "EulerDiscreteScheduler";
  private static final String ANCESTRAL = "EulerAncestralDiscreteScheduler";

  private static final String HEUN = "HeunDiscreteScheduler";
  private static final String FLOW_EULER = "FlowMatchEulerDiscreteScheduler";
  private static final String FLOW_HEUN = "FlowMatchHeunDiscreteScheduler";
  private static final String EDM_EULER = "EDMEulerScheduler";
  private static final String EDM_DPM = "EDMDPMSolverMultistepScheduler";

  /** Schedulers with the same levels as ours but another rule, so the caller must name one. */
  private static final List<String> CLASSES_WITHOUT_RULE =
      List.of(
          "PNDMScheduler",
          "LMSDiscreteScheduler",
          "KDPM2DiscreteScheduler",
          "KDPM2AncestralDiscreteScheduler",
          "DEISMultistepScheduler",
          "DPMSolverSinglestepScheduler");

  private final TrackedConfig values;
  private final String className;
  private final String varianceType;
  private final SolverOptions solverOptions;

  private SchedulerParser(Map<String, ? extends @Nullable Object> json) {
    values = new TrackedConfig(json);
    className = readClass();
    varianceType =
        values.getChoice(
            "variance_type",
            "fixed_small",
            "fixed_small_log",
            "fixed_large",
            "fixed_large_log",
            "learned",
            "learned_range");
    String solver = values.getChoice("solver_type", "midpoint", "heun", "bh1", "bh2", "logrho");
    solverOptions =
        new SolverOptions(
            solver.equals("heun"),
            solver.equals("bh1"),
            values.getBoolean("lower_order_final", true),
            values.getBoolean("euler_at_final", false),
            values.getBoolean("predict_x0", true),
            Set.copyOf(
                values.getNumbers("disable_corrector").stream().map(Double::intValue).toList()),
            varianceType.equals("learned"));
  }

  /**
   * Interprets parsed JSON, or names the setting that is wrong or not implemented.
   *
   * @param pipelineClass the {@code _class_name} of {@code model_index.json}; empty if unknown
   */
  public static SchedulerDefinition read(
      Map<String, ? extends @Nullable Object> json, String pipelineClass) {
    return new SchedulerParser(json).readDefinition(pipelineClass);
  }

  private SchedulerDefinition readDefinition(String pipelineClass) {
    var continuous = new ContinuousSchedulerParser(values, pipelineClass);
    if (Set.of(DPM, UNIPC).contains(className) && values.getBoolean("use_flow_sigmas", false)) {
      boolean startsAtOne = className.equals(UNIPC) && values.isVersionAtLeast(0, 37);
      return createDefinition(continuous.readFlowSigmas(startsAtOne), false);
    }
    if (hasContinuousTimestep()
        && values.getBoolean("use_karras_sigmas", false)
        && values.hasAll("sigma_min", "sigma_max")) {
      return createDefinition(continuous.readBoundedKarrasEuler(), false);
    }
    return switch (className) {
      case FLOW_EULER -> createDefinition(continuous.readFlowMatch(true), false);
      case FLOW_HEUN -> createDefinition(continuous.readFlowMatch(false), false);
      case EDM_EULER, EDM_DPM -> createDefinition(continuous.readEdm(), false);
      default -> {
        AlphaBarTable table = readAlphaBarTable();
        yield createDiscrete(table, _ -> table, 1, readOutput(), false);
      }
    };
  }

  /**
   * Whether the network's time input is {@code ln(sigma) / 4}. diffusers ignores {@code
   * timestep_type} for other predictions than v.
   */
  private boolean hasContinuousTimestep() {
    boolean continuous =
        values.getChoice("timestep_type", "discrete", "continuous").equals("continuous")
            && values.getString("prediction_type", "epsilon").equals("v_prediction");
    if (continuous && !className.equals(EULER)) {
      throw invalid(
          "timestep_type continuous gives the network ln(sigma) / 4, which %s does not implement;"
              + " set _class_name to %s and name the rule, or set timestep_type to discrete",
          className, EULER);
    }
    return continuous;
  }

  /**
   * Returns the definition of an unclipped DDPM, whose levels may depend on the number of steps.
   */
  public static SchedulerDefinition createUnclippedDdpm(
      AlphaBarTable table,
      IntFunction<AlphaBarTable> tableFactory,
      int minTableSize,
      OutputType output,
      boolean anyLevel) {
    return new SchedulerParser(Map.of("clip_sample", false, "timestep_spacing", "leading"))
        .createDiscrete(table, tableFactory, minTableSize, output, anyLevel);
  }

  private SchedulerDefinition createDiscrete(
      AlphaBarTable table,
      IntFunction<AlphaBarTable> tableFactory,
      int minTableSize,
      OutputType output,
      boolean anyLevel) {

    Parameterization network = new Parameterization(output, false);
    if (hasContinuousTimestep()) {
      network = network.withTime(level -> level.logSigma() / 4);
    }
    if (table.endsAtZero() && network.dividesBySignal()) {
      throw invalid(
          "a last alpha-bar of 0 (rescale_betas_zero_snr, or a last beta of 1) cannot go with"
              + " prediction_type epsilon or score, which say nothing of the sample there; it needs"
              + " v_prediction or sample");
    }
    var grids = DiscreteGridFactory.read(values, table, tableFactory, minTableSize);
    return createDefinition(new Parts(new DiscreteProcess(table), network, grids), anyLevel);
  }

  private SchedulerDefinition createDefinition(Parts parts, boolean anyLevel) {
    // Other classes than DDPM's leave it to the pipeline to drop a variance head.
    boolean allowsVarianceHead = varianceType.startsWith("learned") || !className.equals(DDPM);
    var defaults =
        new SchedulerDefinition.SchedulerDefaults(
            readRule(), className, solverOptions, className.equals(DDIM), allowsVarianceHead);
    SchedulerDefinition.Clipping clipping = readClipping();
    values.ignore("timestep_type");
    if (values.has("predict_epsilon") && !values.getBoolean("predict_epsilon", true)) {
      throw values.createUnsupportedError("predict_epsilon");
    }
    // Each of these acts only under a class or a switch that is refused or has no rule here.
    values.ignore("skip_prk_steps", "flow_shift", "time_shift_type", "tensor_format", "dtype");
    values.ignore(
        "original_inference_steps", "timestep_scaling", "predictor_order", "corrector_order");
    values.rejectUnreadKeys();
    return new SchedulerDefinition(
        parts.process(), parts.network(), parts.grids(), defaults, clipping, anyLevel);
  }

  private String readRule() {
    int order = values.getInteger("solver_order", 2, 1, 3);
    values.ignore("algorithm_type");
    return switch (className) {
      case DDPM ->
          varianceType.startsWith("learned")
              ? "improved-ddpm"
              : varianceType.startsWith("fixed_large") ? "ddpm-large" : "ddpm";
      case DDIM -> "ddim";
      case DPM, EDM_DPM -> {
        String algorithm = values.getChoice("algorithm_type", "dpmsolver++", "sde-dpmsolver++");
        yield (algorithm.startsWith("sde") ? "sde-dpm++:" : "dpm++:") + order;
      }
      case UNIPC -> "unipc:" + order;
      case EULER, EDM_EULER -> "euler";
      case FLOW_EULER -> values.getBoolean("stochastic_sampling", false) ? "renoise" : "euler";
      case HEUN, FLOW_HEUN -> "heun";
      case ANCESTRAL -> "euler-ancestral";
      default -> "";
    };
  }

  private OutputType readOutput() {
    return switch (values.getChoice(
        "prediction_type", "epsilon", "sample", "v_prediction", "score")) {
      case "epsilon" -> new OutputType.Epsilon();
      case "sample" -> new OutputType.Clean();
      case "v_prediction" -> new OutputType.V();
      default -> new OutputType.Score();
    };
  }

  private String readClass() {
    List<String> supportedClasses =
        new ArrayList<>(List.of(DDPM, DDIM, DPM, UNIPC, EULER, ANCESTRAL, HEUN));
    supportedClasses.addAll(List.of(FLOW_EULER, FLOW_HEUN, EDM_EULER, EDM_DPM));
    supportedClasses.addAll(CLASSES_WITHOUT_RULE);
    String baseClass =
        values.getString("_class_name", DDPM).replaceAll("^Flax|Parallel(?=Scheduler$)", "");
    return supportedClasses.contains(baseClass)
        ? baseClass
        : values.getChoice("_class_name", supportedClasses.toArray(String[]::new));
  }

  private AlphaBarTable readAlphaBarTable() {
    boolean hasLevelCount = values.has("num_train_timesteps");
    int levels = values.getInteger("num_train_timesteps", 1000, 1, AlphaBarTable.MAX_LEVELS);
    double start = values.getNumber("beta_start", className.equals(HEUN) ? 0.00085 : 1e-4);
    double end = values.getNumber("beta_end", className.equals(HEUN) ? 0.012 : 0.02);
    values.ignore("beta_schedule");
    AlphaBarTable schedule;
    if (values.has("trained_betas")) {
      schedule =
          AlphaBarTable.ofBetas(
              values.getNumbers("trained_betas").stream().mapToDouble(b -> b).toArray());
      if (hasLevelCount && schedule.size() != levels) {
        throw invalid(
            "trained_betas has %d values, but num_train_timesteps is %d", schedule.size(), levels);
      }
    } else {
      schedule =
          switch (values.getChoice(
              "beta_schedule", "linear", "scaled_linear", "sigmoid", "squaredcos_cap_v2")) {
            case "linear" -> AlphaBarTable.linear(levels, start, end);
            case "scaled_linear" -> AlphaBarTable.scaledLinear(levels, start, end);
            case "sigmoid" -> AlphaBarTable.sigmoid(levels, start, end);
            default -> AlphaBarTable.cosine(levels);
          };
    }
    return values.getBoolean("rescale_betas_zero_snr", false)
        ? schedule.withZeroTerminalSnr()
        : schedule;
  }

  /** A key that the config's class does not read is ignored, as in diffusers. */
  private SchedulerDefinition.Clipping readClipping() {
    boolean clips =
        values.getBoolean("clip_sample", !className.equals(HEUN))
            && Set.of(DDPM, DDIM, HEUN).contains(className);
    Clip fixed =
        Clip.fixed(values.getNumber("clip_sample_range", 1, Float.MIN_NORMAL, Float.MAX_VALUE));
    boolean thresholds =
        values.getBoolean("thresholding", false)
            && !className.contains("Discrete")
            && !className.equals(EDM_EULER)
            && (solverOptions.predictsClean() || !className.equals(UNIPC));
    Clip dynamic =
        Clip.dynamic(
            values.getNumber("dynamic_thresholding_ratio", 0.995, 0, 1),
            values.getNumber("sample_max_value", 1, 1, Float.MAX_VALUE));
    Clip whenEnabled = thresholds ? dynamic : fixed;
    return new SchedulerDefinition.Clipping(
        thresholds || clips ? whenEnabled : Clip.NONE, whenEnabled, false);
  }
}
