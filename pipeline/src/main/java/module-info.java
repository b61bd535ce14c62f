/** From a model directory to a ready sampler; array files; batch jobs. */
module dev.backdrift.pipeline {
  requires transitive dev.backdrift.sampler;
  requires transitive dev.backdrift.nativescore;
  requires de.siegmar.fastcsv;
  requires jdk.jfr;
  requires tools.jackson.jr.ob;
  requires static org.jspecify;

  exports dev.backdrift.pipeline;
  exports dev.backdrift.pipeline.array;
  exports dev.backdrift.pipeline.format;
  exports dev.backdrift.pipeline.io;
  exports dev.backdrift.pipeline.job;
  exports dev.backdrift.pipeline.report;

  uses dev.backdrift.sampler.model.Engine;
  uses dev.backdrift.pipeline.format.RowFormat;

  provides dev.backdrift.pipeline.format.RowFormat with
      dev.backdrift.pipeline.format.npy.NpyFormat,
      dev.backdrift.pipeline.format.csv.CsvFormat;
}
