/** Timings and long statistical runs of the kernel. */
package dev.backdrift.bench.kernel;
