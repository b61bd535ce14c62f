package dev.backdrift.sampler.run;

import java.util.Map;

/** What the workers of one run share. */
public record RunContext(
    ModelContext model,
    CancellationToken cancellation,
    long seed,
    long firstRow,
    Map<String, InputFeeder.Feed> conditions) {}
