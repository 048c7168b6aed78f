import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.flink.api.common.serialization.BulkWriter;
import org.apache.parquet.avro.AvroParquetWriter;
import org.apache.parquet.hadoop.ParquetWriter;
import org.apache.parquet.hadoop.metadata.CompressionCodecName;
import org.apache.parquet.io.OutputFile;
import org.apache.parquet.io.PositionOutputStream;

/** Writes values as Snappy Parquet. */
class ParquetRows implements BulkWriter<byte[]> {
  /** As Penstock's default. With Parquet's own 128 MiB, Flink would need far more memory. */
  private static final long ROW_GROUP_BYTES = 24 << 20;

  private final ParquetWriter<GenericRecord> writer;
  private final Rows rows;

  ParquetRows(OutputStream file, String job, String schemaText) throws IOException {
    Schema schema = new Schema.Parser().parse(schemaText);
    rows = switch (job) {
      case "mixed" -> Rows.ofJson(schema);
      case "avro" -> Rows.ofAvro(schema);
      case "protobuf" -> Rows.ofProtobuf(schema);
      default -> Rows.ofEvents(schema);
    };
    writer = AvroParquetWriter.<GenericRecord>builder(new StreamFile(file))
        .withSchema(schema)
        .withDataModel(GenericData.get())
        .withCompressionCodec(CompressionCodecName.SNAPPY)
        .withRowGroupSize(ROW_GROUP_BYTES)
        .build();
  }

  @Override
  public void addElement(byte[] value) throws IOException {
    writer.write(rows.of(value));
  }

  @Override
  public void flush() {}

  @Override
  public void finish() throws IOException {
    writer.close();
  }

  /** Flink's stream as Parquet wants it. Flink itself closes the stream. */
  private static class StreamFile extends PositionOutputStream implements OutputFile {
    private final OutputStream out;
    private long position;

    StreamFile(OutputStream file) {
      out = new BufferedOutputStream(file, 1 << 16);
    }

    @Override
    public void write(int value) throws IOException {
      out.write(value);
      position++;
    }

    @Override
    public void write(byte[] bytes, int start, int length) throws IOException {
      out.write(bytes, start, length);
      position += length;
    }

    @Override
    public void close() throws IOException {
      out.flush();
    }

    @Override
    public long getPos() {
      return position;
    }

    @Override
    public PositionOutputStream create(long blockSize) {
      return this;
    }

    @Override
    public PositionOutputStream createOrOverwrite(long blockSize) {
      return this;
    }

    @Override
    public boolean supportsBlockSize() {
      return false;
    }

    @Override
    public long defaultBlockSize() {
      return 0;
    }
  }
}
