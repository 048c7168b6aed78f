import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Sends the records that a test spells out, plainly or in transactions. */
class Producers {
  record Position(int partition, long offset) {}

  private final String brokers;
  private final Map<Map<String, String>, KafkaProducer<byte[], byte[]>> byProperties =
      new ConcurrentHashMap<>();

  Producers(String brokers) {
    this.brokers = brokers;
  }

  /** An idempotent producer that waits out a broker's restart. */
  static KafkaProducer<byte[], byte[]> open(String brokers, Map<String, String> overrides) {
    Map<String, Object> properties = new HashMap<>(Map.of(
        "bootstrap.servers", brokers,
        "enable.idempotence", "true",
        // A broker takes any sequence from a new producer, so a second batch must not overtake the first.
        "max.in.flight.requests.per.connection", "1",
        "delivery.timeout.ms", "600000",
        "max.block.ms", "120000",
        "max.request.size", "67108864",
        "buffer.memory", "134217728"));
    properties.putAll(overrides);
    return new KafkaProducer<>(properties, new ByteArraySerializer(), new ByteArraySerializer());
  }

  List<Position> produce(String topic, JsonNode command) throws Exception {
    var producer = producerFor(command);
    List<Future<RecordMetadata>> sends = new ArrayList<>();
    for (JsonNode record : command.get("records")) sends.add(producer.send(toRecord(topic, record)));
    producer.flush();

    List<Position> positions = new ArrayList<>();
    for (var send : sends) positions.add(new Position(send.get().partition(), send.get().offset()));
    return positions;
  }

  void begin(JsonNode command) {
    producerFor(command).beginTransaction();
  }

  void commit(JsonNode command) {
    producerFor(command).commitTransaction();
  }

  void abort(JsonNode command) {
    producerFor(command).abortTransaction();
  }

  private KafkaProducer<byte[], byte[]> producerFor(JsonNode command) {
    return byProperties.computeIfAbsent(Client.strings(command.get("properties")), properties -> {
      var producer = open(brokers, properties);
      if (properties.containsKey("transactional.id")) producer.initTransactions();
      return producer;
    });
  }

  private static ProducerRecord<byte[], byte[]> toRecord(String topic, JsonNode json) throws IOException {
    var record = new ProducerRecord<>(
        topic,
        json.hasNonNull("partition") ? json.get("partition").asInt() : null,
        json.hasNonNull("timestamp") ? json.get("timestamp").asLong() : null,
        json.get("key").binaryValue(),
        json.get("value").binaryValue());
    for (JsonNode header : json.get("headers")) {
      record.headers().add(header.get(0).asText(), header.get(1).binaryValue());
    }
    return record;
  }
}
