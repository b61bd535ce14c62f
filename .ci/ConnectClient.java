import dev.backdrift.spark.SparkSampler;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.nio.file.Path;
import org.apache.spark.sql.SparkSession;

/** Fails unless a session of Spark Connect is refused by name. */
@SuppressWarnings("DefaultPackage") // It is run from its source file.
final class ConnectClient {
  private ConnectClient() {}

  public static void main(String[] args) throws Exception {
    // A session connects only when it is used, so nothing needs to answer here.
    try (ServerSocket server = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
      SparkSession spark =
          SparkSession.builder().remote("sc://127.0.0.1:" + server.getLocalPort()).getOrCreate();
      SparkSampler.of(spark, Path.of(args[0]));
      throw new AssertionError("a session of Spark Connect was accepted");
    } catch (IllegalArgumentException e) {
      System.out.println(e.getMessage());
    }
    Runtime.getRuntime().halt(0);
  }
}
