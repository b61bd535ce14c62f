package dev.backdrift.sampler;

import static dev.backdrift.sampler.text.Checks.require;
import static dev.backdrift.sampler.text.ParameterizedName.formatNumber;

import dev.backdrift.sampler.level.Level;
import dev.backdrift.sampler.process.AlphaBarTable;
import dev.backdrift.sampler.process.ContinuousProcess;
import dev.backdrift.sampler.process.DiscreteProcess;
import dev.backdrift.sampler.process.EdmProcess;
import dev.backdrift.sampler.process.FlowProcess;
import dev.backdrift.sampler.process.NoiseProcess;
import dev.backdrift.sampler.text.NameSuggestions;
import dev.backdrift.sampler.text.ParameterizedName;
import java.util.List;

/**
 * The noise levels that a model was trained on, from the cleanest up. A flow and EDM have a level
 * at every time, and list the 250 on which they are calibrated. Immutable.
 */
public final class Schedule {
  /** The most levels in a schedule, and the most steps in a plan. */
  public static final int MAX_LEVELS = AlphaBarTable.MAX_LEVELS;

  private static final List<String> NAMES =
      List.of(
          "log-snr",
          "li-yan",
          "linear",
          "scaled-linear",
          "sigmoid",
          "cosine",
          "levels",
          "flow",
          "edm");

  final NoiseProcess process;

  Schedule(NoiseProcess process) {
    this.process = process;
  }

  private Schedule(AlphaBarTable table) {
    this(new DiscreteProcess(table));
  }

  /** Returns the schedule with exactly these levels. */
  public static Schedule ofAlphaBars(double... alphaBars) {
    return new Schedule(AlphaBarTable.ofAlphaBars(alphaBars));
  }

  /** Returns the schedule whose alpha-bar is the running product of {@code 1 - beta}. */
  public static Schedule ofBetas(double... betas) {
    return new Schedule(AlphaBarTable.ofBetas(betas));
  }

  /** Returns diffusers' {@code linear} schedule. */
  public static Schedule linear(int levels, double betaStart, double betaEnd) {
    return new Schedule(AlphaBarTable.linear(levels, betaStart, betaEnd));
  }

  /** Returns the cosine schedule of Nichol and Dhariwal, diffusers' {@code squaredcos_cap_v2}. */
  public static Schedule cosine(int levels) {
    return new Schedule(AlphaBarTable.cosine(levels));
  }

  /** Returns levels whose noise-to-signal variance is geometric from 1e-4 to 1e4. */
  public static Schedule logSnr(int levels) {
    return parse("log-snr", levels);
  }

  /**
   * Returns a straight path in t from 0 to 1, with the data at one of those and noise at the other.
   */
  public static Schedule flow(int dataAt) {
    return createFlow(dataAt);
  }

  private static Schedule createFlow(double dataAt) {
    require(
        dataAt == 0 || dataAt == 1,
        "a flow's data_at must be 0 or 1, got %s",
        formatNumber(dataAt));
    return new Schedule(new FlowProcess(dataAt == 1));
  }

  /** Returns the process of Karras et al., whose own numbers are 0.5, 0.002, 80 and 7. */
  public static Schedule edm(double sigmaData, double sigmaMin, double sigmaMax, double rho) {
    return new Schedule(new EdmProcess(sigmaData, sigmaMin, sigmaMax, rho));
  }

  /**
   * Reads {@code flow[:DATA_AT]}, {@code edm[:SIGMA_MIN,SIGMA_MAX]}, {@code log-snr[:LOW,HIGH]},
   * {@code li-yan[:C0,C1]}, {@code cosine}, {@code linear[:START,END]}, {@code
   * scaled-linear[:START,END]}, {@code sigmoid[:START,END]}, or {@code levels:ALPHA_BAR,...}, which
   * has its own number of levels. An ending such as {@code @100} fixes that number too.
   */
  public static Schedule parse(String text, int levels) {
    if (text.matches("[^@]+@\\d{1,9}")) {
      int at = text.indexOf('@');
      return parse(text.substring(0, at), Integer.parseInt(text.substring(at + 1)));
    }
    ParameterizedName parsed = new ParameterizedName("schedule", text);
    return switch (parsed.name()) {
      case "log-snr" -> of(AlphaBarTable::logSnr, levels, parsed.numbersOr(1e-4, 1e4));
      case "li-yan" -> of(AlphaBarTable::liYan, levels, parsed.numbersOr(2, 4));
      case "linear" -> of(AlphaBarTable::linear, levels, parsed.numbersOr(1e-4, 0.02));
      case "scaled-linear" -> of(AlphaBarTable::scaledLinear, levels, parsed.numbersOr(1e-4, 0.02));
      case "sigmoid" -> of(AlphaBarTable::sigmoid, levels, parsed.numbersOr(1e-4, 0.02));
      case "flow" -> createFlow(parsed.numbersOr(1)[0]);
      case "edm" -> edm(0.5, parsed.numbersOr(0.002, 80)[0], parsed.numbersOr(0.002, 80)[1], 7);
      case "cosine" -> parsed.bare(cosine(levels));
      case "levels" -> ofAlphaBars(parsed.numbers());
      default -> throw NameSuggestions.unknown("schedule", text, NAMES);
    };
  }

  private interface Factory {
    AlphaBarTable create(int levels, double first, double second);
  }

  private static Schedule of(Factory family, int levels, double[] numbers) {
    return new Schedule(family.create(levels, numbers[0], numbers[1]));
  }

  /** Returns this schedule with its signal shifted and stretched to be zero at the last level. */
  public Schedule withZeroTerminalSnr() {
    require(
        !isContinuous(), "only trained levels can be rescaled to zero terminal SNR, got %s", this);
    return new Schedule(process.alphaBarTable().withZeroTerminalSnr());
  }

  /** Returns whether this is a flow or EDM, which take any number of steps. */
  public boolean isContinuous() {
    return process instanceof ContinuousProcess;
  }

  /** Returns the process in a few words. */
  @Override
  public String toString() {
    return process.describe();
  }

  /** Returns the number of levels. */
  public int size() {
    return process.alphaBarTable().size();
  }

  /** Returns one level; 0 is the cleanest. */
  public Level level(int index) {
    return process.level(index);
  }
}
