/** A control loop that samples one action at each tick. */
module example {
  requires dev.backdrift.pipeline;
  requires jdk.management;
}
