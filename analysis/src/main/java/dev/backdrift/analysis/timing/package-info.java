/**
 * Timing of samplers, for the {@code bench} command and the comparison with other libraries. Not
 * exported.
 */
package dev.backdrift.analysis.timing;
