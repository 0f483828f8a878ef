//! Drafting changes to the ACLs.

use std::sync::Arc;

use super::Change;
use crate::access::{Acl, Filter};
use crate::wire::{ErrorCode, ResponseError};

/// The most that one request may add or remove, as on Kafka.
pub const MAX_CHANGED_ACLS: usize = 10_000;
/// The most in all.
const MAX_ACLS: usize = 1_000_000;
/// The most in a reply to DeleteAcls, where each filter lists all that it selects.
const MAX_LISTED_ACLS: usize = 10 * MAX_CHANGED_ACLS;

impl Change<'_> {
    /// One that exists is no error.
    pub fn create_acl(&mut self, acl: Acl) -> Result<(), ErrorCode> {
        let stored = self.catalog.authorizer.acls();
        if stored.contains(&acl) {
            return Ok(());
        }
        if stored.len() + self.acls.len() >= MAX_ACLS {
            return Err(ErrorCode::new(
                ResponseError::PolicyViolation,
                format!("There may be {MAX_ACLS} ACLs in all."),
            ));
        }
        self.acls.insert(acl, true);
        Ok(())
    }

    /// Deletes all that `filter` selects, or none.
    pub fn delete_acls(&mut self, filter: &Filter) -> Result<Vec<Arc<Acl>>, ErrorCode> {
        let selected = self.catalog.authorizer.acls().select(filter);
        self.listed_acls += selected.len();
        let more = || selected.iter().filter(|acl| !self.acls.contains_key(&***acl)).count();
        if self.listed_acls > MAX_LISTED_ACLS || self.acls.len() + more() > MAX_CHANGED_ACLS {
            let message = format!("A request may delete {MAX_CHANGED_ACLS} ACLs. Use narrower filters.");
            return Err(ErrorCode::new(ResponseError::InvalidRequest, message));
        }
        self.acls.extend(selected.iter().map(|acl| (Acl::clone(acl), false)));
        Ok(selected)
    }
}
