/** Resolves a run's options, and compiles the result to a list of operations. */
package dev.backdrift.sampler.plan;
