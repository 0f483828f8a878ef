//! Who may do what, by the rules of Kafka's StandardAuthorizer. What each API needs stands in the table in `api`.

mod acl;
mod decisions;
mod denials;
mod index;
mod network;
mod terms;

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

pub use acl::{Acl, Filter};
pub use decisions::LastDecisions;
pub use denials::Denials;
use denials::shown;
use foldhash::HashSet;
use index::Index;
use kohort_settings::{Settings, keys};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
pub use terms::{CLUSTER, Operation, Operations, Pattern, Permission, Resource};

use crate::broker::Broker;
use crate::wire::ErrorCode;

/// Stored ACLs are followed even while it is off, though they then decide nothing.
pub struct Authorizer {
    pub is_on: bool,
    super_users: HashSet<String>,
    /// What everyone may do to a resource that no ACL applies to.
    without_acls: Operations,
    acls: RwLock<Index>,
    generation: AtomicU64,
    denials: Mutex<Denials>,
}

impl Authorizer {
    pub fn new(settings: &Settings) -> Self {
        Self {
            is_on: !settings.get(keys::AUTHORIZER_CLASS_NAME).is_empty(),
            super_users: settings.super_users().into_iter().collect(),
            without_acls: if settings.get(keys::ALLOW_EVERYONE_IF_NO_ACL_FOUND) { Operations::MAX } else { 0 },
            acls: RwLock::default(),
            generation: AtomicU64::new(1),
            denials: Mutex::default(),
        }
    }

    pub fn acls(&self) -> RwLockReadGuard<'_, Index> {
        self.acls.read()
    }

    /// Rises with every change of the ACLs, so a decision holds for as long as this does. Never 0.
    pub fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    /// Adds the ACLs that are `true`, and removes the others, all at one moment.
    pub fn apply(&self, changes: BTreeMap<Acl, bool>) {
        if !changes.is_empty() {
            let mut acls = self.acls.write();
            changes.into_iter().for_each(|(acl, is_present)| acls.set(acl, is_present));
            self.generation.fetch_add(1, Ordering::Release);
        }
    }

    pub fn access<'a>(&'a self, principal: &'a str, address: IpAddr) -> Access<'a> {
        let is_bound = self.is_on && !self.super_users.contains(principal);
        Access(is_bound.then(|| Bound { authorizer: self, principal, address: address.to_canonical(), last: None }))
    }
}

impl Broker {
    /// What `principal` may do from `address`.
    pub fn access<'a>(&'a self, principal: &'a str, address: IpAddr) -> Access<'a> {
        self.catalog.authorizer.access(principal, address)
    }
}

/// What one caller may do.
#[derive(Clone, Copy)]
pub struct Access<'a>(Option<Bound<'a>>);

/// A caller that is subject to ACLs.
#[derive(Clone, Copy)]
struct Bound<'a> {
    authorizer: &'a Authorizer,
    principal: &'a str,
    address: IpAddr,
    last: Option<&'a LastDecisions>,
}

impl<'a> Access<'a> {
    pub const UNLIMITED: Self = Self(None);

    /// `last` must be this caller's own.
    pub fn remembering(self, last: &'a LastDecisions) -> Self {
        Self(self.0.map(|bound| Bound { last: Some(last), ..bound }))
    }

    /// There is no authorizer, or the caller is a super user.
    pub fn is_unlimited(self) -> bool {
        self.0.is_none()
    }

    fn operations(self, resource: Resource, name: &str) -> Operations {
        let Some(Bound { authorizer, principal, address, last }) = self.0 else { return Operations::MAX };
        let decide =
            || authorizer.acls().operations(resource, name, principal, address).unwrap_or(authorizer.without_acls);
        last.map_or_else(decide, |last| last.get(resource, name, authorizer.generation(), decide))
    }

    /// For what is only left out of a list, or could be allowed in another way. A no is not logged.
    pub fn may(self, operation: Operation, resource: Resource, name: &str) -> bool {
        self.operations(resource, name) & operation.bit() != 0
    }

    /// For what the caller asked for by name, in the request called `action`. The error does not name the resource.
    pub fn require(self, action: &str, operation: Operation, resource: Resource, name: &str) -> Result<(), ErrorCode> {
        let Some(Bound { authorizer, principal, address, .. }) =
            self.0.filter(|_| !self.may(operation, resource, name))
        else {
            return Ok(());
        };
        let (principal, name) = (shown(principal), shown(name));
        let admitted = authorizer.denials.lock().admit(Instant::now(), (principal, address, operation, resource, name));
        if let Some(left_out) = admitted {
            let earlier =
                if left_out > 0 { format!(" ({left_out} earlier denials were not logged)") } else { String::new() };
            tracing::info!(
                "denied {action} to {principal:?} from {address}: \
                 it needs {operation:?} on {resource:?} {name:?}{earlier}"
            );
        }
        Err(ErrorCode::new(
            resource.denial(),
            format_args!("{resource:?} authorization failed: the caller lacks {operation:?}."),
        ))
    }

    /// The field of a reply that lists authorized operations.
    pub fn listed(self, is_asked: bool, resource: Resource, name: &str) -> i32 {
        match is_asked {
            false => i32::MIN,
            true if resource == Resource::Cluster && !self.may(Operation::Describe, resource, name) => 0,
            true => (self.operations(resource, name) & resource.operations()) as i32,
        }
    }

    /// Whether there is a name under which it could write to a topic, which earns it a producer id.
    pub fn may_write_some_topic(self) -> bool {
        // No topic has this name, so only a wildcard applies to it.
        self.may(Operation::Write, Resource::Topic, "")
            || self.0.is_some_and(|bound| bound.authorizer.acls().allows_some_write(bound.principal, bound.address))
    }
}
