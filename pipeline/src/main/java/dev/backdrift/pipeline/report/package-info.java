/** Results of a model's checks and measurements. */
package dev.backdrift.pipeline.report;
