/** Sampling under known values: overwriting, posterior correction, resampling and particles. */
package dev.backdrift.sampler.run.imputation;
