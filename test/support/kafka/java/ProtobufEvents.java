import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;

/** Turns a JSON event into the message of bench/event.proto, whose fields are numbered in order. */
class ProtobufEvents {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final int VARINT = 0;
  private static final int FIXED64 = 1;
  private static final int SIZED = 2;

  static byte[] of(byte[] event) throws IOException {
    var fields = (ObjectNode) JSON.readTree(event);
    long millis = fields.get("created_at").longValue();
    fields.putObject("created_at").put("seconds", millis / 1000).put("nanos", millis % 1000 * 1_000_000);
    return message(fields, event.length);
  }

  private static byte[] message(JsonNode object, int room) {
    var out = ByteBuffer.allocate(room).order(ByteOrder.LITTLE_ENDIAN);
    int number = 0;
    for (JsonNode value : object) {
      int tag = ++number << 3;
      if (value.isObject()) {
        writeSized(tag, message(value, room), out);
      } else if (value.isTextual()) {
        writeSized(tag, value.textValue().getBytes(StandardCharsets.UTF_8), out);
      } else if (!value.isIntegralNumber()) {
        out.put((byte) (tag | FIXED64)).putDouble(value.doubleValue());
      } else if (value.longValue() != 0) {
        writeVarint(value.longValue(), out.put((byte) (tag | VARINT)));
      }
    }
    return Arrays.copyOf(out.array(), out.position());
  }

  private static void writeSized(int tag, byte[] bytes, ByteBuffer out) {
    writeVarint(bytes.length, out.put((byte) (tag | SIZED)));
    out.put(bytes);
  }

  private static void writeVarint(long value, ByteBuffer out) {
    for (; value >>> 7 != 0; value >>>= 7) out.put((byte) (value | 0x80));
    out.put((byte) value);
  }
}
