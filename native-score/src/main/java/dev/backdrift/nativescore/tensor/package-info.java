/**
 * A graph's tensors as one row sees them: constants, sizes, or values of the network, each through
 * a strided view. Moving axes edits the view, and only a consumer that needs another order copies.
 */
package dev.backdrift.nativescore.tensor;
