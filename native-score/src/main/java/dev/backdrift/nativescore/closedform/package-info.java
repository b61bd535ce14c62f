/** Exact scores of known distributions, which run on the native engine. */
package dev.backdrift.nativescore.closedform;
