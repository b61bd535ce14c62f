/** Batch jobs: any number of rows to a file, in flat memory, resumable after any failure. */
package dev.backdrift.pipeline.job;
