/** Stored numbers, and the strided ways of walking through them. */
package dev.backdrift.nativescore.data;
