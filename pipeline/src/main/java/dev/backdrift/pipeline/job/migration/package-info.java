/** Converts job records of format version 1, which releases 0.1.0 and 0.2.0 wrote. */
package dev.backdrift.pipeline.job.migration;
