package dev.backdrift.sampler;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

/** Stored calibrations contain these strings, and are refused if they change. */
class StoredNamesTest {
  @Test
  void predictionsKeepTheirNames() {
    assertThat(Prediction.values())
        .extracting(Prediction::name)
        .contains("EPSILON", "CLEAN", "V", "SCORE", "VELOCITY", "RESIDUAL");
  }

  @Test
  void schedulesKeepTheirDescriptions() {
    assertThat(Schedule.cosine(100)).hasToString("100 levels");
    assertThat(Schedule.flow(0)).hasToString("a flow with the data at t = 0");
    assertThat(Schedule.flow(1)).hasToString("a flow with the data at t = 1");
    assertThat(Schedule.edm(0.5, 0.002, 80, 7))
        .hasToString("EDM with sigma_data 0.5 and sigma from 80 to 0.002");
  }
}
