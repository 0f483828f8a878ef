import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.RebalanceInProgressException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** A rebalance and a failed commit. Run it with {@code kohort exec --control --topic orders:6 -- mvn test}. */
@Timeout(120)
class BillingTest {
  private static final String BOOTSTRAP = System.getenv("KOHORT_BOOTSTRAP");
  private static final HttpClient HTTP = HttpClient.newHttpClient();

  private static CompletableFuture<Void> control(String operation, String json) {
    var request = HttpRequest.newBuilder(URI.create(System.getenv("KOHORT_URL") + "/api/v1/control/" + operation))
        .header("Content-Type", "application/json")
        .POST(HttpRequest.BodyPublishers.ofString(json.replace('\'', '"')));
    return HTTP.sendAsync(request.build(), HttpResponse.BodyHandlers.ofString())
        .thenAccept(response -> assertEquals(200, response.statusCode(), response.body()));
  }

  private static KafkaConsumer<String, String> join() {
    Map<String, Object> settings = Map.of(
        "bootstrap.servers", BOOTSTRAP, "group.id", "billing", "auto.offset.reset", "earliest", "enable.auto.commit", false);
    var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    consumer.subscribe(List.of("orders"));
    return consumer;
  }

  /** A consumer takes part in a rebalance only while it is polled. */
  private static void pollUntilStable(List<KafkaConsumer<String, String>> consumers) {
    var stable = control("wait", "{'group': 'billing', 'members': %d}".formatted(consumers.size()));
    while (!stable.isDone()) {
      consumers.forEach(consumer -> consumer.poll(Duration.ofMillis(10)));
    }
    stable.join();
  }

  @BeforeEach
  void reset() {
    control("reset", "{}").join();
  }

  @Test
  void aConsumerReadsWhatTheOneThatLeftOwned() throws Exception {
    try (var ann = join()) {
      try (var bob = join()) {
        pollUntilStable(List.of(ann, bob));
      }
      pollUntilStable(List.of(ann));

      produce(6);
      for (int read = 0; read < 6; ) {
        read += ann.poll(Duration.ofSeconds(30)).count();
      }
      assertEquals(6, ann.assignment().size());
    }
  }

  @Test
  void aFailedCommitCanBeRepeated() throws Exception {
    produce(1);
    try (var consumer = join()) {
      assertEquals(1, consumer.poll(Duration.ofSeconds(30)).count());

      control("inject", "{'api': 'OffsetCommit', 'group': 'billing', 'error': 'REBALANCE_IN_PROGRESS'}").join();
      assertThrows(RebalanceInProgressException.class, consumer::commitSync);

      consumer.commitSync();
      control("wait", "{'group': 'billing', 'caught_up': true}").join();
    }
  }

  /** One order to each of the first partitions. */
  private static void produce(int partitions) throws Exception {
    Map<String, Object> settings = Map.of("bootstrap.servers", BOOTSTRAP);
    try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
      for (int partition = 0; partition < partitions; partition++) {
        producer.send(new ProducerRecord<>("orders", partition, "ann", "2 apples")).get();
      }
    }
  }
}
