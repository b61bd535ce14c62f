package dev.backdrift.nativescore.lower;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.management.ThreadMXBean;
import dev.backdrift.nativescore.NativeModels;
import dev.backdrift.nativescore.binding.Tier;
import dev.backdrift.nativescore.onnx.Wire;
import dev.backdrift.sampler.model.ScoreModel;
import dev.backdrift.sampler.model.UnsupportedModelException;
import dev.backdrift.sampler.text.Checks;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Damaged models end in a result or a clear error. {@code -Dbackdrift.fuzz=N} tries more of them,
 * from the seed {@code -Dbackdrift.fuzz.first}.
 */
class FuzzTest {
  private static final int INPUTS = Integer.getInteger("backdrift.fuzz", 1500);
  private static final int FIRST = Integer.getInteger("backdrift.fuzz.first", 0);

  /** All that one load may allocate on the heap, garbage included. */
  private static final long MAX_BYTES = 512L << 20;

  private static final long MAX_MULTIPLY_ADDS = 1L << 32;

  @Test
  void damagedModelsRunOrAreRefused(@TempDir Path folder) throws IOException {
    List<Wire.Model> originals = new ArrayList<>();
    for (Path onnx : ExportsTest.exports()) {
      originals.add(Wire.Model.parseFrom(Files.readAllBytes(onnx)));
      originals.add(RandomGraph.of(originals.size()));
      originals.add(RandomShapedGraph.of(originals.size()));
    }
    String weights = "Times-dynamo-external.onnx.data";
    Files.copy(ExportsTest.FOLDER.resolve(weights), folder.resolve(weights));
    ThreadMXBean thread = (ThreadMXBean) ManagementFactory.getThreadMXBean();
    int ran = 0;
    for (int seed = FIRST; seed < FIRST + INPUTS; seed++) {
      byte[] bytes = damaged(originals.get(seed % originals.size()), seed);
      Path onnx = Files.write(folder.resolve("model.onnx"), bytes);
      long before = thread.getCurrentThreadAllocatedBytes();
      try (ScoreModel model = seed / 3 % 2 == 0 ? ModelInputs.load(onnx) : inInt16(onnx)) {
        if (NativeModels.multiplyAdds(model).orElseThrow() < MAX_MULTIPLY_ADDS) {
          ModelInputs.random(model.signature(), 1 + seed % 7, seed % 100, seed)
              .run(model, seed % 5 == 0 ? 1 : 0);
          ran++;
        }
      } catch (IllegalArgumentException refused) {
        assertThat(refused.getMessage()).as("seed %d", seed).isNotBlank();
        // The network's own checks are for bugs in the lowering, and not for bad files.
        if (!(refused instanceof UnsupportedModelException)
            && !findThrowingClass(refused)
                .matches(".*\\.(onnx|model|runtime|binding)\\..*|.*Interpreter")) {
          throw new AssertionError("seed " + seed, refused);
        }
      } catch (RuntimeException | VirtualMachineError e) {
        throw new AssertionError("seed " + seed, e);
      }
      assertThat(thread.getCurrentThreadAllocatedBytes() - before)
          .as("bytes allocated for seed %d", seed)
          .isLessThan(MAX_BYTES);
    }
    assertThat(ran).as("models that reached the engine").isGreaterThan(INPUTS / 10);
  }

  /** Returns the class that made the check, and not the helper that created the exception. */
  private static String findThrowingClass(Throwable exception) {
    return Arrays.stream(exception.getStackTrace())
        .map(StackTraceElement::getClassName)
        .filter(name -> !name.equals(Checks.class.getName()))
        .findFirst()
        .orElseThrow();
  }

  private static ScoreModel inInt16(Path onnx) {
    return ModelInputs.withNetwork(
        onnx, network -> BatchInvariance.compile(network, true, Tier.chosen()));
  }

  private static byte[] damaged(Wire.Model original, long seed) throws IOException {
    Random random = new Random(seed * 0x9E3779B97F4A7C15L);
    ModelMutator mutations = new ModelMutator(random, true);
    int ofBytes = random.nextInt(3) == 0 ? 1 + random.nextInt(3) : 0;
    Wire.Model model = original;
    for (int count = ofBytes > 0 ? 0 : 1 + random.nextInt(3); count > 0; count--) {
      model = mutations.mutateStructure(model);
    }
    byte[] bytes = model.toByteArray();
    for (int count = ofBytes; count > 0; count--) {
      bytes = mutations.mutateBytes(bytes);
    }
    return bytes;
  }
}
