import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.Future;
import java.util.concurrent.locks.LockSupport;
import java.util.stream.Collectors;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.CooperativeStickyAssignor;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The worker for the Java client, in any release from 2.8 on. ../README.md has its protocol. */
public final class Worker {
    private static final Duration POLL = Duration.ofMillis(100);

    private final String bootstrap;
    private final String topic;
    private final boolean autoCommit;
    private final Map<String, Object> consumerSettings = new HashMap<>();

    private Worker(String[] args) {
        bootstrap = args[0];
        topic = args[2];
        autoCommit = args[4].equals("auto");
        consumerSettings.put("bootstrap.servers", bootstrap);
        consumerSettings.put("group.id", args[1]);
        consumerSettings.put("auto.offset.reset", "earliest");
        consumerSettings.put("enable.auto.commit", autoCommit);
        consumerSettings.putAll(switch (args[3]) {
            case "cooperative" -> Map.of("partition.assignment.strategy", CooperativeStickyAssignor.class.getName());
            case "consumer" -> Map.of("group.protocol", "consumer");
            default -> Map.of();
        });
        Arrays.stream(args).skip(5).map(timer -> timer.split("=")).forEach(pair -> consumerSettings.put(pair[0], pair[1]));
    }

    public static void main(String[] args) throws Exception {
        // A consumer that dies unseen would look like a slow broker.
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> {
            error.printStackTrace();
            System.exit(1);
        });
        new Worker(args).serve();
    }

    private void serve() throws Exception {
        var members = new HashMap<String, Member>();
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            switch (words[0]) {
                case "join" -> new Thread(members.computeIfAbsent(words[1], Member::new)).start();
                case "leave" -> members.remove(words[1]).mustLeave = true;
                case "stall", "resume" -> members.get(words[1]).isStalled = words[0].equals("stall");
                case "produce" ->
                    produce(Integer.parseInt(words[1]), Long.parseLong(words[2]), Long.parseLong(words[3]));
                default -> throw new IllegalArgumentException("unknown command: " + line);
            }
        }
        members.values().forEach(member -> member.mustLeave = true);
    }

    private void produce(int partitions, long first, long count) throws Exception {
        Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap);
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            var sent = new ArrayList<Future<?>>();
            for (long value = first; value < first + count; value++) {
                sent.add(producer.send(new ProducerRecord<>(topic, (int) (value % partitions), null, "" + value)));
            }
            for (var acknowledgement : sent) {
                acknowledgement.get();
            }
        }
        System.out.println("produced");
    }

    private final class Member implements Runnable, ConsumerRebalanceListener {
        private final String name;
        private final Set<Integer> owned = new TreeSet<>();
        /** Outlives a poll, since a commit that a rebalance refused is tried again. */
        private final Map<Integer, Long> uncommitted = new HashMap<>();
        private volatile boolean mustLeave;
        private volatile boolean isStalled;

        Member(String name) {
            this.name = name;
        }

        @Override
        public void run() {
            say("joining");
            var settings = new HashMap<>(consumerSettings);
            settings.put("client.id", name);
            try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
                consumer.subscribe(List.of(topic), this);
                while (!mustLeave) {
                    if (isStalled) {
                        LockSupport.parkNanos(POLL.toNanos());
                        continue;
                    }
                    try {
                        poll(consumer);
                    } catch (KafkaException error) {
                        say("error", error);
                    }
                }
                say("leaving");
            }
            say("left");
        }

        private void poll(KafkaConsumer<String, String> consumer) {
            for (var record : consumer.poll(POLL)) {
                say("record", record.partition(), record.offset(), record.value());
                uncommitted.put(record.partition(), record.offset() + 1);
            }
            if (!autoCommit && !uncommitted.isEmpty()) {
                consumer.commitSync();
                uncommitted.forEach((partition, offset) -> say("committed", partition, offset));
                uncommitted.clear();
            }
        }

        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            partitions.forEach(each -> owned.add(each.partition()));
            say("owns", owned.toArray());
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            partitions.forEach(each -> owned.remove(each.partition()));
            uncommitted.keySet().retainAll(owned);
            say("owns", owned.toArray());
        }

        @Override
        public void onPartitionsLost(Collection<TopicPartition> partitions) {
            say("lost");
            onPartitionsRevoked(partitions);
        }

        private void say(String event, Object... words) {
            String rest = Arrays.stream(words).map(word -> " " + word).collect(Collectors.joining());
            System.out.println(event + " " + name + rest.replace('\n', ' '));
        }
    }
}
