/** jcstress cases for the sampler's promises about threads. Any outcome not named is a failure. */
package dev.backdrift.bench.stress;
