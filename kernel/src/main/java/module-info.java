/** Gaussian noise and the fused step. */
module dev.backdrift.kernel {
  requires static jdk.incubator.vector;
  requires static org.jspecify;

  exports dev.backdrift.kernel;
}
