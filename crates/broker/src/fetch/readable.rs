//! The topics that a session's consumer may read, so that a fetch need not ask again for each partition.

use foldhash::HashSet;
use uuid::Uuid;

use super::session::{Session, TopicKey};
use crate::access::{CLUSTER, Operation, Resource};
use crate::dispatch::Call;
use crate::metadata::Topic;
use crate::wire::ErrorCode;

#[derive(Default)]
pub struct Readable {
    /// The request has a replica's id. Kafka then asks for ClusterAction in place of Read.
    pub is_for_replica: bool,
    topics: HashSet<Uuid>,
    /// What `topics` holds for: the ACLs' generation, the connection, and `is_for_replica`.
    grounds: (u64, u64, bool),
}

impl Readable {
    /// A name is judged whether or not it exists. An id that is no topic's is left to be refused as unknown.
    pub(super) fn check(&mut self, call: &Call, key: &TopicKey, topic: Option<&Topic>) -> Result<(), ErrorCode> {
        if !call.broker.catalog.authorizer.is_on || topic.is_some_and(|topic| self.topics.contains(&topic.id)) {
            return Ok(());
        }
        let allowed = match (key, topic) {
            _ if self.is_for_replica => call.require(Operation::ClusterAction, Resource::Cluster, CLUSTER),
            (_, Some(topic)) => call.require(Operation::Read, Resource::Topic, &topic.name),
            (TopicKey::Name(name), None) => call.require(Operation::Read, Resource::Topic, name),
            (TopicKey::Id(_), None) => Ok(()),
        };
        allowed.map_err(|_| Resource::Topic.denial())?;
        self.topics.extend(topic.map(|topic| topic.id));
        Ok(())
    }
}

impl Session {
    /// Makes every slot due if the ACLs or the caller have changed, so that even an idle partition tells of a denial.
    pub(super) fn follow_acls(&mut self, call: &Call) {
        let (authorizer, readable) = (&call.broker.catalog.authorizer, &mut self.readable);
        let grounds = (authorizer.generation(), call.client.id, readable.is_for_replica);
        // The second keeps topics that the session has forgotten from piling up.
        if authorizer.is_on && (readable.grounds != grounds || readable.topics.len() > 2 * self.slots.len()) {
            readable.topics.clear();
            readable.grounds = grounds;
            for (key, slot) in self.slots.iter_mut().filter(|(_, slot)| !slot.is_due) {
                slot.is_due = true;
                self.due.push_back(key.clone());
            }
        }
    }
}
