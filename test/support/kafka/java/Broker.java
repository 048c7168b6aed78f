import java.io.IOException;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import kafka.server.KafkaConfig;
import kafka.server.KafkaRaftServer;
import kafka.tools.StorageTool;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.Utils;

/** A KRaft node that formats its own storage, prints "ready", and dies when its parent does. */
public class Broker {
  /** Takes the properties file, then the options of the storage tool's format command. */
  public static void main(String[] args) {
    new Thread(Broker::haltWhenStdinCloses).start();
    try {
      List<String> format = new ArrayList<>(List.of("format", "--ignore-formatted", "--config"));
      format.addAll(List.of(args));
      StorageTool.execute(format.toArray(String[]::new), System.err);

      var config = KafkaConfig.fromProps(Utils.loadProps(args[0]), false);
      var server = new KafkaRaftServer(config, Time.SYSTEM);
      server.startup();
      Runtime.getRuntime().addShutdownHook(new Thread(server::shutdown));
      System.out.println("ready");
    } catch (Throwable failure) {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    }
  }

  private static void haltWhenStdinCloses() {
    try {
      System.in.transferTo(OutputStream.nullOutputStream());
    } catch (IOException broken) {
      broken.printStackTrace();
    }
    Runtime.getRuntime().halt(0);
  }
}
