//! Keeps asking one node for every group's offsets, whether or not it is the coordinator. A real client would have
//! moved on from a deposed one, and so missed its stale answer.

use std::thread;
use std::time::Duration;

use kohort_tests::requests::Topic;

use super::{Client, GROUPS, LEDGER, PARTITIONS};
use crate::bare::Line;
use crate::history::{Event, History};

const INTERVAL: Duration = Duration::from_millis(40);

pub fn observe(address: String, history: History) -> Client {
    Client::start(move |goes_on| {
        let (mut line, topic) = (Line::to(address), Topic::named(LEDGER));
        for group in GROUPS.into_iter().cycle().take_while(|_| goes_on()) {
            let asked_at = history.now();
            for (partition, offset) in (0..).zip(line.offsets(group, &topic, PARTITIONS).unwrap_or_default()) {
                history.note(Event::Fetched { group, partition, offset, asked_at });
            }
            thread::sleep(INTERVAL);
        }
    })
}
