import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;

/** Answers one JSON command per line of stdin, each on its own thread, until stdin closes. */
public class Client {
  private static final ObjectMapper JSON = new ObjectMapper();
  private static final PrintStream REPLIES =
      new PrintStream(System.out, true, StandardCharsets.UTF_8);

  private final Topics topics;
  private final Producers producers;
  private final Loads loads;

  Client(String brokers) {
    topics = new Topics(brokers);
    producers = new Producers(brokers);
    loads = new Loads(brokers);
  }

  public static void main(String[] args) throws Exception {
    Client client = new Client(args[0]);
    var commands = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = commands.readLine()) != null; ) {
      JsonNode command = JSON.readTree(line);
      new Thread(() -> client.answer(command)).start();
    }
    Runtime.getRuntime().halt(0);
  }

  static Map<String, String> strings(JsonNode object) {
    return JSON.convertValue(object, new TypeReference<>() {});
  }

  private void answer(JsonNode command) {
    ObjectNode reply = JSON.createObjectNode().set("id", command.get("id"));
    try {
      reply.set("result", JSON.valueToTree(run(command)));
    } catch (Throwable failure) {
      reply.put("error", failure.toString());
    }
    REPLIES.println(reply);
  }

  private Object run(JsonNode command) throws Exception {
    String name = command.get("command").asText();
    String topic = command.path("topic").asText();
    String group = command.path("group").asText();
    switch (name) {
      case "createTopic" -> topics.create(topic, command);
      case "addPartitions" -> topics.grow(topic, command.get("partitions").asInt());
      case "deleteTopic" -> topics.delete(topic);
      case "deleteRecords" -> topics.deleteRecords(topic, command.get("offsets"));
      case "setGroupOffsets" -> topics.setGroupOffsets(group, topic, command.get("offsets"));
      case "deleteGroup" -> topics.deleteGroup(group);
      case "moveLeaders" -> topics.moveLeaders(topic);
      case "begin" -> producers.begin(command);
      case "commit" -> producers.commit(command);
      case "abort" -> producers.abort(command);
      case "stopLoad" -> loads.stop(command);
      default -> {
        return switch (name) {
          case "endOffsets" -> topics.endOffsets(topic);
          case "committed" -> topics.committed(group);
          case "produce" -> producers.produce(topic, command);
          case "load" -> loads.run(topic, command);
          default -> throw new IllegalArgumentException("unknown command " + name);
        };
      }
    }
    return null;
  }
}
