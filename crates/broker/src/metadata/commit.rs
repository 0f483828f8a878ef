//! Committing a change through the metadata shard's leader, which Kafka calls the controller.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kohort_cluster::{NodeState, Unreachable};
use kohort_log::batch::Builder;
use kohort_log::{Command, ShardId};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout, timeout_at};

use super::Topic;
use super::change::Change;
use super::records::{self, Key, StoredTopic};
use crate::broker::Broker;
use crate::shards::leadership::next_reign;
use crate::shards::writes::{self, Proposal, WriteError};
use crate::wire::{ErrorCode, ResponseError};
use crate::{calls, clock};

const RETRY: Duration = Duration::from_millis(20);
/// How long a change that is committed waits for the other nodes to know of it.
const SETTLE: Duration = Duration::from_secs(2);

/// What one node asks of another about the metadata.
#[derive(Serialize, Deserialize)]
pub enum Call {
    /// Of the controller: where the partition ends.
    End,
    /// Of the controller: to append `batch`, if the partition ends at `offset`.
    Append { offset: i64, batch: Bytes },
    /// Of any node: to answer once it has acted on the records before this offset.
    Settle(i64),
}

#[derive(Serialize, Deserialize)]
pub enum Answer {
    End(i64),
    /// Nothing was done: another change came first, or the node is not the controller.
    Again,
    InDoubt,
}

impl Broker {
    /// Drafts a change with `draft`, as often as others overtake it, and commits it unless `validate_only`. Returns
    /// what the last draft did, once every running node knows the change.
    pub async fn change_metadata<T>(
        self: &Arc<Self>,
        timeout_ms: i32,
        validate_only: bool,
        mut draft: impl FnMut(&mut Change) -> T,
    ) -> Result<T, ErrorCode> {
        let (deadline, mut has_acls) = (writes::deadline(timeout_ms), false);
        let commit = async {
            let _turn = self.catalog.changing.lock().await;
            loop {
                self.sync_metadata().await;
                let ((drafted, news), append) = self.catalog.draft(|change| {
                    let drafted = draft(change);
                    has_acls = !change.acls.is_empty();
                    (drafted, change.news_of_topics())
                });
                let Some(append) = append.filter(|_| !validate_only) else { return Some((drafted, None)) };
                match self.ask_controller(append).await {
                    Ok(Answer::End(end)) => {
                        // Only here, though every node takes the change in.
                        for (verb, topic) in news {
                            tracing::info!("{verb} topic {}: partitions {}", topic.name.as_str(), topic.shards.len());
                        }
                        return Some((drafted, Some(end)));
                    }
                    Ok(Answer::Again) => {}
                    Ok(Answer::InDoubt) | Err(Unreachable) => return None,
                }
            }
        };
        let Ok(Some((drafted, end))) = timeout_at(deadline, commit).await else {
            return Err(ErrorCode::new(ResponseError::RequestTimedOut, "The change may or may not have been stored."));
        };
        // A node that lags on topics only delays its clients, but one that lags on ACLs lets in what is now denied.
        while let Some(end) = end
            && !timeout(SETTLE, self.settle(end)).await.unwrap_or(false)
            && has_acls
        {
            if timeout_at(deadline, sleep(RETRY)).await.is_err() {
                let message = "The change is stored, but a running node does not know it yet.";
                return Err(ErrorCode::new(ResponseError::RequestTimedOut, message));
            }
        }
        Ok(drafted)
    }

    /// Waits until this node knows every change that was committed before now.
    pub async fn sync_metadata(&self) {
        let mut views = self.shards.views();
        loop {
            let controller = views.borrow_and_update().shard(ShardId::METADATA).leader;
            tokio::select! {
                answer = self.ask_controller(Call::End) => if let Ok(Answer::End(end)) = answer {
                    return self.reach_metadata(end).await;
                },
                // A controller that is cut off would keep us waiting long after another has taken over.
                _ = async { views.wait_for(|view| view.shard(ShardId::METADATA).leader != controller).await.is_ok() } => continue,
            }
            let _ = timeout(RETRY, views.changed()).await;
        }
    }

