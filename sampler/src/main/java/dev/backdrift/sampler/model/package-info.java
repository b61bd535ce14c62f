/** The contracts that models and engines implement. */
package dev.backdrift.sampler.model;
