import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.processor.StateRestoreListener;

/** An instance of a Kafka Streams application. Its arguments: bootstrap servers, input, output, state directory. */
public final class WordCount implements StateRestoreListener {
    private WordCount() {}

    public static void main(String[] args) {
        var settings = new Properties();
        settings.put("bootstrap.servers", args[0]);
        settings.put("application.id", args[2]);
        settings.put("state.dir", args[3]);
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        // So that every count is written, and not only the last before each commit.
        settings.put("statestore.cache.max.bytes", 0);
        settings.put("repartition.purge.interval.ms", 500);
        settings.put("session.timeout.ms", 8000);

        var builder = new StreamsBuilder();
        builder.<String, String>stream(args[1])
                .groupBy((key, word) -> word)
                .count()
                .toStream()
                .peek((word, count) -> System.out.println("counted"))
                .mapValues(count -> count.toString())
                .to(args[2]);
        var streams = new KafkaStreams(builder.build(), settings);
        streams.setGlobalStateRestoreListener(new WordCount());
        streams.start();
    }

    @Override
    public void onRestoreStart(TopicPartition partition, String store, long startOffset, long endOffset) {}

    @Override
    public void onBatchRestored(TopicPartition partition, String store, long endOffset, long records) {}

    @Override
    public void onRestoreEnd(TopicPartition partition, String store, long records) {
        if (records > 0) {
            System.out.println("restored");
        }
    }
}
