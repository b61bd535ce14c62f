package dev.backdrift.spark;

import static org.assertj.core.api.Assertions.assertThatIllegalStateException;
import static org.assertj.core.api.Assertions.assertThatNoException;

import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class JvmRequirementsTest {
  @ParameterizedTest
  @ValueSource(strings = {"25+36", "25.0.2+10-LTS"})
  void rejectsG1BeforeItsFix(String version) {
    assertThatIllegalStateException()
        .isThrownBy(() ->
            JvmRequirements.checkJvm(
                Runtime.Version.parse(version), List.of("G1 Young Generation")))
        .withMessageContainingAll(version, "25.0.3");
  }

  @ParameterizedTest
  @CsvSource({
    "25.0.3+9-LTS, G1 Young Generation",
    "26+1, G1 Young Generation",
    "25.0.1+8, ZGC Minor Cycles"
  })
  void acceptsOtherJvms(String version, String collector) {
    assertThatNoException()
        .isThrownBy(
            () -> JvmRequirements.checkJvm(Runtime.Version.parse(version), List.of(collector)));
  }
}
