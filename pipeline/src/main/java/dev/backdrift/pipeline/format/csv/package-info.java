/** The CSV row format. Not exported. */
package dev.backdrift.pipeline.format.csv;
