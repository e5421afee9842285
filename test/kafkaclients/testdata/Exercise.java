import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.serialization.*;

/** The client exercise of clients_test.go, on Apache Kafka's own client. */
public class Exercise {
  public static void main(String[] args) throws Exception {
    String broker = args[0], topic = args[1], value = args[2];
    var codecs = List.of(args).subList(3, args.length);
    try (var admin = Admin.create(Map.of("bootstrap.servers", broker))) {
      admin.createTopics(List.of(new NewTopic(topic, 3, (short) 1))).all().get();
    }
    for (String codec : codecs) {
      try (var producer = producer(broker, "compression.type", codec)) {
        for (int partition = 0; partition < 3; partition++) {
          producer.send(record(topic, partition, codec, value)).get();
        }
      }
    }
    try (var producer = producer(broker, "transactional.id", topic)) {
      producer.initTransactions();
      producer.beginTransaction();
      producer.send(record(topic, 0, "aborted", value)).get();
      producer.abortTransaction();
      producer.beginTransaction();
      producer.send(record(topic, 0, "committed", value));
      producer.commitTransaction();
    }
    Map<String, Object> settings = Map.of(
        "bootstrap.servers", broker, "group.id", topic, "group.instance.id", "static",
        "auto.offset.reset", "earliest", "isolation.level", "read_committed");
    try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
      consumer.subscribe(List.of(topic));
      for (int missing = 3 * codecs.size() + 1; missing > 0; ) {
        for (var record : consumer.poll(Duration.ofSeconds(1))) {
          System.out.println(record.key());
          missing--;
        }
      }
      consumer.commitSync();
    }
  }

  static Producer<String, String> producer(String broker, String name, String value) {
    return new KafkaProducer<>(Map.of("bootstrap.servers", broker, name, value), new StringSerializer(), new StringSerializer());
  }

  static ProducerRecord<String, String> record(String topic, int partition, String key, String value) {
    var record = new ProducerRecord<>(topic, partition, key, value);
    record.headers().add("from", topic.getBytes());
    return record;
  }
}
