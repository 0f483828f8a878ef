import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.coordinator.group.api.assignor.GroupSpec;
import org.apache.kafka.coordinator.group.api.assignor.MemberAssignment;
import org.apache.kafka.coordinator.group.api.assignor.PartitionAssignor;
import org.apache.kafka.coordinator.group.api.assignor.SubscribedTopicDescriber;
import org.apache.kafka.coordinator.group.api.assignor.SubscriptionType;
import org.apache.kafka.coordinator.group.assignor.RangeAssignor;
import org.apache.kafka.coordinator.group.assignor.UniformAssignor;
import org.apache.kafka.coordinator.group.modern.Assignment;
import org.apache.kafka.coordinator.group.modern.GroupSpecImpl;
import org.apache.kafka.coordinator.group.modern.MemberSubscriptionAndAssignmentImpl;

/**
 * Times Apache Kafka's server-side assignors after one member joins a settled group.
 *
 * <p>Arguments: a file of cases, and the milliseconds to spend on each. A case is one line: the assignor, the number of
 * members, the partitions of each topic, and subscriptions as lists of topic numbers, which members take in turn.
 */
public final class AssignorTiming {
    private AssignorTiming() {}

    private record Topics(int partitionsEach) implements SubscribedTopicDescriber {
        @Override
        public int numPartitions(Uuid topic) {
            return partitionsEach;
        }

        @Override
        public Set<String> racksForPartition(Uuid topic, int partition) {
            return Set.of();
        }
    }

    public static void main(String[] args) throws IOException {
        for (String line : Files.readAllLines(Path.of(args[0]))) {
            System.out.println("best_ms=" + bestNanos(line.split(" "), Long.parseLong(args[1]) * 1_000_000) / 1e6);
        }
    }

    private static long bestNanos(String[] words, long budgetNanos) {
        PartitionAssignor assignor = words[0].equals("range") ? new RangeAssignor() : new UniformAssignor();
        List<String> ids = new ArrayList<>();
        while (ids.size() < Integer.parseInt(words[1])) {
            ids.add(Uuid.randomUuid().toString());
        }
        Topics topics = new Topics(Integer.parseInt(words[2]));
        Map<String, Uuid> topicIds = new HashMap<>();
        List<Set<Uuid>> subscriptions = new ArrayList<>();
        for (String list : Arrays.copyOfRange(words, 3, words.length)) {
            Set<Uuid> subscription = new HashSet<>();
            for (String number : list.split(",")) {
                subscription.add(topicIds.computeIfAbsent(number, unused -> Uuid.randomUuid()));
            }
            subscriptions.add(subscription);
        }
        GroupSpec before = group(ids.subList(0, ids.size() - 1), subscriptions, Map.of());
        GroupSpec after = group(ids, subscriptions, assignor.assign(before, topics).members());

        long best = Long.MAX_VALUE;
        long deadline = System.nanoTime() + budgetNanos;
        Map<String, MemberAssignment> result;
        do {
            long started = System.nanoTime();
            result = assignor.assign(after, topics).members();
            best = Math.min(best, System.nanoTime() - started);
        } while (System.nanoTime() < deadline);

        int assigned = result.values().stream().flatMap(m -> m.partitions().values().stream()).mapToInt(Set::size).sum();
        if (assigned != topicIds.size() * topics.partitionsEach()) {
            throw new IllegalStateException(words[0] + " assigned " + assigned + " partitions");
        }
        return best;
    }

    private static GroupSpec group(List<String> ids, List<Set<Uuid>> subscriptions, Map<String, MemberAssignment> held) {
        Map<String, MemberSubscriptionAndAssignmentImpl> members = new HashMap<>();
        Map<Uuid, Map<Integer, String>> owners = new HashMap<>();
        for (String id : ids) {
            Assignment share = held.containsKey(id) ? new Assignment(held.get(id).partitions()) : Assignment.EMPTY;
            share.partitions().forEach((topic, partitions) -> partitions.forEach(
                partition -> owners.computeIfAbsent(topic, unused -> new HashMap<>()).put(partition, id)));
            Set<Uuid> topics = subscriptions.get(members.size() % subscriptions.size());
            members.put(id, new MemberSubscriptionAndAssignmentImpl(Optional.empty(), Optional.empty(), topics, share));
        }
        SubscriptionType type = subscriptions.size() == 1 ? SubscriptionType.HOMOGENEOUS : SubscriptionType.HETEROGENEOUS;
        return new GroupSpecImpl(members, type, owners);
    }
}
