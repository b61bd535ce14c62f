/** Names and settings as users write them. */
package dev.backdrift.sampler.text;
