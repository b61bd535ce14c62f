package dev.backdrift.pipeline.report;

/**
 * The shortest measured times of a network's phases for one row. Immutable.
 *
 * @param conditionSeconds the work on the conditions alone, once for each tile of rows
 * @param stepSeconds one evaluation, which on ONNX Runtime includes the work on the conditions
 */
public record PhaseTimes(double conditionSeconds, double stepSeconds) {}
