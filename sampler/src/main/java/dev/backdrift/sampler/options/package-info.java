/** The options of a sampler, as one serializable value. */
package dev.backdrift.sampler.options;
