import java.nio.charset.StandardCharsets;
import java.util.SplittableRandom;

/**
 * Debezium's JSON, without schemas or tombstones, for a PostgreSQL table of events. Of every ten
 * changes, five insert, four update any earlier row that is never deleted, and one deletes.
 */
class ChangeEvents {
  private static final int INSERTS = 5;
  /** The first so many of each five rows are deleted later. */
  private static final int DOOMED = 2;
  private static final String SOURCE = "\"source\":{\"version\":\"3.7.1.Final\",\"connector\":\"postgresql\","
      + "\"name\":\"shop\",\"snapshot\":\"false\",\"db\":\"shop\",\"schema\":\"public\",\"table\":\"events\",";

  /** Of the row that a change is to. */
  static long idOf(long number) {
    long block = number / 10;
    int place = (int) (number % 10);
    if (place < INSERTS) return block * INSERTS + place;
    if (place == 9) return block / DOOMED * INSERTS + block % DOOMED;
    var random = new SplittableRandom(number);
    return random.nextLong(block + 1) * INSERTS + random.nextInt(DOOMED, INSERTS);
  }

  static byte[] key(long number) {
    return ("{\"id\":" + idOf(number) + "}").getBytes(StandardCharsets.US_ASCII);
  }

  /** As with PostgreSQL's default replica identity, only a delete has a `before`, with the key. */
  static byte[] value(Events events, long number) {
    long place = number % 10;
    String id = "{\"id\":" + idOf(number);
    String event = new String(events.value(number), StandardCharsets.US_ASCII);
    String rows = place == 9
        ? "{\"before\":" + id + "},\"after\":null,"
        : "{\"before\":null,\"after\":" + id + event.substring(event.indexOf(',')) + ",";
    long time = Events.FIRST_TIME + number * 3;
    String position = "\"ts_ms\":" + time + ",\"txId\":" + number / 10 + ",\"lsn\":" + (number + 1) * 400;
    char operation = place < INSERTS ? 'c' : place < 9 ? 'u' : 'd';
    String rest = "},\"transaction\":null,\"op\":\"" + operation + "\",\"ts_ms\":" + (time + 250) + "}";
    return (rows + SOURCE + position + rest).getBytes(StandardCharsets.US_ASCII);
  }
}
