//! The stored SCRAM credentials.

use std::collections::BTreeMap;
use std::sync::Arc;

use kohort_security::sasl::scram::{Credential, Hash};
use parking_lot::RwLock;

use super::Change;
use crate::Error;
use crate::broker::Broker;
use crate::wire::{ErrorCode, ResponseError};

const MAX_CREDENTIALS: usize = 100_000;

/// `None` deletes a credential.
pub(super) type Changes = BTreeMap<(String, Hash), Option<Credential>>;

#[derive(Default)]
pub struct ScramUsers(RwLock<BTreeMap<(String, Hash), Credential>>);

impl ScramUsers {
    pub fn get(&self, name: &str, hash: Hash) -> Option<Credential> {
        self.0.read().get(&(name.to_owned(), hash)).cloned()
    }

    /// In order.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.0.read().keys().map(|(name, _)| name.clone()).collect();
        names.dedup();
        names
    }

    /// With `is_whole`, what `changes` does not name is gone.
    pub(super) fn apply(&self, changes: Changes, is_whole: bool) {
        let users = &mut *self.0.write();
        if is_whole {
            users.clear();
        }
        for (key, credential) in changes {
            match credential {
                Some(credential) => users.insert(key, credential),
                None => users.remove(&key),
            };
        }
    }
}

impl Change<'_> {
    /// `None` deletes the credential.
    pub fn set_scram_user(&mut self, name: &str, hash: Hash, credential: Option<Credential>) -> Result<(), ErrorCode> {
        let users = &self.catalog.scram_users;
        let is_new = users.get(name, hash).is_none();
        if is_new && credential.is_none() {
            let message = "Attempt to delete a user credential that does not exist";
            return Err(ErrorCode::new(ResponseError::ResourceNotFound, message));
        }
        if is_new && users.0.read().len() + self.scram_users.len() >= MAX_CREDENTIALS {
            let message = format!("The limit is {MAX_CREDENTIALS} SCRAM credentials.");
            return Err(ErrorCode::new(ResponseError::PolicyViolation, message));
        }
        self.scram_users.insert((name.to_owned(), hash), credential);
        Ok(())
    }
}

impl Broker {
    /// Only a cluster with no SCRAM user gets them, so a restart undoes no change.
    pub async fn add_first_users(self: &Arc<Self>, users: &[(String, Hash, Credential)]) -> Result<(), Error> {
        let is_needed = || !users.is_empty() && self.catalog.scram_users.0.read().is_empty();
        while is_needed() {
            let add = |change: &mut Change| {
                let mut users = users.iter().filter(|_| is_needed());
                users.try_for_each(|(name, hash, credential)| {
                    change.set_scram_user(name, *hash, Some(credential.clone()))
                })
            };
            if let Ok(Err(refusal)) = self.change_metadata(0, false, add).await {
                return Err(Error::Other(refusal.message.unwrap_or_default().to_string()));
            }
        }
        Ok(())
    }
}
