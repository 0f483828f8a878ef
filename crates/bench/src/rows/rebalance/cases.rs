//! Which clients, protocols and traffic are timed, and the target of each.

use std::time::Duration;

use clap::builder::PossibleValuesParser;
use clap::{Args, ValueEnum};
use kohort_workers::{Client, Mode};

use crate::figure::Target;
use crate::rows::Row;

#[derive(Args)]
#[command(next_help_heading = "The rows of rebalances")]
pub struct Choices {
    /// Client libraries, as built by tests/clients/install
    #[arg(long, value_delimiter = ',', default_values = Client::ALL.map(|client| client.name), hide_default_value = true)]
    #[arg(value_parser = PossibleValuesParser::new(Client::ALL.map(|client| client.name)))]
    clients: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "eager,cooperative,consumer")]
    #[arg(value_parser = ["eager", "cooperative", "consumer"])]
    protocols: Vec<String>,
    #[arg(long, value_delimiter = ',', default_value = "idle,busy")]
    traffic: Vec<Traffic>,
    /// Each round is one join and one leave [default: 5, and 12 in other-rebalances]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..=1000))]
    rounds: Option<u32>,
    /// The least time between changes. The default lets each member send its first heartbeat
    #[arg(long, default_value_t = 3500, value_parser = clap::value_parser!(u64).range(200..=10_000))]
    pub rest_ms: u64,
    /// How many groups to run at once
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..))]
    pub side_by_side: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Traffic {
    Idle,
    Busy,
}

#[derive(Clone, Copy)]
pub struct Case {
    pub client: Client,
    pub mode: Mode,
    pub traffic: Traffic,
}

impl Choices {
    /// More than any broker that works needs.
    pub fn time_limit(&self, row: Row) -> Duration {
        Duration::from_secs(120) * self.rounds(row) * (self.cases(row).len() as u32).div_ceil(self.side_by_side)
    }

    /// Where both brokers wait for the same heartbeats, few rounds would compare only their luck.
    pub fn rounds(&self, row: Row) -> u32 {
        self.rounds.unwrap_or(if row == Row::Rebalance { 5 } else { 12 })
    }

    pub fn cases(&self, row: Row) -> Vec<Case> {
        let mut cases = Vec::new();
        for &traffic in &self.traffic {
            for client in Client::ALL.into_iter().filter(|client| self.clients.iter().any(|name| name == client.name)) {
                let chosen = |mode: &&Mode| self.protocols.contains(&format!("{mode:?}").to_lowercase());
                cases.extend(client.modes.iter().filter(chosen).map(|&mode| Case { client, mode, traffic }));
            }
        }
        cases.retain(|case| case.row() == row);
        cases
    }
}

impl Case {
    fn row(self) -> Row {
        if self.target() == Target::TimesKafka(1.0) { Row::OtherRebalances } else { Row::Rebalance }
    }

    pub fn title(self) -> String {
        let protocol = match self.mode {
            Mode::Eager => "eager",
            Mode::Cooperative => "cooperative",
            Mode::Consumer => "KIP-848",
        };
        let traffic = if self.traffic == Traffic::Idle { "idle" } else { "records flowing" };
        format!("Rebalance, {}, {protocol}, {traffic}", self.client.name)
    }

    pub fn target(self) -> Target {
        let main_client = [Client::JAVA, Client::CONFLUENT_KAFKA].contains(&self.client);
        let (idle, busy) = match self.mode {
            Mode::Consumer => (15.0, 10.0),
            Mode::Eager if main_client => (10.0, 2.0),
            Mode::Cooperative if main_client => (3.0, 2.0),
            _ => (1.0, 1.0),
        };
        Target::TimesKafka(if self.traffic == Traffic::Idle { idle } else { busy })
    }

    /// Whole heartbeat intervals of Kafka's. A classic member's heartbeats and commits repeat their pattern in 15 s.
    pub fn pause_range(self) -> Duration {
        Duration::from_secs(match (self.mode, self.traffic) {
            (Mode::Consumer, _) => 5,
            (_, Traffic::Idle) => 6,
            (_, Traffic::Busy) => 15,
        })
    }
}
