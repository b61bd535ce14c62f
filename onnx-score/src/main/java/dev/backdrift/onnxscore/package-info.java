/** The engine for networks of any architecture, on ONNX Runtime. */
package dev.backdrift.onnxscore;
