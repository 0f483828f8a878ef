//! Committed offsets: how a group keeps them, and the requests on them.

mod commit;
mod delete;
mod expiry;
mod fetch;
mod holders;
mod staged;

pub(crate) use expiry::Sweep;
pub use fetch::{offset_fetch_groups, offset_fetch_response};
pub(crate) use fetch::{refuse_fetch, refuse_topic};
pub(crate) use holders::Holders;
use kafka_protocol::protocol::StrBytes;
use staged::StagedOffsets;
pub(crate) use staged::Stagers;
use uuid::Uuid;

use crate::history::Lost;
use crate::records::Key;
use crate::turn::{Turn, keep};
use crate::{Map, Metadata, Topic};

/// 40 bytes, since a broker may hold millions.
pub(crate) struct Offset {
    pub partition: i32,
    pub leader_epoch: i32,
    pub offset: i64,
    pub commit_wall_ms: i64,
    /// When a commit last changed `offset`, as far as the log still tells.
    pub moved_wall_ms: i64,
    pub extras: Option<Box<Extras>>,
}

/// What few commits have.
pub(crate) struct Extras {
    metadata: StrBytes,
    expire_wall_ms: Option<i64>,
}

impl Offset {
    pub fn extras(metadata: &str, expire_wall_ms: Option<i64>) -> Option<Box<Extras>> {
        let needed = !metadata.is_empty() || expire_wall_ms.is_some();
        needed.then(|| Box::new(Extras { metadata: keep(metadata), expire_wall_ms }))
    }

    pub fn metadata(&self) -> &StrBytes {
        static NONE: StrBytes = StrBytes::new();
        self.extras.as_ref().map_or(&NONE, |extras| &extras.metadata)
    }

    pub fn expire_wall_ms(&self) -> Option<i64> {
        self.extras.as_ref()?.expire_wall_ms
    }

    /// When it expires, if retention counts from `start_ms` at the earliest.
    pub fn expiry_wall_ms(&self, start_ms: i64, retention_ms: i64) -> i64 {
        self.expire_wall_ms().unwrap_or_else(|| start_ms.max(self.commit_wall_ms).saturating_add(retention_ms))
    }
}

/// One group's offsets for one topic.
#[derive(Default)]
pub(crate) struct TopicOffsets {
    /// Nil while only records without an id have been seen.
    id: Uuid,
    /// Each page is the sorted offsets of a run of partitions: as tight as one sorted list, but an insertion never
    /// moves more than a page. The last page is not empty.
    pages: Vec<Vec<Offset>>,
    staged: StagedOffsets,
}

impl TopicOffsets {
    const PAGE_PARTITIONS: usize = 256;

    fn search(page: &[Offset], partition: i32) -> Result<usize, usize> {
        let dense = partition as usize % Self::PAGE_PARTITIONS;
        if page.get(dense).is_some_and(|offset| offset.partition == partition) {
            return Ok(dense);
        }
        page.binary_search_by_key(&partition, |offset| offset.partition)
    }

    fn locate(&self, partition: i32) -> Option<(usize, usize)> {
        let page = usize::try_from(partition).ok()? / Self::PAGE_PARTITIONS;
        Some((page, Self::search(self.pages.get(page)?, partition).ok()?))
    }

    fn get(&self, partition: i32) -> Option<&Offset> {
        self.locate(partition).map(|(page, at)| &self.pages[page][at])
    }

    fn insert(&mut self, offset: Offset) {
        let page = offset.partition as usize / Self::PAGE_PARTITIONS;
        if page >= self.pages.len() {
            self.pages.reserve_exact(page + 1 - self.pages.len());
            self.pages.resize_with(page + 1, Vec::new);
        }
        let page = &mut self.pages[page];
        match Self::search(page, offset.partition) {
            Ok(at) if page[at].offset == offset.offset => {
                page[at] = Offset { moved_wall_ms: page[at].moved_wall_ms, ..offset };
            }
            Ok(at) => page[at] = offset,
            Err(at) => page.insert(at, offset),
        }
    }

    fn iter(&self) -> impl Iterator<Item = &Offset> {
        self.pages.iter().flatten()
    }

    fn shrink_to_fit(&mut self) {
        self.pages.iter_mut().for_each(Vec::shrink_to_fit);
    }

    /// Whether these offsets are for the topic that now has their name, and not for a deleted one.
    fn belong_to(&self, topic: Option<Topic>) -> bool {
        topic.is_some_and(|topic| self.id.is_nil() || self.id == topic.id)
    }

    /// Returns whether any offsets are left.
    fn trim(&mut self) -> bool {
        while self.pages.pop_if(|page| page.is_empty()).is_some() {}
        !self.pages.is_empty() || !self.staged.is_empty()
    }

