/** Reads ONNX files, which are untrusted: sizes and paths are checked before they are used. */
package dev.backdrift.nativescore.onnx;
