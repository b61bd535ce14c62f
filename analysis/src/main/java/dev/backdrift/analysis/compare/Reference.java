package dev.backdrift.analysis.compare;

/** What runs are measured against, and that in words. */
record Reference(String description, SampleQualityEvaluator evaluator) {}
