//! What a shard should hold after a list of entries.

use std::collections::{BTreeMap, HashMap};

use kohort_log::{Bounds, PartitionId};

use crate::batches::{Message, Producer, Stored};

#[derive(Clone)]
pub struct Append {
    pub messages: Vec<Message>,
    pub producer: Producer,
    pub bytes: Vec<u8>,
}

#[derive(Clone)]
pub enum Step {
    Open(PartitionId),
    Drop(PartitionId),
    Append(PartitionId, Append),
    AdvanceStart(PartitionId, i64),
}

#[derive(Clone, Default)]
pub struct PartitionModel {
    pub bounds: Bounds,
    /// From the log start, as if never compacted.
    pub records: Vec<Stored>,
    /// Each producer's last five batches, with their offsets.
    pub producers: BTreeMap<i64, Vec<(Append, i64)>>,
}

#[derive(Clone, Default)]
pub struct ShardModel(pub BTreeMap<PartitionId, PartitionModel>);

impl ShardModel {
    /// Returns the offset of each append.
    pub fn apply(&mut self, entry: &[Step], term: i32) -> Vec<i64> {
        let mut offsets = Vec::new();
        for step in entry {
            match step {
                Step::Open(id) => drop(self.0.entry(*id).or_default()),
                Step::Drop(id) => drop(self.0.remove(id)),
                Step::Append(id, append) => offsets.push(self.0.get_mut(id).unwrap().append(append, term)),
                Step::AdvanceStart(id, offset) => {
                    let partition = self.0.get_mut(id).unwrap();
                    partition.bounds.start = *offset;
                    partition.records.retain(|record| record.offset >= *offset);
                }
            }
        }
        offsets
    }
}

impl PartitionModel {
    fn append(&mut self, append: &Append, leader_epoch: i32) -> i64 {
        let base_offset = self.bounds.end;
        if append.producer.id >= 0 {
            let recent = self.producers.entry(append.producer.id).or_default();
            if let Some((_, offset)) = recent.iter().find(|(first, _)| first.producer == append.producer) {
                return *offset;
            }
            recent.push((append.clone(), base_offset));
            recent.drain(..recent.len().saturating_sub(5));
        }
        let messages = (base_offset..).zip(append.messages.clone());
        self.records.extend(messages.map(|(offset, message)| Stored { offset, leader_epoch, message }));
        self.bounds.end += append.messages.len() as i64;
        base_offset
    }
}

/// Whether `found` is what compaction may leave of `written`: some of the same records, giving each key its last value.
pub fn check_compacted(written: &[Stored], found: &[Stored]) -> Result<(), String> {
    let mut rest = written.iter();
    if let Some(stranger) = found.iter().find(|record| !rest.any(|original| original == *record)) {
        return Err(format!("{stranger:?} was never written there"));
    }
    fn table(records: &[Stored]) -> HashMap<&Option<String>, &Stored> {
        let mut table: HashMap<_, _> = records.iter().map(|record| (&record.message.key, record)).collect();
        table.retain(|_, last| last.message.value.is_some());
        table
    }
    let (live, found) = (table(written), table(found));
    if let Some((key, _)) = found.iter().find(|(key, _)| !live.contains_key(*key)) {
        return Err(format!("deleted key {key:?} came back"));
    }
    live.iter()
        .find(|&(key, last)| found.get(key) != Some(last))
        .map_or(Ok(()), |(_, last)| Err(format!("lost {last:?}")))
}
