package dev.backdrift.analysis.compare;

import dev.backdrift.sampler.Rule;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Predicate;

/**
 * Finds each rule's fewest steps without trying every count. Successive halving drops the worst
 * rules at each step count, and the interval in which a rule reaches the target is then bisected.
 */
final class StepCountSearch {
  private static final List<Integer> STEP_COUNTS =
      List.of(
          1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 70, 100, 150, 200, 300, 500, 700);

  /** A step count, and how many spacings of a rule and how many methods in all go on to it. */
  private record Round(int steps, int spacings, int methods) {}

  private static final List<Round> ROUNDS =
      List.of(
          new Round(4, 99, 999),
          new Round(8, 99, 999),
          new Round(15, 99, 999),
          new Round(30, 2, 999),
          new Round(70, 1, 16),
          new Round(150, 1, 5),
          new Round(300, 1, 2),
          new Round(1000, 1, 0));

  private final Function<Candidate, Optional<Outcome>> evaluator;
  private final Predicate<Candidate> convergesToReference;
  private final int maxSteps;

  /** Each rule's fewest steps so far. */
  private final Map<Rule, Integer> minStepsByRule = new HashMap<>();

  /**
   * Prepares a search.
   *
   * @param evaluator tries a setting, and gives nothing if that cannot run
   * @param convergesToReference whether a method converges to the reference, and so is never
   *     dropped while there is no pick
   */
  StepCountSearch(
      Function<Candidate, Optional<Outcome>> evaluator,
      Predicate<Candidate> convergesToReference,
      int maxSteps) {
    this.evaluator = evaluator;
    this.convergesToReference = convergesToReference;
    this.maxSteps = maxSteps;
  }

  /** Returns about how many steps a search over this many methods takes, if none ends early. */
  static long estimateTotalSteps(int methods, int maxSteps) {
    return ROUNDS.stream()
        .mapToLong(
            round -> (long) Math.min(round.steps, maxSteps) * Math.min(round.methods + 2, methods))
        .sum();
  }

  /** Takes one setting of each method, whose steps do not count. */
  void run(List<Candidate> methods) {
    List<Candidate> remaining = methods;
    int missed = 0;
    for (Round round : ROUNDS) {
      int steps = Math.min(round.steps, maxSteps);
      int minSteps =
          minStepsByRule.values().stream().min(Comparator.naturalOrder()).orElse(maxSteps);
      if (steps == missed || missed >= 2 * minSteps) {
        return;
      }
      Map<Candidate, Double> distances = new HashMap<>();
      List<Candidate> survivors = selectSurvivors(remaining, round);
      for (Candidate method : remaining) {
        if (!survivors.contains(method)
            && !(minStepsByRule.isEmpty() && convergesToReference.test(method))) {
          continue;
        }
        Optional<Outcome> result = evaluator.apply(method.at(steps));
        distances.put(method, result.map(Outcome::distance).orElse(Double.POSITIVE_INFINITY));
        if (result.filter(Outcome::isClear).isPresent()) {
          bisectSteps(method, missed, steps);
        }
      }
      remaining =
          remaining.stream()
              .filter(method ->
                  distances.containsKey(method) && !minStepsByRule.containsKey(method.rule()))
              .sorted(Comparator.comparing(method -> distances.getOrDefault(method, 0.0)))
              .toList();
      missed = steps;
    }
  }

  private static List<Candidate> selectSurvivors(List<Candidate> bestFirst, Round round) {
    Map<Rule, Integer> spacings = new HashMap<>();
    return bestFirst.stream()
        .filter(method -> spacings.merge(method.rule(), 1, Integer::sum) <= round.spacings)
        .limit(round.methods)
        .toList();
  }

  private void bisectSteps(Candidate method, int missed, int reached) {
    Rule rule = method.rule();
    int best = minStepsByRule.merge(rule, reached, Math::min);
    List<Integer> untested =
        STEP_COUNTS.stream().filter(steps -> steps > missed && steps < best).toList();
    while (!untested.isEmpty()) {
      int middle = untested.size() / 2;
      if (evaluator.apply(method.at(untested.get(middle))).filter(Outcome::isClear).isPresent()) {
        minStepsByRule.put(rule, untested.get(middle));
        untested = untested.subList(0, middle);
      } else {
        untested = untested.subList(middle + 1, untested.size());
      }
    }
  }
}
