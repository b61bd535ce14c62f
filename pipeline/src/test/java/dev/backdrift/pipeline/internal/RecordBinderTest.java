package dev.backdrift.pipeline.internal;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIllegalArgumentException;

import dev.backdrift.pipeline.internal.RecordBinder.OneOf;
import dev.backdrift.pipeline.internal.RecordBinder.Range;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RecordBinderTest {
  private static final Path FILE = Path.of("a.json");

  record Stage(String fileName, Optional<Double> scale, Optional<Boolean> clip) {
    Stage {
      if (fileName.isEmpty()) {
        throw new IllegalArgumentException("file_name must not be empty");
      }
    }
  }

  record Document(
      List<Stage> stages,
      @Range(min = 1, max = 9) Map<String, List<Integer>> shapes,
      @OneOf({"clean", "noisy"}) Optional<String> known,
      Optional<Long> seed) {}

  private static Document parse(String json) {
    return JsonFiles.parseObject(FILE, json.replace('\'', '"').getBytes(UTF_8))
        .bind(Document.class);
  }

  @Test
  void bindsNestedValuesAndWritesThemBack() {
    Document expected =
        new Document(
            List.of(new Stage("x", Optional.of(2.0), Optional.empty())),
            Map.of("y", List.of(1, 9)),
            Optional.empty(),
            Optional.of(Long.MAX_VALUE - 1));
    assertThat(
            parse(
                "{'stages': [{'file_name': 'x', 'scale': 2}], 'shapes': {'y': [1, 9.0]}, 'known': null, 'seed': 9223372036854775806}"))
        .isEqualTo(expected);
    byte[] written = JsonFiles.encodeReadable(FILE, RecordBinder.toMap(expected));
    assertThat(parse(new String(written, UTF_8))).isEqualTo(expected);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '`',
      textBlock =
          """
          {'stages': [{'filename': 'x'}]}             | in 'stages[0]', unknown key 'filename'; did you mean 'file_name'
          {'stages': [{}]}                            | 'stages[0].file_name' must be a string, but it is missing
          {'stages': [{'file_name': 3}]}              | 'stages[0].file_name' must be a string, but it is 3
          {'stages': [{'file_name': ''}]}             | 'stages[0]' is invalid: file_name must not be empty
          {'stages': [{'file_name':'x','scale':'a'}]} | 'stages[0].scale' must be a finite number, but it is the string 'a'
          {'stages': [{'file_name':'x','clip':0}]}    | 'stages[0].clip' must be true or false, but it is 0
          {'stages': {}}                              | 'stages' must be an array, but it is an object
          {'shapes': {'y': [1, 2.7]}}                 | 'shapes.y[1]' must be an integer from 1 to 9, but it is 2.7
          {'shapes': {'y': [10]}}                     | 'shapes.y[0]' must be an integer from 1 to 9, but it is 10
          {'seed': 9223372036854775808}               | 'seed' must be an integer from
          {'seed': 1e19}                              | 'seed' must be an integer from
          {'known': 'claen'}                          | in 'known', unknown value 'claen'; did you mean 'clean'
          """)
  void namesTheFileTheKeyPathAndTheValue(String json, String message) {
    assertThatIllegalArgumentException()
        .isThrownBy(() -> parse(json))
        .withMessageStartingWith("a.json: " + message);
  }
}
