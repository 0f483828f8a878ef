//! Kafka's settings that have no effect on Kohort, and that files, compose files and tools set all the same.

use super::keys::LONG_MAX;
use super::{Row, row};
use crate::value::Kind;

/// Checked, kept and described.
pub(crate) static INERT: &[Row] = &[
    // Topics
    int("compression.gzip.level", "-1").custom("-1, or from 1 to 9", gzip_level).topic("compression.gzip.level"),
    int("compression.lz4.level", "9").between(1, 17).topic("compression.lz4.level"),
    int("compression.zstd.level", "3").between(-131072, 22).topic("compression.zstd.level"),
    long("log.flush.interval.messages", LONG_MAX).min(1).topic("flush.messages"),
    unset(Kind::Long, "log.flush.interval.ms").min(0).topic("flush.ms").or("log.flush.scheduler.interval.ms", 1),
    int("log.index.interval.bytes", "4096").min(0).topic("index.interval.bytes"),
    int("log.index.size.max.bytes", "10485760").min(4).topic("segment.index.bytes"),
    long("log.local.retention.bytes", "-2").min(-2).topic("local.retention.bytes"),
    long("log.local.retention.ms", "-2").min(-2).topic("local.retention.ms"),
    boolean("log.preallocate", "false").topic("preallocate"),
    long("log.remote.copy.lag.bytes", "-1").min(-1).topic("remote.copy.lag.bytes"),
    long("log.remote.copy.lag.ms", "0").min(-1).topic("remote.copy.lag.ms"),
    unset(Kind::Long, "log.roll.jitter.ms").min(0).topic("segment.jitter.ms").or("log.roll.jitter.hours", 3_600_000),
    long("log.segment.delete.delay.ms", "60000").min(0).topic("file.delete.delay.ms"),
    int("max.decompressed.message.bytes", "2147483639").between(1, 2147483639).topic("max.decompressed.message.bytes"),
    boolean("unclean.leader.election.enable", "false").topic("unclean.leader.election.enable"),
    boolean("errors.deadletterqueue.group.enable", "false").topic_only(),
    list("follower.replication.throttled.replicas", "").custom(REPLICAS, replica).topic_only(),
    list("leader.replication.throttled.replicas", "").custom(REPLICAS, replica).topic_only(),
    boolean("remote.log.copy.disable", "false").topic_only(),
    boolean("remote.log.delete.on.disable", "false").topic_only(),
    boolean("remote.storage.enable", "false").topic_only(),
    // Groups
    int("group.consumer.assignment.interval.ms", "1000").min(0).group("consumer.assignment.interval.ms").dynamic(),
    boolean("group.consumer.assignor.offload.enable", "true").group("consumer.assignor.offload.enable").unlisted(),
    int("group.share.assignment.interval.ms", "1000").min(0).group("share.assignment.interval.ms").dynamic(),
    boolean("group.share.assignor.offload.enable", "true").group("share.assignor.offload.enable").unlisted(),
    int("group.share.delivery.count.limit", "5").between(2, 10).group("share.delivery.count.limit"),
    int("group.share.heartbeat.interval.ms", "5000").min(1).group("share.heartbeat.interval.ms"),
    int("group.share.partition.max.record.locks", "2000").between(100, 10000).group("share.partition.max.record.locks"),
    int("group.share.record.lock.duration.ms", "30000").between(1000, 3600000).group("share.record.lock.duration.ms"),
    int("group.share.session.timeout.ms", "45000").min(1).group("share.session.timeout.ms"),
    long("group.streams.acceptable.recovery.lag", "10000").min(0).group("streams.acceptable.recovery.lag").unlisted(),
    int("group.streams.assignment.interval.ms", "1000").min(0).group("streams.assignment.interval.ms").dynamic(),
    boolean("group.streams.assignor.offload.enable", "true").group("streams.assignor.offload.enable").unlisted(),
    int("group.streams.heartbeat.interval.ms", "5000").min(1).group("streams.heartbeat.interval.ms"),
    int("group.streams.initial.rebalance.delay.ms", "3000").min(0).group("streams.initial.rebalance.delay.ms"),
    int("group.streams.num.standby.replicas", "0").min(0).group("streams.num.standby.replicas"),
    int("group.streams.num.warmup.replicas", "2").min(0).group("streams.num.warmup.replicas").unlisted(),
    list("group.streams.rack.aware.assignment.tags", "").group("streams.rack.aware.assignment.tags"),
    int("group.streams.session.timeout.ms", "45000").min(1).group("streams.session.timeout.ms"),
    int("group.streams.task.offset.interval.ms", "60000").min(1).group("streams.task.offset.interval.ms").unlisted(),
    boolean("errors.deadletterqueue.copy.record.enable", "false").group_only(),
    string("errors.deadletterqueue.topic.name", "").group_only(),
    string("share.auto.offset.reset", "latest").custom(RESETS, offset_reset).group_only(),
    string("share.isolation.level", "read_uncommitted").one_of(&["read_committed", "read_uncommitted"]).group_only(),
    boolean("share.renew.acknowledge.enable", "true").group_only(),
    string("streams.assignor.name", "sticky").group_only(),
    // The broker
    unset(Kind::Class, "alter.config.policy.class.name"),
    boolean("auto.leader.rebalance.enable", "true"),
    int("background.threads", "10").min(1).dynamic(),
    int("broker.heartbeat.interval.ms", "2000"),
    int("broker.session.timeout.ms", "9000"),
    unset(Kind::Class, "client.quota.callback.class"),
    boolean("controlled.shutdown.enable", "true"),
    int("controller.socket.timeout.ms", "30000"),
    list("cordoned.log.dirs", "").dynamic(),
    unset(Kind::Class, "create.topic.policy.class.name"),
    int("delete.records.purgatory.purge.interval.requests", "1"),
    unset(Kind::List, "early.start.listeners"),
    int("fetch.purgatory.purge.interval.requests", "1000"),
    boolean("follower.fetch.last.tiered.offset.enable", "false").dynamic(),
    int("group.consumer.max.assignment.interval.ms", "15000").min(0),
    int("group.consumer.min.assignment.interval.ms", "0").min(0),
    int("group.coordinator.append.linger.ms", "-1").min(-1),
    int("group.coordinator.background.threads", "2").min(1),
    int("group.coordinator.cached.buffer.max.bytes", "1048588").min(524288).dynamic(),
    int("group.coordinator.threads", "4").min(1),
    int("initial.broker.registration.timeout.ms", "60000"),
    long("leader.imbalance.check.interval.seconds", "300").min(1),
    double("log.cleaner.io.buffer.load.factor", "0.9").dynamic(),
    int("log.cleaner.io.buffer.size", "524288").min(0).dynamic(),
    double("log.cleaner.io.max.bytes.per.second", "1.7976931348623157E308").dynamic(),
    int("log.cleaner.threads", "1").min(0).dynamic(),
    long("log.dir.failure.timeout.ms", "30000").min(1),
    int("log.flush.offset.checkpoint.interval.ms", "60000").min(0),
    long("log.flush.scheduler.interval.ms", LONG_MAX),
    int("log.flush.start.offset.checkpoint.interval.ms", "60000").min(0),
    int("log.roll.jitter.hours", "0").min(0),
    list("metric.reporters", "org.apache.kafka.common.metrics.JmxReporter").dynamic(),
    int("metrics.num.samples", "2").min(1),
    string("metrics.recording.level", "INFO"),
    long("metrics.sample.window.ms", "30000").min(1),
    int("num.io.threads", "8").min(1).dynamic(),
    int("num.network.threads", "3").min(1).dynamic(),
    int("num.recovery.threads.per.data.dir", "2").min(1).dynamic(),
    unset(Kind::Int, "num.replica.alter.log.dirs.threads"),
    int("num.replica.fetchers", "1").min(1).dynamic(),
    int("offsets.load.buffer.size", "5242880").min(1),
    int("offsets.topic.compression.codec", "0"),
    class("principal.builder.class", "org.apache.kafka.common.security.authenticator.DefaultKafkaPrincipalBuilder")
        .dynamic(),
    int("producer.purgatory.purge.interval.requests", "1000"),
    int("queued.max.requests", "500").min(1),
    boolean("remote.log.storage.system.enable", "false"),
    int("replica.fetch.backoff.ms", "1000").min(0),
    int("replica.fetch.max.bytes", "1048576").min(0),
    int("replica.fetch.min.bytes", "1"),
    int("replica.fetch.response.max.bytes", "10485760").min(0),
    int("replica.fetch.wait.max.ms", "500"),
    long("replica.high.watermark.checkpoint.interval.ms", "5000"),
    long("replica.lag.time.max.ms", "30000"),
    unset(Kind::String, "replica.selector.class"),
    int("replica.socket.receive.buffer.bytes", "65536"),
    int("replica.socket.timeout.ms", "30000"),
    int("request.timeout.ms", "30000"),
    long("sasl.kerberos.min.time.before.relogin", "60000").dynamic(),
    double("sasl.kerberos.ticket.renew.jitter", "0.05").dynamic(),
    double("sasl.kerberos.ticket.renew.window.factor", "0.8").dynamic(),
    unset(Kind::String, "security.providers"),
    long("socket.connection.setup.timeout.max.ms", "30000"),
    long("socket.connection.setup.timeout.ms", "10000"),
    int("socket.listen.backlog.size", "50").min(1),
    int("socket.receive.buffer.bytes", "102400"),
    int("socket.send.buffer.bytes", "102400"),
    int("telemetry.max.bytes", "1048576").min(1),
    int("transaction.abort.timed.out.transaction.cleanup.interval.ms", "10000").min(1),
    boolean("transaction.partition.verification.enable", "true").dynamic(),
    int("transaction.remove.expired.transaction.cleanup.interval.ms", "3600000").min(1),
    int("transaction.state.log.load.buffer.size", "5242880").min(1),
    int("transaction.state.log.min.isr", "2").min(1),
    short("transaction.state.log.replication.factor", "3").min(1),
    boolean("transaction.two.phase.commit.enable", "false"),
    unset(Kind::Long, "leader.replication.throttled.rate").min(0).dynamic().unlisted(),
    unset(Kind::Long, "follower.replication.throttled.rate").min(0).dynamic().unlisted(),
    unset(Kind::Long, "replica.alter.log.dirs.io.max.bytes.per.second").min(0).dynamic().unlisted(),
];

