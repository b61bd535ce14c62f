/** The C engine for denoisers, and the lowering of ONNX graphs to it. */
module dev.backdrift.nativescore {
  requires transitive dev.backdrift.sampler;
  requires com.google.protobuf;
  requires static org.jspecify;

  exports dev.backdrift.nativescore;
  exports dev.backdrift.nativescore.closedform;
  exports dev.backdrift.nativescore.lower to
      dev.backdrift.onnxscore;
  exports dev.backdrift.nativescore.network;
  exports dev.backdrift.nativescore.onnx to
      dev.backdrift.onnxscore,
      dev.backdrift.pipeline;
  exports dev.backdrift.nativescore.plugin;
  exports dev.backdrift.nativescore.report;

  provides dev.backdrift.sampler.model.Engine with
      dev.backdrift.nativescore.NativeEngine;
}
