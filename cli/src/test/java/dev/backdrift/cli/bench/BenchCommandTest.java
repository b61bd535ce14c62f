package dev.backdrift.cli.bench;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.InstanceOfAssertFactories.DOUBLE;
import static org.assertj.core.api.InstanceOfAssertFactories.LIST;
import static org.assertj.core.api.InstanceOfAssertFactories.MAP;

import dev.backdrift.cli.Main;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.util.Map;
import org.junit.jupiter.api.Test;
import tools.jackson.jr.ob.JSON;

class BenchCommandTest {
  private final StringWriter out = new StringWriter();
  private final StringWriter err = new StringWriter();

  private int run(String... args) {
    return Main.run(new PrintWriter(out), new PrintWriter(err), args);
  }

  @Test
  void reportsOnAModelAsJson() {
    String policy = System.getProperty("backdrift.root") + "/examples/policy";
    assertThat(run("bench", policy, "--json", "--quick", "--steps", "2", "--rule", "ddim"))
        .isZero();
    Map<String, Object> report = JSON.std.mapFrom(out.toString());
    assertThat(report)
        .containsEntry("engine", "native")
        .containsEntry("steps", 2)
        .containsEntry("rule", "ddim")
        .containsKeys("kernelSecondsPerValue", "loadSeconds", "firstCallSeconds");
    assertThat(report.get("machine"))
        .asInstanceOf(MAP)
        .containsKeys("instructionSet", "peakMultiplyAdds");
    assertThat(report.get("latency"))
        .asInstanceOf(MAP)
        .extractingByKey("1", MAP)
        .containsKey("p99Seconds");
    assertThat(report.get("throughput"))
        .asInstanceOf(LIST)
        .first(MAP)
        .containsEntry("batch", 1)
        .extractingByKey("shareOfPeak", DOUBLE)
        .isPositive();
  }

  @Test
  void needsNoModel() {
    assertThat(run("bench", "--quick")).isZero();
    assertThat(out.toString()).contains("GFLOP/s", "20 steps of ddpm", "rows a second", "p99");
  }

  @Test
  void refusesToIgnoreAnEngine() {
    assertThat(run("bench", "--engine", "onnxruntime")).isEqualTo(2);
    assertThat(err.toString()).contains("need a MODEL");
  }
}
