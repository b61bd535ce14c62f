package dev.backdrift.nativescore.report;

/**
 * What one operation of a step costs for one row.
 *
 * @param kind such as convolution, attention or norm
 * @param shape its positions, its outputs and its inputs
 */
public record StepCost(String kind, String shape, double seconds, long multiplyAdds) {}
