/** How noise is added to data, and how a network's inputs and output relate to it. */
package dev.backdrift.sampler.process;
