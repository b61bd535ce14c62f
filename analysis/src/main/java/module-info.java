/** Exact laws and distances, sample quality, the paper's experiments, and plots. */
module dev.backdrift.analysis {
  requires transitive dev.backdrift.sampler;
  requires transitive java.desktop;
  requires dev.backdrift.kernel;
  requires ejml.core;
  requires ejml.ddense;
  requires jdk.management;
  requires org.apache.commons.statistics.descriptive;
  requires org.apache.commons.statistics.distribution;
  requires org.jfree.jfreechart;
  requires static org.jspecify;

  exports dev.backdrift.analysis;
  exports dev.backdrift.analysis.chart;
  exports dev.backdrift.analysis.compare;
  exports dev.backdrift.analysis.experiment;
  exports dev.backdrift.analysis.table;
  exports dev.backdrift.analysis.timing;
  exports dev.backdrift.analysis.tune;
}
