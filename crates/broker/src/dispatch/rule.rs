//! What an API's caller must be allowed, as its row in the table says.
//!
//! | In the row | Who checks it |
//! |---|---|
//! | `Alter Cluster`, `Read Group(group_id)` | Dispatch, before the handler runs. A denial refuses the whole request. |
//! | `Read Topic(each)` | The handler, with [`Call::require`] or [`Call::may`], for each one that it names or lists. |
//! | `[]` | Nobody: it needs no ACL. |

use uuid::Uuid;

use super::Call;
use crate::access::{Access, CLUSTER, Operation, Resource};
use crate::wire::{ErrorCode, ResponseError, resource_types};

pub type Need = (Operation, Resource);

/// The resource's name, if dispatch is to check this need.
macro_rules! name_in {
    ($request:ident Cluster) => {
        Some($crate::access::CLUSTER)
    };
    ($request:ident $resource:ident each) => {
        None
    };
    ($request:ident $resource:ident $field:ident) => {
        Some($request.$field.as_str())
    };
}
pub(crate) use name_in;

impl Call<'_> {
    pub fn access(&self) -> Access<'_> {
        self.broker.access(self.client.principal(), self.client.address.ip()).remembering(&self.client.last_decisions)
    }

    /// See [`Access::require`].
    pub fn require(&self, operation: Operation, resource: Resource, name: &str) -> Result<(), ErrorCode> {
        self.access_for((operation, resource)).require(self.api.name, operation, resource, name)
    }

    /// See [`Access::may`].
    pub fn may(&self, operation: Operation, resource: Resource, name: &str) -> bool {
        self.access_for((operation, resource)).may(operation, resource, name)
    }

    /// For a resource that has configs, with its type as those APIs number it. The rest are the cluster's.
    pub fn require_config(&self, operation: Operation, kind: i8, name: &str) -> Result<(), ErrorCode> {
        match kind {
            resource_types::TOPIC => self.require(operation, Resource::Topic, name),
            resource_types::GROUP => self.require(operation, Resource::Group, name),
            _ => self.require(operation, Resource::Cluster, CLUSTER),
        }
    }

    /// For a topic that the same operation on the cluster would also allow.
    pub fn require_on_topic_or_cluster(&self, operation: Operation, name: &str) -> Result<(), ErrorCode> {
        if self.may(operation, Resource::Cluster, CLUSTER) {
            Ok(())
        } else {
            self.require(operation, Resource::Topic, name)
        }
    }

    /// Takes out of a request's `topics` those that the coordinator must not see, each with its error. `key` gives a
    /// topic's name, or its id.
    pub fn take_denied<T>(
        &self,
        operation: Operation,
        topics: &mut Vec<T>,
        key: impl Fn(&T) -> Result<&str, Uuid>,
    ) -> Vec<(T, ResponseError)> {
        let (mut errors, catalog) = (Vec::new(), &self.broker.catalog);
        if self.access().is_unlimited() {
            return Vec::new();
        }
        let check = |topic: &T| match key(topic) {
            Ok(name) => self.require(operation, Resource::Topic, name),
            Err(id) => self.require(
                operation,
                Resource::Topic,
                &catalog.topic_by_id(id).ok_or(ResponseError::UnknownTopicId)?.name,
            ),
        };
        let denied: Vec<_> =
            topics.extract_if(.., |topic| check(topic).map_err(|error| errors.push(error.kind())).is_err()).collect();
        denied.into_iter().zip(errors).collect()
    }

    fn access_for(&self, need: Need) -> Access<'_> {
        debug_assert!(self.api.rule.contains(&need), "the row of {} lacks {need:?}", self.api.name);
        self.access()
    }
}
