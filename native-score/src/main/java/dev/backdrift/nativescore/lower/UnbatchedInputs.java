package dev.backdrift.nativescore.lower;

import dev.backdrift.nativescore.onnx.OnnxModel;
import dev.backdrift.sampler.model.EngineOptions;
import dev.backdrift.sampler.model.Network.Frequency;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Finds the inputs whose open first axis is not the batch, from the names of the graph's axes. */
final class UnbatchedInputs {
  private UnbatchedInputs() {}

  /**
   * Returns {@code given} with a whole shape for each condition whose first axis has the name of
   * another input's inner axis, as {@code img_ids[tokens, 3]} has beside {@code sample[batch,
   * tokens, 64]}. Shapes that are given are kept.
   */
  static Map<String, List<Integer>> inferShapes(
      List<OnnxModel.Input> inputs, EngineOptions options, Map<String, List<Integer>> given) {
    Map<String, Integer> innerSizes = new HashMap<>();
    String batchName = "";
    for (OnnxModel.Input input : inputs) {
      List<String> names = input.axisNames();
      if (options.getFrequency(input.name()) == Frequency.PER_EVALUATION && !names.isEmpty()) {
        batchName = names.getFirst();
      }
      List<Integer> rowShape = given.get(input.name());
      if (rowShape != null && rowShape.size() == names.size() - 1) {
        for (int axis = 1; axis < names.size(); axis++) {
          innerSizes.put(names.get(axis), rowShape.get(axis - 1));
        }
      }
    }
    innerSizes.remove("");
    innerSizes.remove(batchName);

    Map<String, List<Integer>> shapes = new HashMap<>(given);
    for (OnnxModel.Input input : inputs) {
      List<String> names = input.axisNames();
      if (options.getFrequency(input.name()) != Frequency.PER_BIND
          || names.isEmpty()
          || !innerSizes.containsKey(names.getFirst())) {
        continue;
      }
      List<Integer> shape = new ArrayList<>();
      for (int axis = 0; axis < names.size(); axis++) {
        int declared = Math.clamp(input.dims().get(axis), -1, Integer.MAX_VALUE);
        shape.add(innerSizes.getOrDefault(names.get(axis), declared));
      }
      if (!shape.contains(-1)) {
        shapes.putIfAbsent(input.name(), shape);
      }
    }
    return shapes;
  }
}
