/** NumPy's row format. Not exported. */
package dev.backdrift.pipeline.format.npy;
