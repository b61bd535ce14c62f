/** Raw arrays inside binary files, and the safetensors container. Not exported. */
package dev.backdrift.pipeline.format.binary;
