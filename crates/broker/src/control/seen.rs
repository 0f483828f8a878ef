//! The latest requests.

use std::collections::VecDeque;

use kafka_protocol::messages::ApiKey;
use kohort_views::control::{RequestList, SeenRequest};

use super::rules::{Fault, Matcher};
use crate::dispatch::Names;

/// About 150,000 usual requests.
const MAX_BYTES: usize = 32 << 20;

pub struct Arrival {
    pub at_ms: i64,
    pub node: i32,
    pub api: ApiKey,
    pub version: i16,
    pub client_id: String,
    pub names: Names,
    pub fault: Option<Fault>,
}

impl Arrival {
    fn bytes(&self) -> usize {
        let names = self.names.groups.iter().chain(&self.names.topics);
        size_of::<Self>() + self.client_id.len() + names.map(|name| size_of::<String>() + name.len()).sum::<usize>()
    }
}

#[derive(Default)]
pub struct Seen {
    arrivals: VecDeque<Arrival>,
    bytes: usize,
    forgotten: u64,
}

impl Seen {
    pub fn push(&mut self, arrival: Arrival) {
        self.bytes += arrival.bytes();
        self.arrivals.push_back(arrival);
        while self.bytes > MAX_BYTES {
            self.bytes -= self.arrivals.pop_front().map_or(0, |oldest| oldest.bytes());
            self.forgotten += 1;
        }
    }

    pub fn matching(&self, matcher: &Matcher) -> impl Iterator<Item = &Arrival> {
        self.arrivals.iter().filter(|arrival| matcher.matches(arrival))
    }

    pub fn list(&self, matcher: &Matcher) -> RequestList {
        let show = |arrival: &Arrival| SeenRequest {
            at_ms: arrival.at_ms,
            node: arrival.node,
            api: format!("{:?}", arrival.api),
            version: arrival.version,
            client_id: arrival.client_id.clone(),
            groups: arrival.names.groups.clone(),
            topics: arrival.names.topics.clone(),
            injected: arrival.fault.map(Fault::name),
        };
        RequestList { requests: self.matching(matcher).map(show).collect(), forgotten: self.forgotten }
    }
}

#[cfg(test)]
mod tests {
    use kohort_views::control::Filter;

    use super::*;

    #[test]
    fn the_oldest_requests_make_room_and_are_counted() {
        let mut seen = Seen::default();
        for at_ms in 0..40 {
            let (client_id, names) = ("c".repeat(1 << 20), Names::default());
            seen.push(Arrival { at_ms, node: 1, api: ApiKey::Fetch, version: 4, client_id, names, fault: None });
        }
        let list = seen.list(&Matcher::new(Filter::all()).unwrap());
        assert_eq!((list.forgotten, list.requests.len(), list.requests[0].at_ms), (9, 31, 9));
    }
}
