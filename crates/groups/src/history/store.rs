//! One coordinator's events, within their bounds, and their records.
//!
//! A record's key is the event's number and then its group's id. Its value is the time until which the event lasted
//! and then the event as JSON. Memory holds the same bytes, so loading parses nothing and the bounds are exact.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kafka_protocol::protocol::StrBytes;
use kohort_views::{Event, EventKind};

use crate::turn::keep;
use crate::{Limits, Map, Record, Records};

/// What an event costs besides its JSON and its group's id.
const OVERHEAD_BYTES: usize = 128;
/// A longer event has its lists cut until it fits.
const MAX_EVENT_BYTES: usize = 32 << 10;
/// When the coordinator is full, a group with more than this gives way first, unless the oldest event is stale.
const MODEST_BYTES: usize = 32 << 10;
const STALE_MS: i64 = 24 * 60 * 60 * 1000;
/// Deleted groups get one part in this many of the bound, so that names that are used once do not fill it.
const PARTS_FOR_DELETED: usize = 16;
/// Past that, each of them is cut to this size before any is forgotten. Its last events say why it went.
const DELETED_MODEST_BYTES: usize = 8 << 10;
/// How the JSON of a group's deletion goes on after its first field.
const DELETION: &[u8] = br#""kind":"group-deleted""#;
/// Until when a rebalance lasts while it is under way.
const UNFINISHED: i64 = i64::MAX;

#[derive(Default)]
pub(crate) struct Store {
    shelves: Map<Shelf>,
    /// The group of each event, by its number.
    order: BTreeMap<u64, StrBytes>,
    /// The groups above [`MODEST_BYTES`], by size.
    large: BTreeSet<(usize, StrBytes)>,
    /// The numbers of the deletions that end a history: in order, and by the size of that history.
    deletions: BTreeSet<u64>,
    deletions_by_size: BTreeSet<(usize, u64)>,
    deleted_bytes: usize,
    size_bytes: usize,
    last_number: u64,
    /// How many other coordinators share the broker's budget.
    pub others: usize,
    pub last_write: u64,
}

#[derive(Default)]
struct Shelf {
    /// In order of number. Never empty.
    entries: VecDeque<Entry>,
    /// The number of the last event, if the group was deleted then.
    deletion: Option<u64>,
    size_bytes: usize,
}

struct Entry {
    number: u64,
    until_ms: i64,
    json: Box<[u8]>,
}

impl Shelf {
    fn search(&self, number: u64) -> Result<usize, usize> {
        self.entries.binary_search_by_key(&number, |entry| entry.number)
    }
}

impl Entry {
    fn size_bytes(&self, group_id: &str) -> usize {
        OVERHEAD_BYTES + group_id.len() + self.json.len()
    }

    fn is_deletion(&self) -> bool {
        self.json.splitn(2, |&byte| byte == b',').nth(1).is_some_and(|rest| rest.starts_with(DELETION))
    }

    /// `None` for an event that a later version wrote, and this one does not know.
    fn event(&self) -> Option<(u64, Event)> {
        Some((self.number, serde_json::from_slice(&self.json).ok()?))
    }
}

pub(super) fn until_ms(event: &Event) -> i64 {
    match &event.kind {
        EventKind::Rebalance(rebalance) => rebalance.duration_ms.map_or(UNFINISHED, |ms| event.at_ms + ms as i64),
        EventKind::CommitRefused { last_at_ms, .. }
        | EventKind::JoinRefused { last_at_ms, .. }
        | EventKind::MemberFenced { last_at_ms, .. } => *last_at_ms,
        _ => event.at_ms,
    }
}

fn encode(event: &Event) -> Vec<u8> {
    let mut json = Vec::with_capacity(1024);
    serde_json::to_writer(&mut json, event).expect("an event is plain data");
    if json.len() <= MAX_EVENT_BYTES {
        return json;
    }
    fn halve<T>(list: &mut Vec<T>) {
        list.truncate(list.len() / 2);
    }
    let mut shorter = event.clone();
    match &mut shorter.kind {
        EventKind::Rebalance(rebalance) => {
            rebalance.further_causes.drain(..rebalance.further_causes.len().div_ceil(2));
            halve(&mut rebalance.joined);
            halve(&mut rebalance.left);
            halve(&mut rebalance.moves);
        }
        EventKind::OffsetsReset { offsets, .. } => halve(offsets),
        EventKind::OffsetsExpired { partitions, .. } | EventKind::OffsetsDeleted { partitions, .. } => {
            halve(partitions)
        }
        _ => {}
    }
    if shorter == *event { json } else { encode(&shorter) }
}

fn write(records: &mut Records, group_id: &str, number: u64, entry: Option<&Entry>) {
    records.0.push(
        |key| _ = key.raw(&number.to_be_bytes()).raw(group_id.as_bytes()),
        |value| entry.into_iter().for_each(|entry| _ = value.i64(entry.until_ms).raw(&entry.json)),
    );
}

impl Store {
    pub(super) fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    /// A record that cannot be read is passed over: history must never keep a group from loading.
    pub fn replay(&mut self, record: Record) -> Option<()> {
        let (number, group_id) = record.key.split_first_chunk()?;
        let (number, group_id) = (u64::from_be_bytes(*number), str::from_utf8(group_id).ok()?);
        self.last_number = self.last_number.max(number);
        let group_id =
            self.shelves.get_key_value(group_id.as_bytes()).map_or_else(|| keep(group_id), |(id, _)| id.clone());
        let Some(value) = record.value else { return self.remove(&group_id, number) };
        let (until_ms, json) = value.split_first_chunk()?;
        self.insert(&group_id, Entry { number, until_ms: i64::from_be_bytes(*until_ms), json: json.into() });
        Some(())
    }

