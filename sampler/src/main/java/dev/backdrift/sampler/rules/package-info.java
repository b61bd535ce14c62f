/** Rules, as pure functions from levels to weights. */
package dev.backdrift.sampler.rules;
