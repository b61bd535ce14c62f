/** Labelled plots, drawn without a display. */
package dev.backdrift.analysis.chart;
