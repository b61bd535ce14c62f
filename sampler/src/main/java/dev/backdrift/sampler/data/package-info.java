/** The user's rows, their units, and what was measured on them. */
package dev.backdrift.sampler.data;
