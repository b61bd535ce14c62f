package dev.backdrift.sampler.model;

import static dev.backdrift.sampler.text.Checks.invalid;
import static dev.backdrift.sampler.text.Checks.require;

import dev.backdrift.sampler.model.Signature.Condition;
import java.util.ArrayList;
import java.util.List;

/**
 * Adapts an executable to the denoiser's roles: the state is its per-evaluation input, the time its
 * per-step input, and the conditions its per-bind inputs. A step is the time's input and alpha-bar.
 */
public final class NetworkScoreModel implements ScoreModel {
  private final Network.Executable executable;
  private final Signature signature;

  /**
   * Wraps an executable, which {@link #close} closes. Its output has the state's shape, or that
   * with the first axis doubled by a variance head. Axes of size 1 do not count.
   *
   * @throws IllegalArgumentException if the output has another shape
   */
  public NetworkScoreModel(Network.Executable executable) {
    this.executable = executable;
    NetworkSignature tensors = executable.signature();
    List<Integer> state = tensors.perEvaluation().getFirst().shape();
    List<Integer> output = tensors.outputs().getFirst().shape();
    boolean varianceHead = squeeze(output).equals(squeeze(doubleFirstAxis(state)));
    if (!varianceHead && !squeeze(output).equals(squeeze(state))) {
      throw invalid(
          "the model's output has shape %s for each row, which does not fit the sample's %s (or %s"
              + " with a learned variance); categorical diffusion is not supported",
          output, state, doubleFirstAxis(state));
    }
    boolean wholeTime = tensors.perStep().stream().anyMatch(Condition::whole);
    signature = new Signature(state, varianceHead, wholeTime, tensors.perBind());
  }

  /** Returns the signature of the executable that adapts to {@code signature}. */
  public static NetworkSignature toNetworkSignature(Signature signature) {
    List<Integer> state = signature.shape();
    List<Integer> output = signature.varianceHead() ? doubleFirstAxis(state) : state;
    return new NetworkSignature(
        List.of(new Condition("timestep", List.of(), signature.wholeTime(), 0)),
        signature.conditions(),
        List.of(new Condition("sample", state, false, 0)),
        List.of(new Condition("output", output, false, 0)));
  }

  /** Specializes a network that was loaded with the frequencies of {@code roles}. */
  static NetworkScoreModel specialize(Network network, InputRoles roles) {
    roles.checkInputs(network.inputs());
    require(
        network.outputs().size() == 1,
        "a denoiser must have one output, but this model has %s",
        network.outputs());
    Network.Executable executable = network.specialize(roles.shapes(), network.outputs());
    try {
      return new NetworkScoreModel(executable);
    } catch (RuntimeException e) {
      executable.close();
      throw e;
    }
  }

  /** Returns the executable, which this model still owns. */
  public Network.Executable executable() {
    return executable;
  }

  @Override
  public Signature signature() {
    return signature;
  }

  @Override
  public Prepared prepare(List<Time> times) {
    Network.Prepared prepared =
        executable.prepare(
            times.stream().map(time -> List.of(time.input(), time.alphaBar())).toList());
    return (buffers, arena) ->
        prepared.open(
            new Network.Buffers(
                buffers.rows(),
                buffers.conditions(),
                List.of(buffers.state()),
                List.of(buffers.output())),
            arena);
  }

  @Override
  public int preferredRows() {
    return executable.preferredRows();
  }

  @Override
  public void close() {
    executable.close();
  }

  private static List<Integer> doubleFirstAxis(List<Integer> shape) {
    List<Integer> doubled = new ArrayList<>(shape.isEmpty() ? List.of(1) : shape);
    doubled.set(0, 2 * doubled.getFirst());
    return doubled;
  }

  private static List<Integer> squeeze(List<Integer> shape) {
    return shape.stream().filter(size -> size != 1).toList();
  }
}
