/** The shape, column names and classes of an array's rows. */
package dev.backdrift.pipeline.array;
