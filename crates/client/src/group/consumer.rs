//! A consumer in a group.

use std::time::Duration;

use anyhow::Result;
use kafka_protocol::ResponseError;

use super::{Member, Membership, was_dropped};
use crate::{Client, Consumed, Offsets, Position, Reader, refusal};

/// It commits its reader's positions. To have records come again, move a position back before the next call.
pub struct Consumer {
    pub member: Member,
    pub reader: Reader,
    /// Where it starts a partition for which the group has no offset.
    pub start: Position,
    /// Whether it commits before it gives up partitions, and before it leaves.
    pub commits: bool,
    committed: Offsets,
}

impl Consumer {
    pub fn new(client: &Client, membership: Membership, start: Position) -> Self {
        let (member, reader) = (Member::new(client, membership), Reader::new(client));
        Self { member, reader, start, commits: true, committed: Offsets::new() }
    }

    /// Does what the group is owed, then returns the next records, or none after at most about `wait`.
    pub async fn poll(&mut self, wait: Duration) -> Result<Vec<Consumed>> {
        if self.member.until_heartbeat().is_zero() {
            self.member.heartbeat().await?;
        }
        if self.member.must_rebalance() {
            self.commit_if_wanted().await?;
            self.member.assignment.clear();
            let generation = self.member.generation;
            self.member.rebalance().await?;
            // Another member may have read on meanwhile, unless this one kept its partitions throughout.
            if generation == 0 || self.commits {
                self.reader.positions.clear();
            }
        }
        self.follow_assignment().await?;
        self.reader.poll(wait.min(self.member.until_heartbeat())).await
    }

    /// Commits the positions that have moved. Returns false if the group had gone on without this member.
    pub async fn commit(&mut self) -> Result<bool> {
        loop {
            let is_due = |partition, offset| {
                self.member.assignment.contains(partition) && self.committed.get(partition) != Some(offset)
            };
            let due = self.reader.positions.iter().filter(|(partition, offset)| is_due(*partition, *offset));
            let due: Offsets = due.map(|(partition, offset)| (partition.clone(), *offset)).collect();
            if due.is_empty() {
                return Ok(self.member.generation != 0);
            }
            match self.member.commit(&due).await {
                Ok(()) => self.committed.extend(due),
                Err(error) if refusal(&error) == Some(ResponseError::StaleMemberEpoch) => {
                    self.member.heartbeat().await?
                }
                Err(error) if was_dropped(&error) || refusal(&error) == Some(ResponseError::RebalanceInProgress) => {
                    self.member.heartbeat().await?;
                    return Ok(false);
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Commits and leaves.
    pub async fn close(&mut self, reason: &str) -> Result<()> {
        let committed = self.commit_if_wanted().await;
        committed.and(self.member.leave(reason).await)
    }

    async fn commit_if_wanted(&mut self) -> Result<()> {
        if self.commits { self.commit().await.map(drop) } else { Ok(()) }
    }

    async fn follow_assignment(&mut self) -> Result<()> {
        let (assignment, positions) = (&self.member.assignment, &mut self.reader.positions);
        positions.retain(|partition, _| assignment.contains(partition));
        if positions.len() == assignment.len() {
            return Ok(());
        }
        self.committed = self.member.client.fetch_offsets(&self.member.membership.group, true).await?;
        let mut unread = Vec::new();
        for partition in assignment {
            match self.committed.get(partition) {
                _ if positions.contains_key(partition) => {}
                Some(offset) => _ = positions.insert(partition.clone(), *offset),
                None => unread.push(partition.clone()),
            }
        }
        self.reader.seek(&unread, self.start).await
    }
}
