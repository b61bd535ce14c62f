/** Buffers, threads, and the loop that carries out a plan. */
package dev.backdrift.sampler.run;
