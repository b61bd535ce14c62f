/** A model directory as data, read from its JSON files. Not API. */
package dev.backdrift.pipeline.manifest;
