import java.util.*;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.kstream.*;
import org.apache.kafka.streams.state.Stores;

/** Counts the words of the topic "lines" into "counts", exactly once, until it is stopped. */
public class WordCount {
  public static void main(String[] args) {
    var settings = new Properties();
    settings.putAll(Map.of(
        "application.id", "word-count", "bootstrap.servers", args[0], "state.dir", args[1],
        "processing.guarantee", "exactly_once_v2", "group.instance.id", "only",
        "default.key.serde", Serdes.StringSerde.class, "default.value.serde", Serdes.StringSerde.class));
    var builder = new StreamsBuilder();
    builder.<String, String>stream("lines")
        .flatMapValues(line -> List.of(line.split(" ")))
        .groupBy((key, word) -> word)
        .count(Materialized.as(Stores.inMemoryKeyValueStore("counts")))
        .toStream()
        .mapValues(count -> count.toString())
        .to("counts");
    new KafkaStreams(builder.build(), settings).start();
  }
}
