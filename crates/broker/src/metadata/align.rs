//! A shard's leader opens and drops its partitions to match the topics: all of them when its reign begins, and then
//! as each change comes. Only an applied drop removes files.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kohort_cluster::Reign;
use kohort_log::{Command, ShardId};
use tokio::sync::watch;

use super::follow::Books;
use super::{Catalog, Topic};
use crate::clock::wall_ms;
use crate::groups::HISTORY_ID;
use crate::shards::writes::Proposal;

/// A shard that takes longer has trouble of its own, which its clients then hear of.
const PATIENCE: Duration = Duration::from_secs(2);

/// Counts a proposal until it is applied or dropped.
struct Aligning(watch::Sender<usize>);

impl Drop for Aligning {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Catalog {
    /// Aligns the whole shard, and from then on each change, for as long as the reign lasts.
    pub fn align(&self, reign: &Arc<Reign>) -> Proposal {
        let books = &mut *self.books.lock();
        books.reigns.insert(reign.shard, reign.clone());
        let open = self.shards.store.shard(reign.shard).partitions().into_iter().map(|partition| partition.id());
        let mut commands: Vec<_> = open
            .filter(|id| id.topic != HISTORY_ID && !self.by_id.contains_key(&id.topic))
            .map(|partition| Command::Drop { partition })
            .collect();
        for topic in books.names.values() {
            commands.extend(self.openings(topic, |shard| shard == reign.shard).map(|(_, command)| command));
        }
        commands.push(Command::Barrier);
        Proposal::new(reign, &commands)
    }

    pub(super) fn align_changes(&self, books: &mut Books, live: &[Arc<Topic>], deleted: &[Arc<Topic>]) {
        books.reigns.retain(|_, reign| !reign.is_over());
        let is_led = |shard| books.reigns.contains_key(&shard);
        let drops = deleted.iter().flat_map(|topic| topic.places()).filter(|(shard, _)| is_led(*shard));
        let drops = drops.map(|(shard, partition)| (shard, Command::Drop { partition }));
        let mut entries = BTreeMap::<_, Vec<_>>::new();
        for (shard, command) in drops.chain(live.iter().flat_map(|topic| self.openings(topic, is_led))) {
            entries.entry(shard).or_default().push(command);
        }
        for (shard, commands) in entries {
            self.aligning.send_modify(|count| *count += 1);
            let aligning = Aligning(self.aligning.clone());
            // What is refused is done by the next reign.
            let _ = books.reigns[&shard].propose(wall_ms(), &commands, Box::new(move |_| drop(aligning)));
        }
    }

    fn openings(
        &self,
        topic: &Topic,
        is_wanted: impl Fn(ShardId) -> bool,
    ) -> impl Iterator<Item = (ShardId, Command<'static>)> {
        let rolling = topic.rolling();
        // While an earlier change is on its way, the shard does not show what it will have.
        let is_settled = *self.aligning.borrow() == 0;
        let is_open = move |shard, id| {
            is_settled && self.shards.store.shard(shard).partition(id).is_some_and(|open| open.rolling() == rolling)
        };
        let missing = topic.places().filter(move |&(shard, id)| is_wanted(shard) && !is_open(shard, id));
        missing.map(move |(shard, partition)| (shard, Command::Open { partition, rolling }))
    }

    /// Waits until the partitions that this node leads match the topics.
    pub async fn aligned(&self) {
        let _ = tokio::time::timeout(PATIENCE, self.aligning.subscribe().wait_for(|&count| count == 0)).await;
    }
}