    /// The rebalances that were under way when the log ended.
    pub fn unfinished(&self) -> impl Iterator<Item = (&StrBytes, u64, Event)> {
        self.shelves.iter().filter_map(|(group_id, shelf)| {
            let (number, event) = shelf.entries.iter().rfind(|entry| entry.until_ms == UNFINISHED)?.event()?;
            Some((group_id, number, event))
        })
    }

    pub(super) fn read(&self, group_id: &str, since_ms: i64) -> BTreeMap<u64, Event> {
        let entries = self.shelves.get(group_id.as_bytes()).into_iter().flat_map(|shelf| &shelf.entries);
        entries.filter(|entry| entry.until_ms >= since_ms).filter_map(Entry::event).collect()
    }

    pub(super) fn get(&self, group_id: &str, number: u64) -> Option<Event> {
        let shelf = self.shelves.get(group_id.as_bytes())?;
        Some(shelf.entries[shelf.search(number).ok()?].event()?.1)
    }

    /// Adds an event, or replaces the one of that number.
    pub(super) fn put(&mut self, group_id: &StrBytes, number: u64, event: &Event, records: &mut Records) {
        let entry = Entry { number, until_ms: until_ms(event), json: encode(event)[..].into() };
        write(records, group_id, number, Some(&entry));
        self.insert(group_id, entry);
    }

    /// Drops old events until this group and the coordinator are within their bounds.
    pub(super) fn trim(&mut self, group_id: &StrBytes, limits: &Limits, now_ms: i64, records: &mut Records) {
        while let Some(victim) = self.next_to_lose(group_id, limits, now_ms).cloned() {
            let number = self.shelves[&victim].entries[0].number;
            write(records, &victim, number, None);
            self.remove(&victim, number);
        }
    }

    pub(super) fn clear(&mut self, records: &mut Records) {
        self.order.iter().for_each(|(number, group_id)| write(records, group_id, *number, None));
        *self = Self { last_number: self.last_number, others: self.others, ..Self::default() };
    }

    fn next_to_lose<'a>(&'a self, group_id: &'a StrBytes, limits: &Limits, now_ms: i64) -> Option<&'a StrBytes> {
        if self.shelves.get(group_id).is_some_and(|shelf| {
            shelf.entries.len() > limits.group_history_events || shelf.size_bytes > limits.group_history_bytes
        }) {
            return Some(group_id);
        }
        let share_bytes = limits.history_bytes / (self.others + 1);
        if self.deletions.len() > 1 && self.deleted_bytes > share_bytes / PARTS_FOR_DELETED {
            let largest = self.deletions_by_size.last().filter(|(bytes, _)| *bytes > DELETED_MODEST_BYTES);
            return self.order.get(largest.map(|(_, number)| number).or(self.deletions.first())?);
        }
        if self.size_bytes <= share_bytes {
            return None;
        }
        let (_, oldest) = self.order.first_key_value()?;
        let is_stale = self.shelves[oldest].entries[0].until_ms < now_ms - STALE_MS;
        Some(self.large.last().filter(|_| !is_stale).map_or(oldest, |(_, largest)| largest))
    }

    fn insert(&mut self, group_id: &StrBytes, entry: Entry) {
        let (number, added_bytes) = (entry.number, entry.size_bytes(group_id));
        // Most groups have few events.
        let first = || Shelf { entries: VecDeque::with_capacity(1), ..Shelf::default() };
        let shelf = self.shelves.entry(group_id.clone()).or_insert_with(first);
        let removed_bytes = match shelf.search(number) {
            Ok(at) => std::mem::replace(&mut shelf.entries[at], entry).size_bytes(group_id),
            Err(at) => {
                shelf.entries.insert(at, entry);
                self.order.insert(number, group_id.clone());
                0
            }
        };
        self.resize(group_id, added_bytes, removed_bytes);
    }

    fn remove(&mut self, group_id: &StrBytes, number: u64) -> Option<()> {
        let shelf = self.shelves.get_mut(group_id)?;
        let entry = shelf.entries.remove(shelf.search(number).ok()?)?;
        self.order.remove(&number);
        self.resize(group_id, 0, entry.size_bytes(group_id));
        Some(())
    }

    fn resize(&mut self, group_id: &StrBytes, added_bytes: usize, removed_bytes: usize) {
        let shelf = &mut self.shelves[group_id];
        if shelf.size_bytes > MODEST_BYTES {
            self.large.remove(&(shelf.size_bytes, group_id.clone()));
        }
        if let Some(number) = shelf.deletion {
            self.deletions.remove(&number);
            self.deletions_by_size.remove(&(shelf.size_bytes, number));
            self.deleted_bytes -= shelf.size_bytes;
        }
        shelf.size_bytes = shelf.size_bytes + added_bytes - removed_bytes;
        self.size_bytes = self.size_bytes + added_bytes - removed_bytes;
        shelf.deletion = shelf.entries.back().filter(|last| last.is_deletion()).map(|last| last.number);
        if let Some(number) = shelf.deletion {
            self.deletions.insert(number);
            self.deletions_by_size.insert((shelf.size_bytes, number));
            self.deleted_bytes += shelf.size_bytes;
        }
        if shelf.size_bytes > MODEST_BYTES {
            self.large.insert((shelf.size_bytes, group_id.clone()));
        } else if shelf.entries.is_empty() {
            self.shelves.swap_remove(group_id);
        }
    }
}
