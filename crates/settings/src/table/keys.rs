//! The settings that Kohort acts on. Each comment is also the text of DescribeConfigs and of the reference page.

use std::marker::PhantomData;

use super::{Key, Row, row};
use crate::value::Typed;

macro_rules! keys {
    ($($(#[doc = $doc:literal])+ $key:ident: $type:ty = $row:expr;)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Index { $($key),* }

        $($(#[doc = $doc])+ pub const $key: Key<$type> = Key { index: Index::$key as usize, read_as: PhantomData };)*

        pub(crate) static ACTED_ON: &[Row] = &[$(Row { kind: <$type>::KIND, doc: concat!($($doc),+), ..$row }),*];

        /// Panics if a key has no default and its type is not an `Option`.
        #[cfg(test)]
        pub(super) fn read_all(settings: &crate::Settings) {
            $(settings.get($key);)*
        }
    };
}

pub(super) const LONG_MAX: &str = "9223372036854775807";
pub(super) const INT_MAX: &str = "2147483647";

keys! {
    /// This node's id. Each node of a cluster must set one of its own.
    NODE_ID: i32 = row("node.id").default("1").min(0);
    /// Another name for `node.id`. Each fills in for the other.
    BROKER_ID: i32 = row("broker.id").default("1").min(-1);
    /// The id that clients are told. Fixed at the first start, where it is random unless set.
    CLUSTER_ID: Option<String> = row("cluster.id").custom("up to 100 ASCII characters, without spaces", cluster_id).unlisted();
    /// The rack that clients are told this node is in.
    BROKER_RACK: Option<String> = row("broker.rack");
    /// A broker holds records and serves clients; a controller votes on the cluster's metadata. Each node of a cluster
    /// must set it.
    PROCESS_ROLES: Vec<String> = row("process.roles").default("broker,controller").one_of(&["broker", "controller"]);
    /// The controllers, each as `id@host:port` with the address of its controller listener.
    CONTROLLER_QUORUM_VOTERS: Vec<String> = row("controller.quorum.voters").default("");
    /// If set, it must name only voters, or this node's own controller listener.
    CONTROLLER_QUORUM_BOOTSTRAP_SERVERS: Vec<String> = row("controller.quorum.bootstrap.servers").default("");

    /// Where to listen, each as `NAME://host:port`. An empty host is every interface, and port 0 is any free port.
    LISTENERS: Vec<String> = row("listeners").default("PLAINTEXT://127.0.0.1:9092");
    /// The address that each listener's clients are told to use, where it is not the one in `listeners`.
    ADVERTISED_LISTENERS: Vec<String> = row("advertised.listeners");
    /// Each listener's protocol, as `NAME:PROTOCOL`. [TLS and SASL](reference/tls-and-sasl.md) need more settings.
    LISTENER_SECURITY_PROTOCOL_MAP: String = row("listener.security.protocol.map")
        .default("SASL_SSL:SASL_SSL,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT");
    /// Listeners that are not for clients. A controller in a cluster opens the first, for the other nodes.
    CONTROLLER_LISTENER_NAMES: Vec<String> = row("controller.listener.names");
    /// Where other nodes reach a broker that is not a controller. If unset, it is `PLAINTEXT` or the only listener.
    INTER_BROKER_LISTENER_NAME: Option<String> = row("inter.broker.listener.name");
    /// If `inter.broker.listener.name` is not set, the listener of this name takes its place.
    SECURITY_INTER_BROKER_PROTOCOL: String = row("security.inter.broker.protocol").default("PLAINTEXT")
        .one_of(&["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"]);
    /// How long a SASL login holds before the client must repeat it. Zero means until its token expires, or for ever.
    CONNECTIONS_MAX_REAUTH_MS: i64 = row("connections.max.reauth.ms").default("0");
    /// How long a failed login waits for its answer.
    CONNECTION_FAILED_AUTHENTICATION_DELAY_MS: i32 = row("connection.failed.authentication.delay.ms").default("100").min(0);
    /// The largest request before a login.
    SASL_SERVER_MAX_RECEIVE_SIZE: i32 = row("sasl.server.max.receive.size").default("32768").min(1);
    /// The largest request. A longer one closes its connection.
    SOCKET_REQUEST_MAX_BYTES: i32 = row("socket.request.max.bytes").default("104857600").min(1);
    /// Memory for all requests over 2 MiB together. Zero or less means the default, which grows to
    /// `socket.request.max.bytes` if that is larger.
    QUEUED_MAX_REQUEST_BYTES: i64 = row("queued.max.request.bytes").default("134217728");
    /// How long a connection may be silent before it is closed. A negative value means for ever.
    CONNECTIONS_MAX_IDLE_MS: i64 = row("connections.max.idle.ms").default("600000");
    /// The most connections open at once.
    MAX_CONNECTIONS: i32 = row("max.connections").default(INT_MAX).min(0).dynamic();
    /// The most accepted in a second.
    MAX_CONNECTION_CREATION_RATE: i32 = row("max.connection.creation.rate").default(INT_MAX).min(0).dynamic();
    /// The most from one address. Further ones are closed at once.
    MAX_CONNECTIONS_PER_IP: i32 = row("max.connections.per.ip").default(INT_MAX).min(0).dynamic();
    /// Hosts or addresses with another limit, as in `app.example:500,127.0.0.1:20`.
    MAX_CONNECTIONS_PER_IP_OVERRIDES: String = row("max.connections.per.ip.overrides").default("").dynamic();
    /// The most record bytes in one Fetch reply. The first batch is sent whatever its size.
    FETCH_MAX_BYTES: i32 = row("fetch.max.bytes").default("57671680").min(1024);
    /// The most fetch sessions kept. Further consumers name all their partitions in each request.
    MAX_INCREMENTAL_FETCH_SESSION_CACHE_SLOTS: i32 = row("max.incremental.fetch.session.cache.slots").default("1000").min(0);
    /// The most partitions in one page of DescribeTopicPartitions.
    MAX_REQUEST_PARTITION_SIZE_LIMIT: i32 = row("max.request.partition.size.limit").default("2000").min(1);

    /// The data directory. Only one may be given.
    LOG_DIRS: Vec<String> = row("log.dirs").or("log.dir", 1);
    /// The data directory, if `log.dirs` is not set.
    LOG_DIR: Vec<String> = row("log.dir").default("./kohort-data");
    /// Partitions of a topic that is created without a count.
    NUM_PARTITIONS: i32 = row("num.partitions").default("1").min(1);
    /// Replicas of a topic that is created without a count. Every topic gets three, or one on each broker if there are
    /// fewer; asking for more than there are brokers is refused.
    DEFAULT_REPLICATION_FACTOR: i32 = row("default.replication.factor").default("1").between(1, i16::MAX as i64);
    /// Whether asking for a missing topic's metadata creates it.
    AUTO_CREATE_TOPICS_ENABLE: bool = row("auto.create.topics.enable").default("true");
    /// Whether topics can be deleted.
    DELETE_TOPIC_ENABLE: bool = row("delete.topic.enable").default("true");
    /// How long a partition remembers an idempotent producer after its last write.
    PRODUCER_ID_EXPIRATION_MS: i32 = row("producer.id.expiration.ms").default("86400000").min(1).dynamic();
    /// How often to look for producers to forget.
    PRODUCER_ID_EXPIRATION_CHECK_INTERVAL_MS: i32 = row("producer.id.expiration.check.interval.ms").default("600000").min(1);
    /// The longest `transaction.timeout.ms` that a producer may ask for.
    TRANSACTION_MAX_TIMEOUT_MS: i32 = row("transaction.max.timeout.ms").default("900000").min(1);
    /// How long a transactional id is remembered after its last transaction.
    TRANSACTIONAL_ID_EXPIRATION_MS: i32 = row("transactional.id.expiration.ms").default("604800000").min(1);
    /// Partitions of `__transaction_state`, which the first transactional producer creates.
    TRANSACTION_STATE_LOG_NUM_PARTITIONS: i32 = row("transaction.state.log.num.partitions").default("50").min(1);
    /// The `segment.bytes` that `__transaction_state` is created with.
    TRANSACTION_STATE_LOG_SEGMENT_BYTES: i32 = row("transaction.state.log.segment.bytes").default("104857600").min(1);
    /// How often to look for segments that are past retention.
    LOG_RETENTION_CHECK_INTERVAL_MS: i64 = row("log.retention.check.interval.ms").default("300000").min(1);
    /// The wait between the start and the first check of retention.
    LOG_INITIAL_TASK_DELAY_MS: i64 = row("log.initial.task.delay.ms").default("30000").min(0);
    /// Whether compaction runs.
    LOG_CLEANER_ENABLE: bool = row("log.cleaner.enable").default("true");
    /// How long compaction rests when it finds nothing to do.
    LOG_CLEANER_BACKOFF_MS: i64 = row("log.cleaner.backoff.ms").default("15000").min(0).dynamic();
    /// Memory for compaction's map of keys. More keys than fit take more passes.
    LOG_CLEANER_DEDUPE_BUFFER_SIZE: i64 = row("log.cleaner.dedupe.buffer.size").default("134217728").min(1).dynamic();

    /// `delete` drops segments that are past retention, and `compact` keeps each key's last record. With neither,
    /// everything is kept.
    LOG_CLEANUP_POLICY: Vec<String> = row("log.cleanup.policy").topic("cleanup.policy").default("delete").one_of(&["compact", "delete"]);
    /// The age past which a segment is deleted, or -1 for no limit.
    LOG_RETENTION_MS: i64 = row("log.retention.ms").topic("retention.ms").min(-1).or("log.retention.minutes", 60_000);
    /// `log.retention.ms`, in minutes.
    LOG_RETENTION_MINUTES: Option<i32> = row("log.retention.minutes").min(-1).or("log.retention.hours", 60);
    /// `log.retention.ms`, in hours.
    LOG_RETENTION_HOURS: i32 = row("log.retention.hours").default("168").min(-1);
    /// The size of a partition past which its oldest segments are deleted, or -1 for no limit.
    LOG_RETENTION_BYTES: i64 = row("log.retention.bytes").topic("retention.bytes").default("-1");
    /// The size at which a new segment is begun.
    LOG_SEGMENT_BYTES: i32 = row("log.segment.bytes").topic("segment.bytes").default("1073741824").min(1 << 20);
    /// Takes the place of `segment.bytes` and may be smaller, for tests.
    INTERNAL_SEGMENT_BYTES: Option<i32> = row("internal.segment.bytes").topic_only().min(1).unlisted();
    /// The age at which a new segment is begun.
    LOG_ROLL_MS: i64 = row("log.roll.ms").topic("segment.ms").min(1).or("log.roll.hours", 3_600_000);
    /// `log.roll.ms`, in hours.
    LOG_ROLL_HOURS: i32 = row("log.roll.hours").default("168").min(1);
    /// The largest record batch, as compressed.
    MESSAGE_MAX_BYTES: i32 = row("message.max.bytes").topic("max.message.bytes").default("1048588").min(0);
    /// Whether records keep the producer's timestamp or take the broker's.
    LOG_MESSAGE_TIMESTAMP_TYPE: String = row("log.message.timestamp.type").topic("message.timestamp.type")
        .default("CreateTime").one_of(&["CreateTime", "LogAppendTime"]);
    /// How far a producer's timestamp may be behind the broker's clock.
    LOG_MESSAGE_TIMESTAMP_BEFORE_MAX_MS: i64 = row("log.message.timestamp.before.max.ms")
        .topic("message.timestamp.before.max.ms").default(LONG_MAX).min(0);
    /// How far a producer's timestamp may be ahead of the broker's clock.
    LOG_MESSAGE_TIMESTAMP_AFTER_MAX_MS: i64 = row("log.message.timestamp.after.max.ms")
        .topic("message.timestamp.after.max.ms").default("3600000").min(0);
    /// The share of a partition that must be new since its last compaction before it is compacted again.
    LOG_CLEANER_MIN_CLEANABLE_RATIO: f64 = row("log.cleaner.min.cleanable.ratio").topic("min.cleanable.dirty.ratio")
        .default("0.5").between(0, 1);
    /// Compaction spares records younger than this.
    LOG_CLEANER_MIN_COMPACTION_LAG_MS: i64 = row("log.cleaner.min.compaction.lag.ms").topic("min.compaction.lag.ms")
        .default("0").min(0);
    /// A record this old has its partition compacted, however little of it is new.
    LOG_CLEANER_MAX_COMPACTION_LAG_MS: i64 = row("log.cleaner.max.compaction.lag.ms").topic("max.compaction.lag.ms")
        .default(LONG_MAX).min(1);
    /// How long a tombstone stays after compaction first meets it.
    LOG_CLEANER_DELETE_RETENTION_MS: i64 = row("log.cleaner.delete.retention.ms").topic("delete.retention.ms")
        .default("86400000").min(0);
    /// The codec that batches are stored in. `producer` keeps the one they came in.
    COMPRESSION_TYPE: String = row("compression.type").topic("compression.type").default("producer")
        .one_of(&["producer", "uncompressed", "gzip", "snappy", "lz4", "zstd"]);
    /// The replicas that must be in sync for a write with `acks=all`, up to as many as there are. Whatever it is, a
    /// write is acknowledged once a majority has it.
    MIN_INSYNC_REPLICAS: i32 = row("min.insync.replicas").topic("min.insync.replicas").default("1").min(1);

    /// Partitions of `__consumer_offsets`. Fixed at the first start.
    OFFSETS_TOPIC_NUM_PARTITIONS: i32 = row("offsets.topic.num.partitions").default("50").min(1);
    /// Replicas of `__consumer_offsets`. It gets as many as any other topic, whatever is asked.
    OFFSETS_TOPIC_REPLICATION_FACTOR: i16 = row("offsets.topic.replication.factor").default("3").min(1);
    /// The segment size of `__consumer_offsets`.
    OFFSETS_TOPIC_SEGMENT_BYTES: i32 = row("offsets.topic.segment.bytes").default("104857600").min(1);
    /// How long committed offsets are kept once their group is empty, or no longer reads their topic.
    OFFSETS_RETENTION_MINUTES: i32 = row("offsets.retention.minutes").default("10080").min(1);
    /// How often to look for expired offsets.
    OFFSETS_RETENTION_CHECK_INTERVAL_MS: i64 = row("offsets.retention.check.interval.ms").default("600000").min(1);
    /// How long a commit, or another write of the coordinator, may take.
    OFFSETS_COMMIT_TIMEOUT_MS: i32 = row("offsets.commit.timeout.ms").default("5000").min(1);
    /// The longest metadata that a committed offset may carry.
    OFFSET_METADATA_MAX_BYTES: i32 = row("offset.metadata.max.bytes").default("4096").min(0);
    /// How long an empty classic group waits for more members before its first rebalance.
    GROUP_INITIAL_REBALANCE_DELAY_MS: i32 = row("group.initial.rebalance.delay.ms").default("0").min(0);
    /// The shortest session that a member of a classic group may ask for.
    GROUP_MIN_SESSION_TIMEOUT_MS: i32 = row("group.min.session.timeout.ms").default("6000").min(0);
    /// The longest session that a member of a classic group may ask for.
    GROUP_MAX_SESSION_TIMEOUT_MS: i32 = row("group.max.session.timeout.ms").default("1800000").min(0);
    /// The most members in a classic group.
    GROUP_MAX_SIZE: i32 = row("group.max.size").default(INT_MAX).min(1);
    /// The group protocols to serve. `classic` is required; `share` and `streams` have no effect.
    GROUP_COORDINATOR_REBALANCE_PROTOCOLS: Vec<String> = row("group.coordinator.rebalance.protocols")
        .default("classic,consumer,streams").one_of(&["classic", "consumer", "share", "streams"]);
    /// How long a member of a KIP-848 group may be silent before it is removed.
    GROUP_CONSUMER_SESSION_TIMEOUT_MS: i32 = row("group.consumer.session.timeout.ms")
        .group("consumer.session.timeout.ms").default("45000").min(1);
    /// The shortest session that a KIP-848 group may be given.
    GROUP_CONSUMER_MIN_SESSION_TIMEOUT_MS: i32 = row("group.consumer.min.session.timeout.ms").default("45000").min(1);
    /// The longest session that a KIP-848 group may be given.
    GROUP_CONSUMER_MAX_SESSION_TIMEOUT_MS: i32 = row("group.consumer.max.session.timeout.ms").default("60000").min(1);
    /// The heartbeat interval given to members of a KIP-848 group. Unless it is set, the broker may give a shorter one.
    GROUP_CONSUMER_HEARTBEAT_INTERVAL_MS: i32 = row("group.consumer.heartbeat.interval.ms")
        .group("consumer.heartbeat.interval.ms").default("5000").min(1);
    /// The shortest heartbeat interval that a KIP-848 group may be given. It binds only when set.
    GROUP_CONSUMER_MIN_HEARTBEAT_INTERVAL_MS: i32 = row("group.consumer.min.heartbeat.interval.ms").default("5000").min(1);
    /// The longest heartbeat interval that a KIP-848 group may be given.
    GROUP_CONSUMER_MAX_HEARTBEAT_INTERVAL_MS: i32 = row("group.consumer.max.heartbeat.interval.ms").default("15000").min(1);
    /// The most members in a KIP-848 group.
    GROUP_CONSUMER_MAX_SIZE: i32 = row("group.consumer.max.size").default(INT_MAX).min(1);
    /// The assignors that KIP-848 members may ask for; the first is the default. Kafka's class names work too.
    GROUP_CONSUMER_ASSIGNORS: Vec<String> = row("group.consumer.assignors").default("uniform,range")
        .custom("uniform, range, roundrobin", assignor);
    /// Which way a live group may change between the classic protocol and KIP-848.
    GROUP_CONSUMER_MIGRATION_POLICY: String = row("group.consumer.migration.policy").default("bidirectional")
        .one_of(&["bidirectional", "upgrade", "downgrade", "disabled"]);

    /// Kafka's `org.apache.kafka.metadata.authorizer.StandardAuthorizer` turns ACLs on: what none allows is denied.
    AUTHORIZER_CLASS_NAME: String = row("authorizer.class.name").default("")
        .custom("empty, or org.apache.kafka.metadata.authorizer.StandardAuthorizer", authorizer);
    /// The principals that ACLs do not bind, with semicolons between them: `User:admin;User:ops`.
    SUPER_USERS: Option<String> = row("super.users").unlisted();
    /// Whether everyone may use a resource that no ACL applies to.
    ALLOW_EVERYONE_IF_NO_ACL_FOUND: bool = row("allow.everyone.if.no.acl.found").default("false").unlisted();

    /// Whether a write is synced to disk before it is acknowledged or visible. `false` is what Kafka does by default.
    KOHORT_FSYNC: bool = row("kohort.fsync").default("true");
    /// How long a connection may take over its TLS handshake and its login.
    KOHORT_LOGIN_TIMEOUT_MS: i32 = row("kohort.login.timeout.ms").default("30000").min(1);
    /// Whether a node that is the only voter runs as a cluster, so that others can join it.
    KOHORT_CLUSTER: bool = row("kohort.cluster").default("false");
    /// Topics to create or grow at the start, as `NAME[:PARTITIONS[:REPLICAS[:POLICY]]]` with commas between them. The
    /// replicas have no effect, and the policy is `delete`, `compact` or `compact+delete`.
    KOHORT_TOPICS: Option<String> = row("kohort.topics").unlisted();
    /// The ordered logs that partitions are spread over. Fixed at the first start.
    KOHORT_SHARDS: i32 = row("kohort.shards").default("12").between(1, 1024);
    /// Memory for all replies that clients have yet to read.
    KOHORT_QUEUED_MAX_RESPONSE_BYTES: i64 = row("kohort.queued.max.response.bytes").default("100663296").min(1);
    /// Free disk space below which records and commits are refused, so that groups and deletions keep working.
    KOHORT_DISK_RESERVE_BYTES: i64 = row("kohort.disk.reserve.bytes").default("67108864").min(0);
    /// The `host:port` of the console, the HTTP API and metrics, or `off`. If the default is taken, the broker starts
    /// without them.
    KOHORT_HTTP_LISTENER: String = row("kohort.http.listener").default("127.0.0.1:9308");
    /// More names by which HTTP may be reached, besides addresses, `localhost`, advertised hosts and private names.
    KOHORT_HTTP_ALLOWED_HOSTS: Vec<String> = row("kohort.http.allowed.hosts").default("");
    /// The form of the broker's own log lines.
    KOHORT_LOG_FORMAT: String = row("kohort.log.format").default("text").one_of(&["text", "json"]);
    /// The least severe of the broker's own log lines that are written.
    KOHORT_LOG_LEVEL: String = row("kohort.log.level").default("info").one_of(&["off", "error", "warn", "info", "debug", "trace"]);
    /// Whether the reply to a classic heartbeat may be held back, so that the member hears of a rebalance at once.
    KOHORT_HEARTBEAT_HOLD: bool = row("kohort.heartbeat.hold").default("true");
    /// Whether a dynamic member is removed soon after its connection closes, without waiting out its session.
    KOHORT_GROUP_EVICT_ON_DISCONNECT: bool = row("kohort.group.evict.on.disconnect").default("false");
    /// Accepts a replication factor above the number of brokers, so that tests can use production's settings.
    KOHORT_ANY_REPLICATION_FACTOR: bool = row("kohort.any.replication.factor").default("false");
}

/// Kafka's authorizer from the time of ZooKeeper has the same rules.
fn authorizer(class: &str) -> Option<&str> {
    let known =
        ["", "org.apache.kafka.metadata.authorizer.StandardAuthorizer", "kafka.security.authorizer.AclAuthorizer"];
    known.contains(&class).then_some(class)
}

fn cluster_id(text: &str) -> Option<&str> {
    ((1..=100).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_graphic())).then_some(text)
}

/// The short name of an assignor.
fn assignor(name: &str) -> Option<&str> {
    let class = name.strip_prefix("org.apache.kafka.coordinator.group.assignor.");
    let short = class.and_then(|class| class.strip_suffix("Assignor")).unwrap_or(name);
    ["uniform", "range", "roundrobin"].into_iter().find(|known| known.eq_ignore_ascii_case(short))
}
