//! What the clients were told, in order, and the checker that holds it against the log.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use crate::atomicity::Transaction;

/// A producer sends its sequence numbers in rising order, each once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Value {
    pub producer: u32,
    pub sequence: u32,
}

impl Value {
    /// A record's value may go on after the sequence number.
    pub fn parse(bytes: &[u8]) -> Self {
        let mut numbers = str::from_utf8(bytes).unwrap().split(' ').map(|word| word.parse().unwrap());
        Self { producer: numbers.next().unwrap(), sequence: numbers.next().unwrap() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placed {
    pub partition: i32,
    pub offset: i64,
    pub value: Value,
}

pub type Group = &'static str;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Acknowledged(Placed),
    Consumed(Placed),
    Committed {
        group: Group,
        partition: i32,
        offset: i64,
    },
    /// An OffsetFetch's answer. It was sent when the history had `asked_at` events.
    Fetched {
        group: Group,
        partition: i32,
        offset: i64,
        asked_at: usize,
    },
    /// Under KIP-848, the generation is the member's epoch.
    Owns {
        group: Group,
        generation: i32,
        partition: i32,
        member: u32,
    },
    Ended(Transaction),
    /// A `read_committed` fetch gave a record of this transaction.
    ReadCommitted(Value),
    /// An error that reached a consumer's application, which outlives it.
    Surfaced(String),
    /// An error that ends a client, or loses a record.
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Violation {
    /// Acknowledged or consumed, but not in the log at that offset.
    Lost(Placed),
    Duplicated(Placed),
    Reordered(Placed),
    OffsetWentBack {
        group: Group,
        partition: i32,
        from: i64,
        to: i64,
    },
    TwoOwners {
        group: Group,
        generation: i32,
        partition: i32,
        members: [u32; 2],
    },
    /// A record or the offset of a transaction that did not commit could be read.
    AbortedRead(Value),
    LostCommit(Value),
    HalfTransaction(Value),
    /// It has more records than were written.
    RepeatedTransaction(Value),
    ClientFailed(String),
}

/// Each partition's values, from offset 0.
pub type Log = Vec<Vec<Value>>;

#[derive(Clone, Default)]
pub struct History(Arc<Mutex<Vec<Event>>>);

impl History {
    pub fn note(&self, event: Event) {
        self.0.lock().unwrap().push(event);
    }

    pub fn now(&self) -> usize {
        self.0.lock().unwrap().len()
    }

    pub fn since(&self, start: usize) -> Vec<Event> {
        self.0.lock().unwrap()[start..].to_vec()
    }
}

/// `log` must have been read after the last of `events`.
pub fn check(events: &[Event], log: &Log) -> Vec<Violation> {
    let mut violations = check_order(log);
    // For each group and partition: when its offset was seen to reach a new height, and that height.
    let mut heights = HashMap::<_, Vec<(usize, i64)>>::new();
    let mut owners = HashMap::new();
    for (now, event) in events.iter().enumerate() {
        let mut see_offset = |group, partition, offset, asked_at| {
            let heights = heights.entry((group, partition)).or_default();
            let known = heights[..heights.partition_point(|&(at, _)| at < asked_at)].last();
            if let Some(&(_, from)) = known.filter(|&&(_, from)| from > offset) {
                violations.push(Violation::OffsetWentBack { group, partition, from, to: offset });
            }
            if heights.last().is_none_or(|&(_, highest)| highest < offset) {
                heights.push((now, offset));
            }
        };
        match *event {
            Event::Acknowledged(placed) | Event::Consumed(placed) => {
                if log[placed.partition as usize].get(placed.offset as usize) != Some(&placed.value) {
                    violations.push(Violation::Lost(placed));
                }
            }
            // A member commits only what it read after the offset that it was given, so a commit never lowers one.
            Event::Committed { group, partition, offset } => see_offset(group, partition, offset, now),
            Event::Fetched { group, partition, offset, asked_at } => see_offset(group, partition, offset, asked_at),
            Event::Owns { group, generation, partition, member } => {
                let first = *owners.entry((group, generation, partition)).or_insert(member);
                if first != member {
                    violations.push(Violation::TwoOwners { group, generation, partition, members: [first, member] });
                }
            }
            Event::Surfaced(_) | Event::Ended(_) | Event::ReadCommitted(_) => {}
            Event::Failed(ref error) => violations.push(Violation::ClientFailed(error.clone())),
        }
    }
    violations
}

fn check_order(log: &Log) -> Vec<Violation> {
    let mut violations = Vec::new();
    let mut seen = std::collections::HashSet::new();
    for (partition, values) in (0..).zip(log) {
        let mut latest = BTreeMap::new();
        for (offset, &value) in (0..).zip(values) {
            let placed = Placed { partition, offset, value };
            if !seen.insert(value) {
                violations.push(Violation::Duplicated(placed));
            } else if latest.insert(value.producer, value.sequence) > Some(value.sequence) {
                violations.push(Violation::Reordered(placed));
            }
        }
    }
    violations
}
