/**
 * What an application depends on: {@link dev.backdrift.pipeline.Pipeline} loads a model directory.
 */
package dev.backdrift.pipeline;
