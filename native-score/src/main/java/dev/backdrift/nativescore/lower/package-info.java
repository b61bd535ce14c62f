/**
 * Turns an ONNX graph into a row-wise network, operator by operator. Whatever is not known to give
 * each row the graph's own result is refused, and so is a malformed node: another engine judges it.
 */
package dev.backdrift.nativescore.lower;
