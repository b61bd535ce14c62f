/** What follows from a rule for an exact score: effective noise, matching, and optimal levels. */
package dev.backdrift.sampler.theory;
