/** File formats for rows: the registry, and the contracts for streamed reading and writing. */
package dev.backdrift.pipeline.format;
