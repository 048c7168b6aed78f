import io.apicurio.registry.utils.converter.avro.AvroData;
import io.debezium.embedded.Connect;
import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.json.JsonConverter;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;

/**
 * Runs Debezium, and writes each of its records as Kafka Connect would with three converters: to
 * json.TOPIC, bare.TOPIC and avro.TOPIC. It prints each new Avro schema after its id.
 * Arguments: the brokers, then the engine's properties as name=value.
 */
public final class Capture {
  private interface Converter {
    byte[] convert(Schema schema, Object value);
  }

  /** One for each schema, since its cache confuses the versions of a table. */
  private static final Map<Schema, AvroData> AVRO = new IdentityHashMap<>();
  private static final Set<Integer> IDS = new HashSet<>();

  public static void main(String[] args) throws IOException {
    Properties properties = new Properties();
    for (String pair : List.of(args).subList(1, args.length)) {
      properties.put(pair.split("=", 2)[0], pair.split("=", 2)[1]);
    }
    Map<String, Converter> converters =
        Map.of("json.", json(true), "bare.", json(false), "avro.", Capture::avro);
    var bytes = new ByteArraySerializer();
    var producer = new KafkaProducer<>(Map.of("bootstrap.servers", args[0]), bytes, bytes);
    var headers = new SimpleHeaderConverter();
    DebeziumEngine.ChangeConsumer<ChangeEvent<SourceRecord, SourceRecord>> consumer =
        (events, committer) -> {
          List<Future<?>> sent = new ArrayList<>();
          for (var event : events) {
            SourceRecord one = event.value();
            converters.forEach(
                (prefix, converter) -> {
                  byte[] key = one.key() == null ? null : converter.convert(one.keySchema(), one.key());
                  byte[] value =
                      one.value() == null ? null : converter.convert(one.valueSchema(), one.value());
                  var record = new ProducerRecord<>(prefix + one.topic(), key, value);
                  for (Header header : one.headers()) {
                    record.headers().add(header.key(), headers.fromConnectHeader("", "", header.schema(), header.value()));
                  }
                  sent.add(producer.send(record));
                });
          }
          try {
            for (Future<?> one : sent) one.get();
          } catch (ExecutionException error) {
            throw new IllegalStateException(error);
          }
          for (var event : events) committer.markProcessed(event);
          committer.markBatchFinished();
        };
    var engine = DebeziumEngine.create(Connect.class).using(properties).notifying(consumer).build();
    new Thread(engine).start();
    System.in.readAllBytes();
    Runtime.getRuntime().halt(0);
  }

  private static Converter json(boolean hasSchemas) {
    JsonConverter converter = new JsonConverter();
    converter.configure(Map.of("schemas.enable", hasSchemas, "replace.null.with.default", false), false);
    return (schema, value) -> converter.fromConnectData("", schema, value);
  }

  private static byte[] avro(Schema schema, Object value) {
    AvroData data = AVRO.computeIfAbsent(schema, any -> new AvroData(100));
    org.apache.avro.Schema written = data.fromConnectSchema(schema);
    // An id must mean the same after a restart.
    int id = written.toString().hashCode() & 0x7fffffff;
    if (IDS.add(id)) System.out.println(id + " " + written);
    ByteArrayOutputStream out = new ByteArrayOutputStream();
    try {
      out.write(ByteBuffer.allocate(5).put((byte) 0).putInt(id).array());
      BinaryEncoder encoder = EncoderFactory.get().directBinaryEncoder(out, null);
      new GenericDatumWriter<>(written).write(data.fromConnectData(schema, value), encoder);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
    return out.toByteArray();
  }
}
