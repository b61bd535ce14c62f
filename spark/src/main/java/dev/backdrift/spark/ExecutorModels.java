package dev.backdrift.spark;

import dev.backdrift.kernel.Kernel;
import dev.backdrift.pipeline.LoadOptions;
import dev.backdrift.pipeline.Pipeline;
import dev.backdrift.sampler.Sampler;
import dev.backdrift.sampler.Workspace;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.System.Logger.Level;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.WeakHashMap;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkFiles;
import org.apache.spark.TaskContext;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerApplicationEnd;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;

/** The models that this JVM has loaded, shared by its tasks. A few idle ones are kept. */
final class ExecutorModels {
  private static final System.Logger LOG = System.getLogger(ExecutorModels.class.getName());
  private static final int MAX_IDLE = 4;

  /** Least recently used first. */
  private static final Map<String, CachedModel> MODELS = new LinkedHashMap<>(16, 0.75f, true);

  private static final Map<WorkspaceKey, Workspace> WORKSPACES = new HashMap<>();
  private static final Set<SparkContext> LISTENED_CONTEXTS =
      Collections.newSetFromMap(new WeakHashMap<>());

  private record WorkspaceKey(UUID job, long task) {}

  private static final class CachedModel {
    final Pipeline pipeline;
    final File directory;
    int taskCount;
    boolean retired;

    /** The last one built, which the following tasks of a job reuse. */
    @Nullable Sampler sampler;

    CachedModel(Pipeline pipeline, File directory) {
      this.pipeline = pipeline;
      this.directory = directory;
    }
  }

  private ExecutorModels() {}

  /**
   * Returns the task's workspace for a job, which is closed when the task ends. All of the
   * partitions that a task takes, as under {@code coalesce}, share it.
   */
  static synchronized Workspace getWorkspace(SparkTaskSpec spec, TaskContext task) {
    WorkspaceKey key = new WorkspaceKey(spec.job(), task.taskAttemptId());
    Workspace workspace = WORKSPACES.get(key);
    if (workspace == null) {
      CachedModel cached = MODELS.computeIfAbsent(spec.model(), _ -> load(spec));
      cached.taskCount++;
      task.addTaskCompletionListener((TaskCompletionListener) _ -> release(cached, key));
      Sampler sampler = getSampler(cached, spec);
      workspace = sampler.workspace(sampler.denoiser().preferredRows());
      WORKSPACES.put(key, workspace);
    }
    return workspace;
  }

  /** In local mode the JVM outlives the application, whose end must then free the models. */
  static synchronized void closeWith(SparkContext context) {
    if (LISTENED_CONTEXTS.add(context)) {
      context.addSparkListener(
          new SparkListener() {
            @Override
            public void onApplicationEnd(SparkListenerApplicationEnd end) {
              retireAll();
            }
          });
    }
  }

  static synchronized int openModels() {
    return MODELS.size();
  }

  static synchronized int openWorkspaces() {
    return WORKSPACES.size();
  }

  private static Sampler getSampler(CachedModel cached, SparkTaskSpec spec) {
    Sampler sampler = cached.sampler;
    if (sampler == null || !matchesSpec(sampler, spec)) {
      sampler = spec.settings().apply(cached.pipeline.sampler()).options(spec.options()).build();
      if (!matchesSpec(sampler, spec)) {
        throw new IllegalStateException(
            "the settings gave this executor another plan than the driver; they must be a pure"
                + " function");
      }
      cached.sampler = sampler;
    }
    return sampler;
  }

  private static synchronized void release(CachedModel cached, WorkspaceKey key) {
    Workspace workspace = WORKSPACES.remove(key);
    if (workspace != null) {
      workspace.close();
    }
    cached.taskCount--;
    closeIdle();
  }

  private static synchronized void retireAll() {
    MODELS.values().forEach(cached -> cached.retired = true);
    closeIdle();
  }

  private static void closeIdle() {
    List<CachedModel> idle =
        MODELS.values().stream().filter(cached -> cached.taskCount == 0).toList();
    for (int age = 0; age < idle.size(); age++) {
      CachedModel cached = idle.reversed().get(age);
      if (age >= MAX_IDLE || cached.retired) {
        MODELS.values().remove(cached);
        cached.pipeline.close();
        JavaUtils.deleteQuietly(cached.directory);
      }
    }
  }

  private static boolean matchesSpec(Sampler sampler, SparkTaskSpec spec) {
    return sampler.plan().options().equals(spec.options())
        && sampler.plan().fingerprint().equals(spec.plan());
  }

  private static CachedModel load(SparkTaskSpec spec) {
    JvmRequirements.checkCurrentJvm();
    Kernel.warmUpInBackground();
    try {
      // Spark removes this directory with the application.
      File directory = JavaUtils.createDirectory(SparkFiles.getRootDirectory(), "backdrift");
      try {
        spec.files().value().writeTo(directory.toPath());
        Pipeline pipeline =
            Pipeline.load(
                directory.toPath(),
                LoadOptions.DEFAULT.engine(spec.engine()).precision(spec.precision()));
        LOG.log(
            Level.INFO, "loaded model {0} on engine {1}", pipeline.modelHash(), pipeline.engine());
        return new CachedModel(pipeline, directory);
      } catch (IOException | RuntimeException e) {
        JavaUtils.deleteQuietly(directory);
        throw e;
      }
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
