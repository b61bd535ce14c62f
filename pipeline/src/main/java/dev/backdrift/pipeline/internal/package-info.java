/** Helpers that this module's packages share. Not API. */
package dev.backdrift.pipeline.internal;
