/** Turns a network into checked programs for the C engine. */
package dev.backdrift.nativescore.compile;
