/** Runs any ONNX denoiser on ONNX Runtime. */
module dev.backdrift.onnxscore {
  requires transitive dev.backdrift.sampler;
  requires com.microsoft.onnxruntime;
  requires dev.backdrift.nativescore;
  // ONNX Runtime is an automatic module, so it cannot ask for its logger itself.
  requires java.logging;
  requires static org.jspecify;

  exports dev.backdrift.onnxscore;

  provides dev.backdrift.sampler.model.Engine with
      dev.backdrift.onnxscore.OnnxRuntimeEngine;
}
