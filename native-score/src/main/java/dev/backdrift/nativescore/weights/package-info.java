/** Writes weights and tables in the forms that the engine reads. */
package dev.backdrift.nativescore.weights;
