/** Experiments on how samplers adapt to low-dimensional data. */
package dev.backdrift.analysis.experiment;
