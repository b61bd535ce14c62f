/** Exact laws, and what a plan does to noise. */
package dev.backdrift.analysis;
