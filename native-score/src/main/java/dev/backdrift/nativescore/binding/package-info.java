/** Finds and loads the C engine, and calls it. */
package dev.backdrift.nativescore.binding;
