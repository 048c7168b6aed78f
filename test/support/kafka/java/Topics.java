import com.fasterxml.jackson.databind.JsonNode;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeoutException;
import java.util.function.LongFunction;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewPartitionReassignment;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.ElectionType;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.TopicPartitionInfo;
import org.apache.kafka.common.errors.RetriableException;

/** Topic and group administration. A change returns once clients can see it. */
class Topics {
  private static final long PATIENCE_MS = 120_000;

  private final Admin admin;

  Topics(String brokers) {
    admin = Admin.create(Map.of("bootstrap.servers", brokers, "retry.backoff.max.ms", "200"));
  }

  void create(String topic, JsonNode command) throws Exception {
    int partitions = command.get("partitions").asInt();
    var wanted = new NewTopic(topic, Optional.of(partitions), Optional.empty());
    admin.createTopics(List.of(wanted.configs(Client.strings(command.get("configs"))))).all().get();
    await(() -> endOffsets(topic).size() == partitions);
  }

  void grow(String topic, int partitions) throws Exception {
    admin.createPartitions(Map.of(topic, NewPartitions.increaseTo(partitions))).all().get();
    await(() -> endOffsets(topic).size() == partitions);
  }

  void delete(String topic) throws Exception {
    admin.deleteTopics(List.of(topic)).all().get();
    await(() -> !admin.listTopics().names().get().contains(topic));
  }

  void deleteRecords(String topic, JsonNode offsets) throws Exception {
    admin.deleteRecords(byPartition(topic, offsets, RecordsToDelete::beforeOffset)).all().get();
  }

  List<Long> endOffsets(String topic) throws Exception {
    Map<TopicPartition, OffsetSpec> request = new HashMap<>();
    for (var info : partitions(topic)) {
      request.put(new TopicPartition(topic, info.partition()), OffsetSpec.latest());
    }
    Map<Integer, Long> ends = new TreeMap<>();
    admin.listOffsets(request).all().get().forEach((at, end) -> ends.put(at.partition(), end.offset()));
    return List.copyOf(ends.values());
  }

  Map<String, Map<Integer, Long>> committed(String group) throws Exception {
    Map<String, Map<Integer, Long>> topics = new TreeMap<>();
    var offsets = admin.listConsumerGroupOffsets(group).partitionsToOffsetAndMetadata().get();
    offsets.forEach((at, committed) -> {
      if (committed == null) return;
      topics.computeIfAbsent(at.topic(), name -> new TreeMap<>()).put(at.partition(), committed.offset());
    });
    return topics;
  }

  void setGroupOffsets(String group, String topic, JsonNode offsets) throws Exception {
    admin.alterConsumerGroupOffsets(group, byPartition(topic, offsets, OffsetAndMetadata::new)).all().get();
  }

  void deleteGroup(String group) throws Exception {
    admin.deleteConsumerGroups(List.of(group)).all().get();
  }

  /** Hands each partition to another in-sync replica, by making that one the preferred leader. */
  void moveLeaders(String topic) throws Exception {
    Map<TopicPartition, Optional<NewPartitionReassignment>> moves = new HashMap<>();
    Map<Integer, Node> successors = new HashMap<>();
    for (var info : partitions(topic)) {
      var successor = info.isr().stream().filter(node -> !node.equals(info.leader())).findFirst();
      if (successor.isEmpty()) continue;
      List<Integer> replicas = new ArrayList<>(info.replicas().stream().map(Node::id).toList());
      Collections.swap(replicas, 0, replicas.indexOf(successor.get().id()));
      moves.put(new TopicPartition(topic, info.partition()), Optional.of(new NewPartitionReassignment(replicas)));
      successors.put(info.partition(), successor.get());
    }
    admin.alterPartitionReassignments(moves).all().get();
    admin.electLeaders(ElectionType.PREFERRED, moves.keySet()).partitions().get();
    await(() -> partitions(topic).stream().allMatch(info -> {
      Node successor = successors.get(info.partition());
      return successor == null || successor.equals(info.leader()) || !info.isr().contains(successor);
    }));
  }

  private List<TopicPartitionInfo> partitions(String topic) throws Exception {
    return admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions();
  }

  private static <T> Map<TopicPartition, T> byPartition(String topic, JsonNode offsets, LongFunction<T> wrap) {
    Map<TopicPartition, T> result = new HashMap<>();
    Client.strings(offsets).forEach((partition, offset) ->
        result.put(new TopicPartition(topic, Integer.parseInt(partition)), wrap.apply(Long.parseLong(offset))));
    return result;
  }

  private static void await(Callable<Boolean> condition) throws Exception {
    long deadline = System.currentTimeMillis() + PATIENCE_MS;
    while (System.currentTimeMillis() < deadline) {
      try {
        if (condition.call()) return;
      } catch (ExecutionException failure) {
        if (!(failure.getCause() instanceof RetriableException)) throw failure;
      }
      Thread.sleep(25);
    }
    throw new TimeoutException("the change did not reach the brokers");
  }
}
