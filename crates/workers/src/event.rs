//! The lines that workers print.

use std::time::Instant;

use anyhow::{Result, bail};

#[derive(Clone, Debug)]
pub struct Event {
    /// When the line was read.
    pub at: Instant,
    /// Empty for [`Report::Produced`].
    pub member: String,
    pub report: Report,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Report {
    /// The consumer is about to be made.
    Joining,
    /// Its whole assignment, in order.
    Owns(Vec<i32>),
    Record {
        partition: i32,
        offset: i64,
        value: u64,
    },
    /// A synchronous commit returned. Automatic ones are not reported.
    Committed {
        partition: i32,
        offset: i64,
    },
    /// The library says that the group dropped this member.
    Lost,
    /// An error that the consumer outlives.
    Error(String),
    /// The consumer is about to be closed.
    Leaving,
    Left,
    Produced,
}

impl Event {
    pub(crate) fn parse(line: &str) -> Result<Self> {
        let words: Vec<_> = line.split_whitespace().collect();
        let report = match words[..] {
            ["joining", _] => Report::Joining,
            ["owns", _, ref partitions @ ..] => {
                let mut partitions = partitions.iter().map(|word| word.parse()).collect::<Result<Vec<_>, _>>()?;
                partitions.sort_unstable();
                Report::Owns(partitions)
            }
            ["record", _, partition, offset, value] => {
                Report::Record { partition: partition.parse()?, offset: offset.parse()?, value: value.parse()? }
            }
            ["committed", _, partition, offset] => {
                Report::Committed { partition: partition.parse()?, offset: offset.parse()? }
            }
            ["lost", _] => Report::Lost,
            ["error", _, ref text @ ..] => Report::Error(text.join(" ")),
            ["leaving", _] => Report::Leaving,
            ["left", _] => Report::Left,
            ["produced"] => Report::Produced,
            _ => bail!("no such report"),
        };
        Ok(Self { at: Instant::now(), member: words.get(1).unwrap_or(&"").to_string(), report })
    }
}
