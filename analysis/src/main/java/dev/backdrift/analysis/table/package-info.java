/** Holds a table of samples against its training table. */
package dev.backdrift.analysis.table;