    /// Returns whether every running node has taken in the records before `end`.
    async fn settle(self: &Arc<Self>, end: i64) -> bool {
        let knows = move |answer| matches!(answer, Answer::End(known) if known >= end);
        let mut calls = JoinSet::new();
        for node in self.shards.view().nodes.iter().filter(|node| node.is_serving && node.state != NodeState::Down) {
            let (broker, id) = (self.clone(), node.profile.id);
            if id != self.shards.node_id {
                let call = calls::Call::Metadata(Call::Settle(end));
                calls.spawn(async move { broker.call::<Answer>(id, &call).await.is_ok_and(knows) });
            }
        }
        let mut all_know = knows(self.answer_metadata(Call::Settle(end)).await);
        while let Some(knows) = calls.join_next().await {
            all_know &= knows.unwrap_or(false);
        }
        all_know
    }

    async fn ask_controller(&self, call: Call) -> Result<Answer, Unreachable> {
        match self.shards.view().shard(ShardId::METADATA).leader {
            Some(controller) => self.call(controller, &calls::Call::Metadata(call)).await,
            None => Ok(Answer::Again),
        }
    }

    /// Has the other nodes sent here in each of this node's reigns over the metadata.
    pub async fn control_metadata(self: Arc<Self>) {
        let mut reigns = self.shards.reigns(ShardId::METADATA);
        while let Some(reign) = next_reign(&mut reigns).await {
            reign.announce();
            reign.ended().await;
        }
    }

    pub async fn answer_metadata(&self, call: Call) -> Answer {
        let end = || Answer::End(self.catalog.partition().map_or(0, |partition| partition.bounds().end));
        match (call, self.shards.reign(ShardId::METADATA)) {
            (Call::Settle(offset), _) => {
                let _ = timeout(SETTLE, self.reach_metadata(offset)).await;
                self.catalog.aligned().await;
                Answer::End(self.catalog.offset())
            }
            (Call::End, Some(reign)) if reign.confirm().await => end(),
            (Call::Append { offset, batch }, Some(reign)) => {
                let partition = records::PARTITION;
                let commands = [
                    Command::Open { partition, rolling: records::ROLLING },
                    Command::AppendAt { partition, offset, batch: &batch },
                ];
                match Proposal::new(&reign, &commands).applied().await.as_deref() {
                    Ok([Ok(_)]) => end(),
                    Ok(_) | Err(WriteError::Refused) => Answer::Again,
                    Err(_) => Answer::InDoubt,
                }
            }
            _ => Answer::Again,
        }
    }
}

impl super::Catalog {
    fn draft<T>(&self, draft: impl FnOnce(&mut Change) -> T) -> (T, Option<Call>) {
        let books = self.books.lock();
        let mut change = Change::new(self, &books);
        let drafted = draft(&mut change);
        (drafted, change.batch().map(|batch| Call::Append { offset: self.offset(), batch }))
    }
}

impl Change<'_> {
    /// What it does to which topics. Those that a new cluster begins with are no news.
    fn news_of_topics(&self) -> Vec<(&'static str, Arc<Topic>)> {
        let news = |(id, topic): (&_, &Option<Arc<Topic>>)| match (self.catalog.topic_by_id(*id), topic.clone()) {
            (None, topic) => Some(("created", topic?)),
            (Some(old), None) => Some(("deleted", old)),
            (Some(old), Some(topic)) => (old.shards.len() != topic.shards.len()).then_some(("grew", topic)),
        };
        self.topics.iter().filter(|_| self.catalog.offset() > 0).filter_map(news).collect()
    }

    fn batch(&self) -> Option<Bytes> {
        let mut batch = Builder::default();
        for (&id, topic) in &self.topics {
            let stored = topic.as_ref().map(|topic| StoredTopic {
                name: topic.name.to_string(),
                shards: topic.shards.clone(),
                overrides: topic.overrides.clone(),
                created_at_ms: topic.created_at_ms,
            });
            records::put(&mut batch, &Key::Topic(id), stored.as_ref());
        }
        for (owner, overrides) in &self.configs {
            records::put(&mut batch, &Key::Configs(owner.clone()), Some(overrides).filter(|kept| !kept.is_empty()));
        }
        for (acl, is_present) in &self.acls {
            records::put(&mut batch, &Key::Acl(acl.clone()), is_present.then_some(&true));
        }
        for ((name, hash), credential) in &self.scram_users {
            records::put(&mut batch, &Key::ScramUser(name.clone(), *hash), credential.as_ref());
        }
        if let Some(next) = &self.next_producer_id {
            records::put(&mut batch, &Key::ProducerIds, Some(next));
        }
        (!batch.is_empty()).then(|| Bytes::copy_from_slice(batch.finish(clock::wall_ms())))
    }
}
