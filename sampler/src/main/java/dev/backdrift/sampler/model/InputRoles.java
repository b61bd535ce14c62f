package dev.backdrift.sampler.model;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import java.util.List;
import java.util.Map;

/**
 * Which inputs of a graph are the state and the time; the others are conditions. Immutable.
 *
 * @param shapes one row's shape, by input name, for inputs whose sizes the graph leaves open; a
 *     shape with all of a condition's axes declares that it has no batch axis
 */
public record InputRoles(String sample, String timestep, Map<String, List<Integer>> shapes) {

  /** The names that apply when the model directory gives none. */
  public static final InputRoles DEFAULT = new InputRoles("sample", "timestep", Map.of());

  private static final String NO_TIME =
      ". If it has no time input, it holds a whole sampling loop, or int(t) made the time a"
          + " constant: export one call of the denoiser, with the time as a tensor";

  /** Stands for the time of a graph without that role. ONNX allows no input of this name. */
  private static final String NO_INPUT = "";

  /** Copies the shapes. */
  public InputRoles {
    shapes = Map.copyOf(shapes);
  }

  /** Refuses a graph in which a role has no input, or the sample is no batch of floats. */
  void checkInputs(List<Network.Input> inputs) {
    Network.Input state = findInput(inputs, "sample", sample, "");
    if (!timestep.equals(NO_INPUT)) {
      findInput(inputs, "timestep", timestep, NO_TIME);
    }
    require(
        !state.whole() && !state.dims().isEmpty() && !sample.equals(timestep),
        "input '%s' cannot be the sample, which is floats shaped [batch, ...]",
        sample);
  }

  /** Returns roles under which the graph's time input is one more condition. */
  public InputRoles withTimeAsCondition() {
    return new InputRoles(sample, NO_INPUT, shapes);
  }

  private static Network.Input findInput(
      List<Network.Input> inputs, String role, String name, String advice) {
    for (Network.Input input : inputs) {
      if (input.name().equals(name)) {
        return input;
      }
    }
    throw invalid(
        "the model has no input '%s' for the %s; its inputs are %s. Name the two roles in"
            + " backdrift.json: {\"sample\": {\"name\": \"...\"}, \"timestep\": {\"name\": \"...\"}}%s",
        name, role, inputs.stream().map(Network.Input::name).toList(), advice);
  }
}
