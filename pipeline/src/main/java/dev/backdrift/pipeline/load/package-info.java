/** From a manifest, or a closed-form model's name, to a loaded model. Not API. */
package dev.backdrift.pipeline.load;
