/** What each ONNX operator means, in terms of tensors. */
package dev.backdrift.nativescore.lower.op;
