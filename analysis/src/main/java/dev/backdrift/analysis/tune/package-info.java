/** Fits a plan's levels and coefficients to one model, and validates the result. */
package dev.backdrift.analysis.tune;
