package dev.backdrift.analysis.timing;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.entry;
import static org.assertj.core.api.Assertions.withinPercentage;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

class MeasuringTest {

  @Test
  void trialsTakeTurnsAndKeepTheirBest() {
    List<String> order = new ArrayList<>();
    double[] seconds = {5, 8, 3, 6, 4, 7};
    Map<String, Trial> trials = new LinkedHashMap<>();
    for (String name : List.of("a", "b")) {
      Trial scripted =
          _ -> {
            order.add(name);
            return seconds[order.size() - 1];
          };
      trials.put(name, scripted.per(2));
    }
    assertThat(Trial.interleave(trials, 3, 0)).containsExactly(entry("a", 1.5), entry("b", 3.0));
    assertThat(order).containsExactly("a", "b", "a", "b", "a", "b");
  }

  @Test
  void percentilesAreByNearestRank() {
    Latency latency = Latency.of(LongStream.range(0, 200).map(i -> 200 - i).toArray(), 600);
    assertThat(latency.medianSeconds()).isCloseTo(100e-9, withinPercentage(1e-6));
    assertThat(latency.p90Seconds()).isCloseTo(180e-9, withinPercentage(1e-6));
    assertThat(latency.p99Seconds()).isCloseTo(198e-9, withinPercentage(1e-6));
    assertThat(latency.bytesPerCall()).isEqualTo(3);
  }

  @Test
  void countsTheCallsAllocationAndNotItsOwn() {
    Object[] kept = new Object[1];
    Map<String, Runnable> calls = Map.of("idle", () -> {}, "busy", () -> kept[0] = new byte[1000]);
    Map<String, Latency> latency = Latency.interleave(calls, 3, 0);
    assertThat(latency.get("idle").bytesPerCall()).isZero();
    assertThat(latency.get("busy").bytesPerCall()).isBetween(1000.0, 1100.0);
  }

  @Test
  void figuresKeepThreeDigits() {
    assertThat(MeasurementFormatter.formatNumber(1_234_567)).isEqualTo("1,230,000");
    assertThat(MeasurementFormatter.formatRatio(1)).isEqualTo("1.00x");
    assertThat(MeasurementFormatter.formatNumber(0)).isEqualTo("0");
    assertThat(MeasurementFormatter.formatDuration(0.012345)).isEqualTo("12.3 ms");
    assertThat(MeasurementFormatter.formatDuration(125)).isEqualTo("2 min 5 s");
    assertThat(MeasurementFormatter.formatDuration(7380)).isEqualTo("2 h 3 min");
    assertThat(MeasurementFormatter.formatCount(1_234_567)).isEqualTo("1,234,567");
    assertThat(MeasurementFormatter.formatDuration(3.456e-10)).isEqualTo("0.346 ns");
  }
}
