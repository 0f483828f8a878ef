//! Which library a worker runs, and how.

use std::path::Path;

use tokio::process::Command;

use Mode::{Consumer, Cooperative, Eager};

/// How a group rebalances.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Eager,
    Cooperative,
    /// The `consumer` group protocol of KIP-848.
    Consumer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Commit {
    /// The library's automatic commits, at its default interval.
    Auto,
    /// A synchronous commit after each record or poll.
    Each,
}

/// A client library at one release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Client {
    pub name: &'static str,
    pub modes: &'static [Mode],
}

impl Client {
    pub const JAVA: Self = Self { name: "java", modes: &[Eager, Cooperative, Consumer] };
    pub const JAVA_2_8: Self = Self { name: "java-2.8", modes: &[Eager, Cooperative] };
    pub const CONFLUENT_KAFKA: Self = Self { name: "confluent-kafka", modes: &[Eager, Cooperative, Consumer] };
    pub const CONFLUENT_KAFKA_2_0: Self = Self { name: "confluent-kafka-2.0", modes: &[Eager, Cooperative] };
    pub const KAFKA_PYTHON: Self = Self { name: "kafka-python", modes: &[Eager, Cooperative] };
    pub const AIOKAFKA: Self = Self { name: "aiokafka", modes: &[Eager] };
    pub const FRANZ_GO: Self = Self { name: "franz-go", modes: &[Eager, Cooperative, Consumer] };
    pub const SARAMA: Self = Self { name: "sarama", modes: &[Eager, Cooperative] };
    pub const KAFKA_GO: Self = Self { name: "kafka-go", modes: &[Eager] };
    pub const KAFKAJS: Self = Self { name: "kafkajs", modes: &[Eager] };

    pub const ALL: [Self; 10] = [
        Self::JAVA,
        Self::JAVA_2_8,
        Self::CONFLUENT_KAFKA,
        Self::CONFLUENT_KAFKA_2_0,
        Self::KAFKA_PYTHON,
        Self::AIOKAFKA,
        Self::FRANZ_GO,
        Self::SARAMA,
        Self::KAFKA_GO,
        Self::KAFKAJS,
    ];
}

#[derive(Clone, Debug)]
pub struct Options {
    pub client: Client,
    pub mode: Mode,
    pub commit: Commit,
    pub bootstrap: String,
    pub group: String,
    pub topic: String,
    /// Settings in place of the library's defaults. Under [`Mode::Consumer`] the broker sets session and interval.
    pub timers_ms: Vec<(&'static str, u32)>,
}

impl Options {
    pub(crate) fn command(&self) -> Command {
        let launchers = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../target/clients/bin");
        let mut command = Command::new(launchers.join(self.client.name));
        command.args([&self.bootstrap, &self.group, &self.topic]);
        command.args([format!("{:?}", self.mode), format!("{:?}", self.commit)].map(|word| word.to_lowercase()));
        command.args(self.timers_ms.iter().map(|(key, ms)| format!("{key}={ms}")));
        command
    }
}
