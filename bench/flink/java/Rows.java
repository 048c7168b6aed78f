import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.google.protobuf.CodedInputStream;
import java.io.IOException;
import java.util.ArrayList;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.util.Utf8;

/** Makes a Parquet row of each value, in one reused record. */
interface Rows {
  ObjectMapper JSON = new ObjectMapper();

  GenericRecord of(byte[] value) throws IOException;

  /** Workload D. */
  static Rows ofEvents(Schema schema) {
    GenericRecord row = new GenericData.Record(schema);
    GenericRecord device = new GenericData.Record(schema.getField("device").schema());
    row.put(8, device);
    return value -> {
      JsonNode event = JSON.readTree(value);
      row.put(0, event.get("id").longValue());
      row.put(1, event.get("created_at").longValue());
      row.put(2, event.get("user_id").longValue());
      row.put(3, event.get("status").textValue());
      row.put(4, event.get("country").textValue());
      row.put(5, event.get("amount").doubleValue());
      row.put(6, event.get("quantity").intValue());
      row.put(7, event.get("trace").textValue());
      device.put(0, event.get("device").get("os").textValue());
      device.put(1, event.get("device").get("build").intValue());
      row.put(9, event.get("note").textValue());
      return row;
    };
  }

  /** Workload E. Flink is given the schema that Penstock has to infer. */
  static Rows ofJson(Schema schema) {
    GenericRecord row = new GenericData.Record(schema);
    return value -> (GenericRecord) convert(JSON.readTree(value), schema, row);
  }

  /** Workload F. The schema is known, so the registry's five bytes are only skipped. */
  @SuppressWarnings("unchecked")
  static Rows ofAvro(Schema schema) {
    var data = new GenericData().setFastReaderEnabled(true);
    DatumReader<GenericRecord> reader = data.createDatumReader(schema, schema);
    BinaryDecoder decoder = DecoderFactory.get().binaryDecoder(new byte[0], null);
    GenericRecord row = new GenericData.Record(schema);
    return value ->
        reader.read(row, DecoderFactory.get().binaryDecoder(value, 5, value.length - 5, decoder));
  }

  /**
   * Workload P. It is the loop that protoc generates for bench/event.proto, but makes no message and
   * no String, which is cheaper than Flink's own format or parquet-protobuf.
   */
  static Rows ofProtobuf(Schema schema) {
    GenericRecord row = new GenericData.Record(schema);
    GenericRecord device = new GenericData.Record(schema.getField("device").schema());
    Utf8 empty = new Utf8();
    Object[] zeros = {0L, 0L, 0L, empty, empty, 0.0, 0, empty, device, empty};
    return value -> {
      for (int i = 0; i < zeros.length; i++) row.put(i, zeros[i]);
      device.put(0, empty);
      device.put(1, 0);
      CodedInputStream in = CodedInputStream.newInstance(value);
      for (int tag; (tag = in.readTag()) != 0; ) {
        int place = (tag >>> 3) - 1;
        switch (place) {
          case 0, 2 -> row.put(place, in.readInt64());
          case 1 -> row.put(place, readMillis(in));
          case 3, 4, 7, 9 -> row.put(place, new Utf8(in.readByteArray()));
          case 5 -> row.put(place, in.readDouble());
          case 6 -> row.put(place, in.readInt32());
          case 8 -> readDevice(in, device);
          default -> in.skipField(tag);
        }
      }
      return row;
    };
  }

  private static long readMillis(CodedInputStream in) throws IOException {
    int outer = in.pushLimit(in.readRawVarint32());
    long millis = 0;
    for (int tag; (tag = in.readTag()) != 0; ) {
      millis += tag >>> 3 == 1 ? in.readInt64() * 1000 : in.readInt32() / 1_000_000;
    }
    in.popLimit(outer);
    return millis;
  }

  private static void readDevice(CodedInputStream in, GenericRecord device) throws IOException {
    int outer = in.pushLimit(in.readRawVarint32());
    for (int tag; (tag = in.readTag()) != 0; ) {
      if (tag >>> 3 == 1) device.put(0, new Utf8(in.readByteArray()));
      else device.put(1, in.readInt32());
    }
    in.popLimit(outer);
  }

  private static Object convert(JsonNode value, Schema schema, Object reused) {
    if (value == null || value.isNull()) return null;
    return switch (schema.getType()) {
      case UNION -> convert(value, schema.getTypes().get(1), reused);
      case STRING -> value.textValue();
      case LONG -> value.longValue();
      case DOUBLE -> value.doubleValue();
      case BOOLEAN -> value.booleanValue();
      case ARRAY -> {
        var list = new ArrayList<>(value.size());
        for (JsonNode item : value) list.add(convert(item, schema.getElementType(), null));
        yield list;
      }
      default -> {
        var record = reused == null ? new GenericData.Record(schema) : (GenericRecord) reused;
        for (Schema.Field field : schema.getFields()) {
          record.put(field.pos(), convert(value.get(field.name()), field.schema(), record.get(field.pos())));
        }
        yield record;
      }
    };
  }
}
