/** Noise levels, and the steps between them. */
package dev.backdrift.sampler.level;
