/** Samples as a Spark {@code Dataset}. */
package dev.backdrift.spark;
