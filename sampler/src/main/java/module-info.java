/** Schedules, rules, plans and the sampling loop. */
module dev.backdrift.sampler {
  requires dev.backdrift.kernel;
  requires static org.jspecify;

  exports dev.backdrift.sampler;
  exports dev.backdrift.sampler.data;
  exports dev.backdrift.sampler.level;
  exports dev.backdrift.sampler.model;
  exports dev.backdrift.sampler.options;
  exports dev.backdrift.sampler.text to
      dev.backdrift.analysis,
      dev.backdrift.nativescore,
      dev.backdrift.onnxscore,
      dev.backdrift.pipeline;
}
