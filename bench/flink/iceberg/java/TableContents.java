import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.Map;
import java.util.Objects;
import java.util.TreeSet;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.hadoop.HadoopTables;

/** Takes a table's directory and some columns. Prints its files and a digest of its rows, as JSON. */
public class TableContents {
  public static void main(String[] args) throws Exception {
    Table table = new HadoopTables(new Configuration()).load(args[0]);
    var files = new TreeSet<String>();
    try (var tasks = table.newScan().planFiles()) {
      for (var task : tasks) {
        files.add(task.file().location());
        for (var deletes : task.deletes()) files.add(deletes.location());
      }
    }

    String[] columns = args[1].split(",");
    long records = 0;
    long sum = 0;
    try (var rows = IcebergGenerics.read(table).select(columns).reuseContainers().build()) {
      for (var row : rows) {
        long hash = 0;
        for (String column : columns) {
          hash = (hash + Objects.hashCode(row.getField(column))) * 0x9e3779b97f4a7c15L;
          hash ^= hash >>> 32;
        }
        records++;
        sum += hash;
      }
    }
    System.out.println(new ObjectMapper().writeValueAsString(Map.of(
        "committedAt", table.history().get(0).timestampMillis(),
        "uris", files,
        "digest", Map.of("records", records, "sum", Long.toHexString(sum)))));
  }
}
