import static org.apache.iceberg.types.Types.NestedField.optional;
import static org.apache.iceberg.types.Types.NestedField.required;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import java.io.IOException;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichMapFunction;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.types.RowKind;
import org.apache.iceberg.Schema;
import org.apache.iceberg.types.Types;

/** Puts the tokens of an event, or of Debezium's change to one, straight into one reused row. */
class EventRows extends RichMapFunction<byte[], RowData> {
  static final Schema SCHEMA = new Schema(
      required(1, "id", Types.LongType.get()),
      optional(2, "created_at", Types.TimestampType.withZone()),
      optional(3, "user_id", Types.LongType.get()),
      optional(4, "status", Types.StringType.get()),
      optional(5, "country", Types.StringType.get()),
      optional(6, "amount", Types.DoubleType.get()),
      optional(7, "quantity", Types.IntegerType.get()),
      optional(8, "trace", Types.StringType.get()),
      optional(9, "device", Types.StructType.of(
          optional(11, "os", Types.StringType.get()),
          optional(12, "build", Types.IntegerType.get()))),
      optional(10, "note", Types.StringType.get()));

  private static final JsonFactory JSON = new JsonFactory();

  private transient GenericRowData row;
  private transient GenericRowData device;

  @Override
  public void open(OpenContext context) {
    row = new GenericRowData(10);
    device = new GenericRowData(2);
    row.setField(8, device);
  }

  @Override
  public RowData map(byte[] value) throws IOException {
    try (JsonParser json = JSON.createParser(value)) {
      json.nextToken();
      readObject(json);
    }
    return row;
  }

  private void readObject(JsonParser json) throws IOException {
    for (String name; (name = json.nextFieldName()) != null; ) {
      json.nextToken();
      switch (name) {
        case "id" -> row.setField(0, json.getLongValue());
        case "created_at" -> row.setField(1, TimestampData.fromEpochMillis(json.getLongValue()));
        case "user_id" -> row.setField(2, json.getLongValue());
        case "status" -> row.setField(3, StringData.fromString(json.getText()));
        case "country" -> row.setField(4, StringData.fromString(json.getText()));
        case "amount" -> row.setField(5, json.getDoubleValue());
        case "quantity" -> row.setField(6, json.getIntValue());
        case "trace" -> row.setField(7, StringData.fromString(json.getText()));
        case "device" -> readObject(json);
        case "os" -> device.setField(0, StringData.fromString(json.getText()));
        case "build" -> device.setField(1, json.getIntValue());
        case "note" -> row.setField(9, StringData.fromString(json.getText()));
        case "before", "after" -> {
          if (json.currentToken() == JsonToken.START_OBJECT) readObject(json);
        }
        // The sink reads only the key of a delete.
        case "op" -> row.setRowKind(switch (json.getTextCharacters()[json.getTextOffset()]) {
          case 'd' -> RowKind.DELETE;
          case 'u' -> RowKind.UPDATE_AFTER;
          default -> RowKind.INSERT;
        });
        default -> json.skipChildren();
      }
    }
  }
}
