package dev.backdrift.sampler.model;

/**
 * Columns of the state in which all but one usually hold the same value. It is only a hint: any
 * other values are right too, and slower.
 *
 * @param off that value, such as 0, or the logarithm of a tiny number
 */
public record OneHot(int from, int count, float off) {}
