/** Users' own models, in shared libraries that implement {@code backdrift_model.h}. */
package dev.backdrift.nativescore.plugin;
