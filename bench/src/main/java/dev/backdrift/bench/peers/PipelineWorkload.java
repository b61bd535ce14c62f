package dev.backdrift.bench.peers;

import java.nio.file.Path;
import java.util.List;
import java.util.Random;

/**
 * A published pipeline from input to result, on the graphs of any runtime.
 *
 * @param <R> the inputs of one call, with the initial state
 */
interface PipelineWorkload<R> {

  /** Returns the name that {@code pipelines.py} takes. */
  String name();

  /** Returns the graphs that {@link #runRequest} takes, relative to the model directory. */
  List<String> graphFiles();

  /** Returns the file of the reference run's final output. */
  String expectedFile();

  R readReferenceRequest(Path referenceDirectory);

  /** Returns the calls of one timed round. No two rounds have the same inputs. */
  List<R> createRequests(R reference, int round, boolean quick, Random random);

  float[] runRequest(List<GraphRunner> graphs, R request);
}
