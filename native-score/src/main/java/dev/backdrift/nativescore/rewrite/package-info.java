/**
 * Rewrites a network so that a step needs less work. Each choice depends on the network alone,
 * never on the batch or the CPU, so that a model gives the same bits everywhere.
 */
package dev.backdrift.nativescore.rewrite;
