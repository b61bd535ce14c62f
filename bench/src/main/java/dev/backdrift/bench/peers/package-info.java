/** The comparison with other libraries, which {@code bench/run} starts. */
package dev.backdrift.bench.peers;
