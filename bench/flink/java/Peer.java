import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.SimpleStringEncoder;
import org.apache.flink.api.common.serialization.SimpleStringSchema;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.file.sink.FileSink;
import org.apache.flink.core.fs.FileSystem;
import org.apache.flink.core.fs.Path;
import org.apache.flink.util.ParameterTool;

/** The Flink jobs that Penstock is measured against: KafkaSource to FileSink, exactly once. */
public class Peer extends Job {
  private final Path output;

  private Peer(ParameterTool options) {
    super(options);
    output = new Path(options.getRequired("output"));
    Configuration store = options.has("s3.endpoint") ? options.getConfiguration() : new Configuration();
    FileSystem.initialize(store, null);
  }

  public static void main(String[] args) throws Exception {
    var options = ParameterTool.fromArgs(args);
    var peer = new Peer(options);
    switch (options.getRequired("job")) {
      case "copy" -> peer.copy();
      case "enrich" -> peer.enrich();
      case "parquet", "mixed", "avro", "protobuf" -> peer.parquet();
      case "tutorial" -> peer.tutorial();
      default -> throw new IllegalArgumentException("unknown job");
    }
    peer.run();
  }

  private void copy() {
    values().sinkTo(FileSink.<byte[]>forBulkFormat(output, file -> Lines.plain(file))
        .withBucketAssigner(new HourFolders<>((value, context) -> context.timestamp()))
        .build());
  }

  private void enrich() {
    values().flatMap(new Enrich())
        .sinkTo(FileSink.<Tuple2<Long, byte[]>>forBulkFormat(output, file -> Lines.gzip(file))
            .withBucketAssigner(new HourFolders<>((timed, context) -> timed.f0))
            .build());
  }

  private void parquet() {
    String job = options.getRequired("job");
    String schema = options.getRequired("schema");
    values().sinkTo(FileSink.<byte[]>forBulkFormat(output, file -> new ParquetRows(file, job, schema))
        .withBucketAssigner(new HourFolders<>((value, context) -> context.timestamp()))
        .build());
  }

  /** Strings, the row format and the default folders, as in Alibaba's tutorial. */
  private void tutorial() {
    var source = this.<String>source().setValueOnlyDeserializer(new SimpleStringSchema()).build();
    flink.fromSource(source, WatermarkStrategy.noWatermarks(), "kafka")
        .sinkTo(FileSink.forRowFormat(output, new SimpleStringEncoder<String>()).build());
  }
}
