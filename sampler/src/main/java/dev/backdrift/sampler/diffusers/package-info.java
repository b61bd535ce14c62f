/** All code that depends on diffusers' classes, keys and grids. */
package dev.backdrift.sampler.diffusers;
