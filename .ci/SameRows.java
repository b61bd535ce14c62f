import dev.backdrift.pipeline.format.RowReader;
import java.nio.file.Path;
import java.util.Arrays;
import org.apache.parquet.example.data.Group;
import org.apache.parquet.hadoop.ParquetReader;
import org.apache.parquet.hadoop.example.GroupReadSupport;

/** Fails unless a Parquet folder holds exactly the rows of an array file. */
@SuppressWarnings("DefaultPackage") // It is run from its source file.
final class SameRows {
  private SameRows() {}

  public static void main(String[] args) throws Exception {
    try (RowReader array = RowReader.open(Path.of(args[1]));
        ParquetReader<Group> parquet =
            ParquetReader.builder(new GroupReadSupport(), new org.apache.hadoop.fs.Path(args[0]))
                .build()) {
      int width = array.layout().width();
      float[] expected = array.readAll();
      float[] found = new float[expected.length];
      long rows = 0;
      for (Group row = parquet.read(); row != null; row = parquet.read(), rows++) {
        for (int i = 0; i < width; i++) {
          found[(int) row.getLong("row", 0) * width + i] =
              row.getGroup("sample", 0).getGroup(0, i).getFloat(0, 0);
        }
      }
      if (rows != array.rows() || !Arrays.equals(found, expected)) {
        throw new AssertionError("Spark's " + rows + " rows differ from the command line's");
      }
      System.out.println("Spark's " + rows + " rows equal the command line's.");
    }
  }
}
