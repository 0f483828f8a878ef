import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.UnsupportedCallbackException;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.AuthenticationException;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerToken;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerTokenCallback;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Tries credentials with the Java client. ../README.md has its protocol. */
public final class Login {
    private static final String MODULES = "org.apache.kafka.common.security.";

    private Login() {}

    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ", 4);
            try {
                roundTrip(settings(args[0], words[0], words[2], words[3]), Long.parseLong(words[1]));
                System.out.println("ok");
            } catch (ExecutionException error) {
                System.out.println((error.getCause() instanceof AuthenticationException ? "denied " : "failed ") + error);
            }
        }
    }

    private static Map<String, Object> settings(String authority, String address, String way, String secret) {
        var settings = new HashMap<String, Object>(Map.of(
            "bootstrap.servers", address, "ssl.truststore.type", "PEM", "ssl.truststore.location", authority));
        String password = " required username=\"alice\" password=\"" + secret + "\";";
        settings.putAll(switch (way) {
            case "SSL" -> secret.isEmpty() ? Map.of() : Map.of("ssl.keystore.type", "PEM", "ssl.keystore.location", secret);
            case "PLAIN" -> Map.of("sasl.jaas.config", MODULES + "plain.PlainLoginModule" + password);
            case "OAUTHBEARER" -> Map.of(
                "sasl.jaas.config", MODULES + "oauthbearer.OAuthBearerLoginModule" + password,
                "sasl.login.callback.handler.class", GivenToken.class.getName());
            default -> Map.of("sasl.jaas.config", MODULES + "scram.ScramLoginModule" + password);
        });
        settings.putAll(way.equals("SSL")
            ? Map.of("security.protocol", "SSL")
            : Map.of("security.protocol", "SASL_SSL", "sasl.mechanism", way));
        return settings;
    }

    private static void roundTrip(Map<String, Object> settings, long pauseMs) throws Exception {
        String name = UUID.randomUUID().toString();
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.send(new ProducerRecord<>(name, "first")).get();
            Thread.sleep(pauseMs);
            producer.send(new ProducerRecord<>(name, "second")).get();
            double renewals = producer.metrics().values().stream()
                .filter(metric -> metric.metricName().name().equals("successful-reauthentication-total"))
                .mapToDouble(metric -> (Double) metric.metricValue())
                .sum();
            if (pauseMs > 0 && renewals == 0) {
                throw new IllegalStateException("the login was not renewed");
            }
        }
        settings.putAll(Map.of("group.id", name, "auto.offset.reset", "earliest", "fetch.max.wait.ms", 20));
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(name));
            if (consumer.poll(Duration.ofSeconds(60)).isEmpty()) {
                throw new IllegalStateException("no record came back");
            }
        }
    }

    private record Token(String value, Set<String> scope, long lifetimeMs, String principalName, Long startTimeMs)
        implements OAuthBearerToken {}

    /** Sends the token as it is given, where Kafka's own handler would not send one that has expired. */
    public static final class GivenToken implements AuthenticateCallbackHandler {
        private String token;

        public GivenToken() {}

        @Override
        public void configure(Map<String, ?> settings, String mechanism, List<AppConfigurationEntry> entries) {
            token = (String) entries.get(0).getOptions().get("password");
        }

        @Override
        public void handle(Callback[] callbacks) throws UnsupportedCallbackException {
            for (var callback : callbacks) {
                if (!(callback instanceof OAuthBearerTokenCallback wanted)) {
                    throw new UnsupportedCallbackException(callback);
                }
                long now = System.currentTimeMillis();
                wanted.token(new Token(token, Set.of(), now + 3_600_000, "alice", now));
            }
        }

        @Override
        public void close() {}
    }
}
