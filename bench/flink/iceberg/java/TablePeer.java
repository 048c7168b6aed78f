import java.util.List;
import java.util.Map;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.util.ParameterTool;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.DistributionMode;
import org.apache.iceberg.PartitionSpec;
import org.apache.iceberg.flink.FlinkSchemaUtil;
import org.apache.iceberg.flink.TableLoader;
import org.apache.iceberg.flink.sink.FlinkSink;
import org.apache.iceberg.hadoop.HadoopTables;

/** Workloads G and H: KafkaSource to Iceberg's own sink, in a table with no catalog. */
public class TablePeer extends Job {
  /** As Penstock's defaults. */
  private static final Map<String, String> PROPERTIES = Map.of(
      "write.parquet.compression-codec", "zstd",
      "write.parquet.compression-level", "1",
      "write.parquet.row-group-size-bytes", String.valueOf(24 << 20),
      "write.target-file-size-bytes", String.valueOf(128 << 20));

  private TablePeer(ParameterTool options) {
    super(options);
    var hadoop = new Configuration();
    // The usual one sums every byte again, for a .crc beside each file.
    hadoop.set("fs.file.impl", "org.apache.hadoop.fs.RawLocalFileSystem");
    String location = options.getRequired("output") + "/" + options.getRequired("table");
    boolean isKeyed = options.getRequired("job").equals("upsert");
    var spec = PartitionSpec.builderFor(EventRows.SCHEMA);
    if (!isKeyed) spec.day("created_at");
    new HadoopTables(hadoop).create(EventRows.SCHEMA, spec.build(), PROPERTIES, location);

    var rowType = FlinkSchemaUtil.convert(EventRows.SCHEMA);
    FlinkSink.forRowData(values().map(new EventRows(), InternalTypeInfo.of(rowType)))
        .tableLoader(TableLoader.fromHadoopTable(location, hadoop))
        .distributionMode(DistributionMode.NONE)
        .upsert(isKeyed)
        .equalityFieldColumns(isKeyed ? List.of("id") : null)
        .append();
  }

  public static void main(String[] args) throws Exception {
    new TablePeer(ParameterTool.fromArgs(args)).run();
  }
}
