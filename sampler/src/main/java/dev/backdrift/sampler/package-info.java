/**
 * Sampling: a {@link dev.backdrift.sampler.Denoiser} makes {@link dev.backdrift.sampler.Sampler}s,
 * which run requests and workspaces. Bad input throws {@link IllegalArgumentException}.
 */
package dev.backdrift.sampler;
