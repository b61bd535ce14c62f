package dev.backdrift.analysis;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.assertj.core.api.Assertions.withinPercentage;

import dev.backdrift.sampler.Denoiser;
import dev.backdrift.sampler.GaussianModel;
import dev.backdrift.sampler.Rule;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import tools.jackson.jr.ob.JSON;

/** Our plans against {@code expected.json}, which {@code oracle.py} makes with SciPy. */
class GaussianLawsTest {

  /** The oracle's own quadrature is no better. */
  private static final double ORACLE_ERROR = 1e-4;

  static List<Object> expected() {
    return JSON.std.listFrom(GaussianLawsTest.class.getResourceAsStream("/expected.json"));
  }

  @ParameterizedTest
  @MethodSource("expected")
  void agreesWithTheOracle(Map<String, Object> row) {
    GaussianModel model = new GaussianModel((int) row.get("k"), (int) row.get("d"));
    Rule rule = Rule.parse((String) row.get("rule"));
    try (Denoiser denoiser = Denoiser.of(model, "log-snr")) {
      GaussianLaws laws =
          GaussianLaws.of(model, () -> denoiser.sampler().rule(rule).steps((int) row.get("T")));

      assertThat(laws.output().on()).isCloseTo((double) row.get("var_on"), withinPercentage(1e-7));
      assertThat(laws.output().off())
          .isCloseTo((double) row.get("var_off"), withinPercentage(1e-7));
      assertThat(laws.delta()).isCloseTo((double) row.get("delta_1"), within(1e-9));
      assertThat(laws.tvCanonical())
          .isCloseTo((double) row.get("tv_canonical"), within(ORACLE_ERROR));
      assertThat(laws.tvAuxiliary())
          .isCloseTo((double) row.get("tv_auxiliary"), within(ORACLE_ERROR));
      assertThat(laws.tvMatched().orElseThrow())
          .isCloseTo((double) row.get("tv_matched"), within(ORACLE_ERROR));
    }
  }
}
