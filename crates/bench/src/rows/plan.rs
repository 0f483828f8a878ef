//! In which modes each row runs, on which brokers, and beside which other rows.

use super::{Row, consumer_groups, image};
use crate::brokers::{Kind, Peer};
use crate::options::{Mode, Options};

enum Modes {
    Chosen,
    /// One of the chosen: this, if it is among them. For rows that take long and would show the same in both.
    Rather(Mode),
    /// Whichever were chosen, for rows that are not about the disk.
    Always(Mode),
}

/// What the benchmark must have of a broker.
enum Needs {
    Socket,
    Process,
    Disk,
    /// Its settings or its code, so it is Kohort or Kafka.
    Insides,
    Kohort,
}

/// The brokers that it runs on besides the one that is held to the targets.
enum Rivals {
    All,
    Kafka,
    Nobody,
}

impl Row {
    fn plan(self) -> (Modes, Needs, Rivals) {
        use Mode::*;
        use Modes::*;
        use Needs::*;
        use Rivals::*;
        use Row::*;
        match self {
            Heartbeats | Commits | WideCommits | SerialCommits | Rejoin => (Chosen, Socket, All),
            SmallProduce | LargeProduce | Fetch | Latency => (Chosen, Socket, All),
            Transactions | CommitLatency | SerialTransactions => (Chosen, Socket, All),
            Start | ManyGroups => (Chosen, Process, All),
            RestartAfterLoad => (Chosen, Disk, Kafka),
            TlsProduce | TlsFetch => (Chosen, Insides, Kafka),
            IdlePartitions => (Always(Unsynced), Process, All),
            Compaction => (Always(Unsynced), Disk, Kafka),
            Acls => (Always(Unsynced), Insides, Nobody),
            IdleMembers | Isolation => (Always(Defaults), Process, Nobody),
            Rebalance | OtherRebalances => (Always(Defaults), Socket, Kafka),
            Assignors | ManyTopics | ManyOffsets | ManyMembers => (Always(Defaults), Insides, Kafka),
            Logins | Views | Kit | Image | Soak | Cores => (Always(Defaults), Kohort, Nobody),
            Payloads => (Rather(Unsynced), Socket, Kafka),
            LargeLog => (Rather(Unsynced), Disk, Kafka),
            KafkaTools => (Rather(Unsynced), Process, Kafka),
            ClusterCommits | ClusterSmallProduce | ClusterLargeProduce => (Chosen, Insides, Kafka),
            ClusterStart | ClusterFailover => (Rather(Synced), Insides, Kafka),
            ClusterSaturation => (Rather(Synced), Insides, Nobody),
            ClusterIdle => (Always(Defaults), Insides, Nobody),
            ClusterManyTopics => (Always(Defaults), Kohort, Nobody),
        }
    }

    pub fn runs_in(self, mode: Mode, chosen: &[Mode]) -> bool {
        match self.plan().0 {
            Modes::Rather(preferred) if chosen.contains(&preferred) => mode == preferred,
            Modes::Chosen | Modes::Rather(_) => chosen.contains(&mode),
            Modes::Always(only) => mode == only,
        }
    }

    pub fn is_compared_with(self, rival: &Peer) -> bool {
        match self.plan().2 {
            Rivals::All => true,
            Rivals::Kafka => rival.is_kafka(),
            Rivals::Nobody => false,
        }
    }

    /// Why this row cannot run on `peer`.
    pub fn obstacle(self, peer: &Peer, options: &Options) -> Option<&'static str> {
        let is_kohort = matches!(peer.kind, Kind::Kohort { .. });
        Some(match (self, self.plan().1) {
            (_, Needs::Process) if matches!(peer.kind, Kind::Running { .. }) => "it needs the broker's process",
            (_, Needs::Disk) if !peer.takes("{dir}") => "it needs the broker's disk",
            (_, Needs::Insides) if !is_kohort && !peer.is_kafka() => "it is for Kohort and Kafka only",
            (_, Needs::Kohort) if !is_kohort => "it is for Kohort only",
            (Self::KafkaTools, _) if options.kafka.is_none() => "the tools come with --kafka",
            (Self::Kit, _) if options.kit.is_none() => "there is no --kit",
            (Self::Image, _) if !image::has_engine() => "no Docker engine answers",
            (Self::Isolation, _)
                if peer.is_kafka() && options.scaled(consumer_groups::LARGE_GROUP_PARTITIONS) > 10_000 =>
            {
                "Kafka holds a file open for each partition; try --scale 0.1"
            }
            _ => return None,
        })
    }

    /// Rows of one stage share a broker, in both modes if it is Kafka. A stage goes by the name of its first row.
    pub fn stage(self) -> Self {
        match self {
            // Kafka has a setting of its own for it.
            Self::SerialTransactions => self,
            _ if (Self::Heartbeats..=Self::TlsFetch).contains(&self) => Self::Heartbeats,
            Self::ClusterSmallProduce | Self::ClusterLargeProduce => Self::ClusterCommits,
            _ => self,
        }
    }

    /// Whether it takes so long before or between its timed moments that all brokers and modes run it at once.
    pub fn overlaps(self) -> bool {
        matches!(self, Self::RestartAfterLoad | Self::Rebalance | Self::OtherRebalances)
    }
}
