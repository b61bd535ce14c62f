package dev.backdrift.analysis.tune;

import dev.backdrift.sampler.data.Calibration;
import java.util.List;
import java.util.Optional;

/**
 * What a {@link Tuner} found.
 *
 * @param selected the fitted plan if it beats the named rule, and else that; empty if there is no
 *     plan to recommend
 * @param fitted the best fitted plan, even if it was not selected
 * @param named the best named rule; with a target quality, only one that reaches it in no more
 *     calls than an accepted fitted plan
 * @param rival the selected plan on the rival copy, unless there is neither or it diverged
 * @param reference what the samples were measured against, in words
 * @param maxAccuracy the classifier's accuracy that a plan may have, beside its standard error
 * @param calibration what the selected rule needs, if the model has none of its own
 * @param rowCalls the cost of the tuning, in rows times model calls
 * @param notes what the reader must know to trust the figures
 */
public record TuningResult(
    Optional<Validation> selected,
    Optional<Validation> fitted,
    Optional<Validation> named,
    Optional<Validation> rival,
    String reference,
    double target,
    double maxAccuracy,
    Optional<Calibration> calibration,
    long rowCalls,
    List<String> notes) {}
