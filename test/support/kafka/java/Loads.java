import com.fasterxml.jackson.databind.JsonNode;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicReference;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Bulk loads of numbered lines or events. Record n goes to partition n % partitions, and a change to its row's. */
class Loads {
  private static final int RECORDS_BETWEEN_PAUSES = 64;

  private final String brokers;
  private final Set<Integer> stopped = ConcurrentHashMap.newKeySet();

  Loads(String brokers) {
    this.brokers = brokers;
  }

  /** Returns the number of records in the topic, all of them acknowledged. */
  long run(String topic, JsonNode command) throws Exception {
    int id = command.get("load").asInt();
    int seed = command.get("seed").asInt();
    int partitions = command.get("partitions").asInt();
    long first = command.get("first").asLong();
    long end = first + command.get("records").asLong();
    double perSecond = command.path("perSecond").asDouble(Double.POSITIVE_INFINITY);
    Events events = command.has("size") ? new Events(seed, command.get("size").asInt()) : null;
    String shape = command.path("shape").asText();
    boolean hot = command.path("hot").asBoolean();

    var failure = new AtomicReference<Exception>();
    Callback keepFailure = (metadata, error) -> {
      if (error != null) failure.compareAndSet(null, error);
    };
    long next = first;
    try (var producer = Producers.open(brokers, Client.strings(command.get("properties")))) {
      long startedAt = System.currentTimeMillis();
      while (next < end && failure.get() == null && !stopped.contains(id)) {
        long now = System.currentTimeMillis();
        long early = startedAt + (long) ((next - first) * 1000 / perSecond) - now;
        if (early > 0) Thread.sleep(early);
        for (long pause = Math.min(end, next + RECORDS_BETWEEN_PAUSES); next < pause; next++) {
          int partition = hot && next / partitions % 10 != 0 ? 0 : (int) (next % partitions);
          byte[] key = null;
          if (shape.equals("changes")) {
            key = ChangeEvents.key(next);
            partition = (int) (ChangeEvents.idOf(next) % partitions);
          }
          byte[] value = events == null
              ? NumberedLine.of(seed, partition, (int) (next / partitions))
              : switch (shape) {
                case "mixed" -> MixedEvents.value(seed, next);
                case "avro" -> AvroEvents.of(events.value(next));
                case "protobuf" -> ProtobufEvents.of(events.value(next));
                case "changes" -> ChangeEvents.value(events, next);
                default -> events.value(next);
              };
          producer.send(new ProducerRecord<>(topic, partition, now, key, value), keepFailure);
        }
      }
    }
    if (failure.get() != null) throw failure.get();
    return next;
  }

  void stop(JsonNode command) {
    stopped.add(command.get("load").asInt());
  }
}
