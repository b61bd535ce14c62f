/** Writes files as jobs do: atomically, and with their permissions kept. */
package dev.backdrift.pipeline.io;
