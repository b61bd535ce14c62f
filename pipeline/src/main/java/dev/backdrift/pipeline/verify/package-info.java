/** Checks a network against its reference files, and int16 against float32. Not API. */
package dev.backdrift.pipeline.verify;