    /// Removes all offsets, staged ones too, and writes their tombstones. Returns false, as none are left.
    fn erase<W>(&mut self, turn: &mut Turn<W>, topic: &str) -> bool {
        for partition in std::mem::take(&mut self.staged).into_keys().filter(|&partition| self.get(partition).is_none())
        {
            turn.output.records.tombstone(turn.group_id, Key::Offset { topic, partition });
        }
        self.erase_where(turn, topic, |_| true)
    }

    /// Removes offsets and writes their tombstones, sparing partitions with a staged one. Returns whether any are left.
    fn erase_where<W>(&mut self, turn: &mut Turn<W>, topic: &str, mut doomed: impl FnMut(&Offset) -> bool) -> bool {
        for page in &mut self.pages {
            for offset in page.extract_if(.., |offset| doomed(offset) && !self.staged.contains_key(&offset.partition)) {
                turn.output.records.tombstone(turn.group_id, Key::Offset { topic, partition: offset.partition });
            }
        }
        self.trim()
    }
}

/// One group's offsets, by topic name.
#[derive(Default)]
pub(crate) struct Offsets {
    topics: Map<TopicOffsets>,
}

impl Offsets {
    pub fn is_empty(&self) -> bool {
        self.topics.is_empty()
    }

    pub fn len(&self) -> usize {
        self.topics.values().flat_map(|topic| &topic.pages).map(Vec::len).sum()
    }

    /// Where to insert offsets for this topic, live or in replay. Those of an earlier topic of that name go.
    pub fn topic_mut(&mut self, name: &str, id: Uuid) -> &mut TopicOffsets {
        let known = self.topics.get_index_of(name.as_bytes());
        let index = known.unwrap_or_else(|| self.topics.insert_full(keep(name), TopicOffsets::default()).0);
        let topic = &mut self.topics[index];
        if !id.is_nil() && topic.id != id {
            if !topic.id.is_nil() {
                *topic = TopicOffsets::default();
            }
            topic.id = id;
        }
        topic
    }

    /// Returns whether there was such an offset.
    pub fn remove(&mut self, name: &str, partition: i32) -> bool {
        let Some(topic) = self.topics.get_mut(name.as_bytes()) else { return false };
        let was_staged = topic.staged.remove(&partition).is_some();
        let was_committed = topic.locate(partition).map(|(page, at)| topic.pages[page].remove(at)).is_some();
        if !topic.trim() {
            self.topics.swap_remove(name.as_bytes());
        }
        was_staged || was_committed
    }

    pub fn erase<W>(&mut self, turn: &mut Turn<W>) {
        self.topics.retain(|name, topic| topic.erase(turn, name));
    }

    pub fn erase_where<W>(&mut self, turn: &mut Turn<W>, mut doomed: impl FnMut(&str, &Offset) -> bool) {
        self.topics.retain(|name, topic| topic.erase_where(turn, name, |offset| doomed(name, offset)));
    }

    /// Those of the topics that exist now.
    pub fn current<'a>(
        &'a self,
        metadata: &dyn Metadata,
    ) -> impl Iterator<Item = (&'a StrBytes, impl Iterator<Item = &'a Offset> + use<'a>)> {
        let current = self.topics.iter().filter(|(name, topic)| topic.belong_to(metadata.topic(name)));
        current.map(|(name, topic)| (name, topic.iter()))
    }

    pub fn last_commit_wall_ms(&self, topic: &str, partitions: &[i32]) -> Option<i64> {
        let topic = self.topics.get(topic.as_bytes())?;
        partitions.iter().filter_map(|partition| Some(topic.get(*partition)?.commit_wall_ms)).max()
    }

    /// Erases the offsets of those `suspects` that are gone, or were made anew.
    pub fn drop_deleted_topics<'a, W>(&mut self, turn: &mut Turn<W>, suspects: impl IntoIterator<Item = &'a str>) {
        let mut lost = Lost::default();
        for name in suspects {
            let Some(topic) = self.topics.get_mut(name.as_bytes()) else { continue };
            if topic.belong_to(turn.metadata.topic(name)) {
                // They were committed to its successor, before the news came.
                turn.holders.note(name, turn.group_id);
                continue;
            }
            topic.iter().for_each(|offset| _ = lost.add(name, offset.partition));
            topic.erase(turn, name);
            self.topics.swap_remove(name.as_bytes());
        }
        lost.note_deleted(turn, None);
    }

    pub fn shrink_to_fit(&mut self) {
        self.topics.shrink_to_fit();
        self.topics.values_mut().for_each(TopicOffsets::shrink_to_fit);
    }
}
