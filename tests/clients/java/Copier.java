import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The copier for the Java client. ../README.md says what it does. */
public final class Copier {
    private Copier() {}

    public static void main(String[] args) throws InterruptedException {
        while (true) {
            try {
                copyUntilError(args[0], args[1], args[2], args[3]);
            } catch (KafkaException error) {
                System.err.println(args[3] + " " + error + ", from " + error.getCause());
                Thread.sleep(100);
            }
        }
    }

    private static void copyUntilError(String bootstrap, String input, String output, String id)
            throws InterruptedException {
        Map<String, Object> producerSettings = Map.of("bootstrap.servers", bootstrap, "transactional.id", id);
        Map<String, Object> consumerSettings = Map.of(
                "bootstrap.servers", bootstrap,
                "group.id", output,
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false,
                "isolation.level", "read_committed",
                "session.timeout.ms", 3000,
                "heartbeat.interval.ms", 300);
        try (var producer = new KafkaProducer<>(producerSettings, new StringSerializer(), new StringSerializer());
                var consumer = new KafkaConsumer<>(consumerSettings, new StringDeserializer(), new StringDeserializer())) {
            producer.initTransactions();
            consumer.subscribe(List.of(input));
            while (true) {
                var records = consumer.poll(Duration.ofMillis(100));
                if (records.isEmpty()) {
                    continue;
                }
                producer.beginTransaction();
                var offsets = new HashMap<TopicPartition, OffsetAndMetadata>();
                for (var record : records) {
                    producer.send(new ProducerRecord<>(output, record.partition(), null, "copy of " + record.value()));
                    offsets.put(new TopicPartition(input, record.partition()), new OffsetAndMetadata(record.offset() + 1));
                }
                producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
                System.out.println("written");
                Thread.sleep(20);
                producer.commitTransaction();
            }
        }
    }
}
