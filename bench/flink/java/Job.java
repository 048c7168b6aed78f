import java.util.HashMap;
import java.util.Map;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceBuilder;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.core.execution.CheckpointingMode;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.Collector;
import org.apache.flink.util.ParameterTool;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;

/** What every job has: one JVM, exactly-once checkpoints, and a bounded KafkaSource. */
abstract class Job {
  final ParameterTool options;
  final StreamExecutionEnvironment flink;

  Job(ParameterTool options) {
    this.options = options;
    var config = new Configuration();
    // A restart would count the work twice, or never end.
    config.set(RestartStrategyOptions.RESTART_STRATEGY, "none");
    flink = StreamExecutionEnvironment.createLocalEnvironment(options.getInt("parallelism"), config);
    flink.enableCheckpointing(options.getLong("checkpoint"), CheckpointingMode.EXACTLY_ONCE);
  }

  void run() throws Exception {
    flink.execute();
    // The files are committed. Shutting the cluster down is no part of the work.
    Runtime.getRuntime().halt(0);
  }

  DataStream<byte[]> values() {
    flink.getConfig().enableObjectReuse();
    var source = this.<byte[]>source()
        .setDeserializer(new Values())
        .setProperty("isolation.level", "read_committed")
        .setProperty("register.consumer.metrics", "false")
        .build();
    return flink.fromSource(source, WatermarkStrategy.noWatermarks(), "kafka");
  }

  <T> KafkaSourceBuilder<T> source() {
    return KafkaSource.<T>builder()
        .setBootstrapServers(options.getRequired("brokers"))
        .setTopics(options.getRequired("topic"))
        .setGroupId(options.getRequired("group"))
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setBounded(end());
  }

  private OffsetsInitializer end() {
    if (!options.has("until")) return OffsetsInitializer.latest();
    Map<TopicPartition, Long> ends = new HashMap<>();
    for (String offset : options.get("until").split(",")) {
      ends.put(new TopicPartition(options.get("topic"), ends.size()), Long.parseLong(offset));
    }
    return OffsetsInitializer.offsets(ends);
  }

  private static class Values implements KafkaRecordDeserializationSchema<byte[]> {
    @Override
    public void deserialize(ConsumerRecord<byte[], byte[]> record, Collector<byte[]> out) {
      out.collect(record.value());
    }

    @Override
    public TypeInformation<byte[]> getProducedType() {
      return TypeInformation.of(byte[].class);
    }
  }
}
