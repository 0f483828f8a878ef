//! The invariants.

use std::collections::BTreeMap;
use std::fmt;

use kafka_protocol::messages::GroupId;
use kohort_groups::{Coordinator, NoticeKind};
use kohort_views::{Event, EventKind};

use super::client::Client;
use super::host::{Host, Response, Ticket};
use crate::requests::{GROUP, Partition, Partitions, fetch_all, partitions, read_offsets, text};
use crate::world::World;

pub enum Violation {
    LostCommit(String),
    ReplayDiffers(String),
    TwoOwners(String),
    LiveMemberEvicted(String),
    Unsettled(String),
    WrongHistory(String),
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LostCommit(what) => write!(f, "an offset that a client saw is gone: {what}"),
            Self::ReplayDiffers(what) => write!(f, "replay differs from live state: {what}"),
            Self::TwoOwners(what) => write!(f, "a partition has two owners: {what}"),
            Self::LiveMemberEvicted(what) => write!(f, "a live member was evicted: {what}"),
            Self::WrongHistory(what) => write!(f, "the history is wrong: {what}"),
            Self::Unsettled(what) => write!(f, "the group did not settle: {what}"),
        }
    }
}

/// Follows offsets. Each commit's offset is its ticket's number, so a later commit has a higher one.
#[derive(Default)]
pub struct Checks {
    /// The newest offset that a client has had acknowledged, or has read.
    seen: BTreeMap<Partition, i64>,
    /// The partitions that each unanswered commit or fetch may vouch for.
    asked: BTreeMap<Ticket, Partitions>,
}

impl Checks {
    pub fn ask(&mut self, ticket: Ticket, partitions: Partitions) {
        self.asked.insert(ticket, partitions);
    }

    /// These offsets were, or may have been, deleted on purpose.
    pub fn forget(&mut self, deleted: impl Fn(&Partition) -> bool) {
        self.seen.retain(|partition, _| !deleted(partition));
        self.asked.values_mut().for_each(|asked| asked.retain(|partition| !deleted(partition)));
    }

    pub fn see_response(&mut self, ticket: Ticket, response: Option<&Response>) {
        let asked = self.asked.remove(&ticket).unwrap_or_default();
        let offsets = match response {
            Some(Response::Fetch(response)) => read_offsets(response),
            Some(Response::Commit(response)) => {
                let topics = response.topics.iter();
                let stored = topics.flat_map(|t| {
                    partitions(&t.name, t.partitions.iter().filter(|p| p.error_code == 0).map(|p| p.partition_index))
                });
                stored.map(|partition| (partition, ticket.number)).collect()
            }
            _ => return,
        };
        for (partition, offset) in offsets.into_iter().filter(|(partition, _)| asked.contains(partition)) {
            let seen = self.seen.entry(partition).or_default();
            *seen = offset.max(*seen);
        }
    }

    pub fn nothing_lost(&self, host: &Host) -> Result<(), Violation> {
        let stored = read_offsets(&host.coordinator.fetch_offsets(&host.world, 9, &fetch_all()).response);
        match self.seen.iter().find(|(partition, seen)| stored.get(partition).is_none_or(|stored| stored < seen)) {
            Some(lost) => Err(Violation::LostCommit(format!("{lost:?} is not in {stored:?}"))),
            None => Ok(()),
        }
    }
}

/// The group's state, and all that requests can show of it.
fn view(coordinator: &Coordinator<Ticket>, world: &World) -> (String, String) {
    let id: GroupId = text(GROUP);
    let mut classic = coordinator.describe_group(5, &id).response;
    classic.members.sort_by_key(|member| member.member_id.clone());
    let mut modern = coordinator.describe_consumer_group(&id).response.complete(world);
    modern.members.sort_by_key(|member| member.member_id.clone());
    match (modern.error_code, classic.protocol_type.is_empty()) {
        (0, _) => (modern.group_state.to_string(), format!("{modern:?}")),
        // A group that never had members has no record of its own.
        (_, true) => ("Dead".to_owned(), String::new()),
        (_, false) => (classic.group_state.to_string(), format!("{classic:?}")),
    }
}

pub fn replay_equals_live(host: &mut Host) -> Result<(), Violation> {
    let twin = host.twin();
    super::history::is_bounded_and_kept(host, &twin)?;
    let [live, replayed] = [&host.coordinator, &twin].map(|coordinator| {
        (
            view(coordinator, &host.world),
            read_offsets(&coordinator.fetch_offsets(&host.world, 9, &fetch_all()).response),
        )
    });
    // A classic rebalance is written down when it ends.
    let unwritten = live.0.0.ends_with("Rebalance");
    if live.1 == replayed.1 && (unwritten || live.0 == replayed.0) {
        return Ok(());
    }
    Err(Violation::ReplayDiffers(format!("\n{live:?}\n{replayed:?}")))
}

/// Tells clients' records of their evictions. Returns whether a rebalance started.
pub fn see_events(host: &mut Host, clients: &mut [Client], faulty: bool) -> Result<bool, Violation> {
    let mut rebalanced = false;
    for event in host.output.notices.drain(..) {
        rebalanced |= matches!(event.kind, NoticeKind::RebalanceStarted(_));
        if let NoticeKind::Event(Event { kind: EventKind::Eviction { member, .. }, .. }) = &event.kind
            && let Some(client) =
                clients.iter_mut().find(|client| client.is_up() && member.member_id == *client.member_id)
        {
            client.evicted_at = host.last_ticket;
            if !faulty {
                return Err(Violation::LiveMemberEvicted(format!("{event} at {}: {client:#?}", host.world.now_ms)));
            }
        }
    }
    match clients.iter().find(|client| !faulty && client.doubts_coordinator(host.world.now_ms)) {
        Some(client) => Err(Violation::LiveMemberEvicted(format!("it timed out waiting for a reply: {client:#?}"))),
        None => Ok(rebalanced),
    }
}

/// A member that the coordinator has evicted may not know it yet, and does not count.
pub fn one_owner(clients: &[Client]) -> Result<(), Violation> {
    let members = || clients.iter().filter(|client| !client.is_zombie());
    for (one, other) in members().flat_map(|one| members().map(move |other| (one, other))) {
        if one.slot < other.slot
            && !one.owned.is_disjoint(&other.owned)
            && !one.was_passed_by(other)
            && !other.was_passed_by(one)
        {
            return Err(Violation::TwoOwners(format!("{one:#?} {other:#?}")));
        }
    }
    Ok(())
}

/// Every subscribed partition is with one of its subscribers, and nothing else is owned.
pub fn is_settled(host: &Host, clients: &[Client]) -> bool {
    let wanted = host
        .world
        .topics
        .iter()
        .filter(|(name, _)| clients.iter().any(|client| client.topics.contains(&name.as_str())));
    let owned: usize = clients.iter().map(|client| client.owned.len()).sum();
    let in_order = |client: &Client| {
        client.is_steady() && client.owned.iter().all(|(topic, _)| client.topics.contains(&topic.as_str()))
    };
    owned == wanted.map(|(_, topic)| topic.partitions as usize).sum::<usize>() && clients.iter().all(in_order)
}