/// Accepted at the start, but neither checked nor kept. Every secret is among them, so none can be shown.
#[rustfmt::skip]
pub(crate) static IGNORED: &[&str] = &[
    // Security: `security` keeps what applies
    "ssl.*", "sasl.*", "listener.name.*", "delegation.token.*", "password.encoder.*",
    // Parts of Kafka that Kohort lacks
    "group.share.*", "group.streams.*", "share.*", "errors.deadletterqueue.*", "remote.*", "rsm.*", "rlmm.*", "quota.*",
    "replication.quota.*", "alter.log.dirs.*", "controller.quota.*", "controller.quorum.*", "controller.performance.*",
    "metadata.*", "internal.*", "unstable.*", "add.partitions.to.txn.*", "config.providers*", "kafka.metrics.*",
    "group.consumer.regex.refresh.interval.ms", "server.max.startup.time.ms", "unclean.leader.election.interval.ms",
    // Older releases
    "zookeeper.*", "inter.broker.protocol.version", "log.message.format.version", "log.message.downconversion.enable",
    "log.message.timestamp.difference.max.ms", "offsets.commit.required.acks", "broker.id.generation.enable",
    "reserved.broker.max.id", "leader.imbalance.per.broker.percentage", "controlled.shutdown.max.retries",
    "controlled.shutdown.retry.backoff.ms", "group.coordinator.new.enable",
    // Container images and distributions
    "confluent.*", "jmx.*", "rest.*", "log4j.*",
];

const fn unset(kind: Kind, name: &'static str) -> Row {
    Row { kind, ..row(name) }
}

macro_rules! with_default {
    ($($function:ident => $kind:ident),*) => {$(
        const fn $function(name: &'static str, default: &'static str) -> Row {
            unset(Kind::$kind, name).default(default)
        }
    )*};
}
with_default!(boolean => Boolean, string => String, int => Int, short => Short, long => Long);
with_default!(double => Double, list => List, class => Class);

const REPLICAS: &str = "partition:broker pairs, or *";
const RESETS: &str = "latest, earliest or by_duration:PnDTnHnMnS";

fn replica(item: &str) -> Option<&str> {
    let is_pair = item.split_once(':').is_some_and(|(a, b)| a.parse::<u32>().is_ok() && b.parse::<u32>().is_ok());
    (is_pair || item == "*").then_some(item)
}

fn offset_reset(text: &str) -> Option<&str> {
    (matches!(text, "latest" | "earliest") || text.starts_with("by_duration:P")).then_some(text)
}

fn gzip_level(text: &str) -> Option<&str> {
    matches!(text.parse(), Ok(-1 | 1..=9)).then_some(text)
}
