import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** A connector whose tasks each write 0, 1, 2 and so on to a partition of "topic", going on from their offsets. */
public final class Counter extends SourceConnector {
    private String topic;

    @Override
    public String version() {
        return "1";
    }

    @Override
    public ConfigDef config() {
        return new ConfigDef();
    }

    @Override
    public void start(Map<String, String> settings) {
        topic = settings.get("topic");
    }

    @Override
    public void stop() {}

    @Override
    public Class<Task> taskClass() {
        return Task.class;
    }

    @Override
    public List<Map<String, String>> taskConfigs(int count) {
        return IntStream.range(0, count).mapToObj(index -> Map.of("topic", topic, "partition", "" + index)).toList();
    }

    public static final class Task extends SourceTask {
        private Map<String, String> settings;
        private long last;

        @Override
        public String version() {
            return "1";
        }

        @Override
        public void start(Map<String, String> given) {
            settings = given;
            var offset = context.offsetStorageReader().offset(source());
            last = offset == null ? -1 : (Long) offset.get("last");
        }

        @Override
        public void stop() {}

        @Override
        public List<SourceRecord> poll() throws InterruptedException {
            Thread.sleep(100);
            last++;
            int partition = Integer.parseInt(settings.get("partition"));
            return List.of(new SourceRecord(
                    source(), Map.of("last", last), settings.get("topic"), partition, Schema.STRING_SCHEMA, "" + last));
        }

        private Map<String, String> source() {
            return Map.of("partition", settings.get("partition"));
        }
    }
}
