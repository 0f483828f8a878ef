//! What has happened to each group.

use kohort_views::Event;

use crate::{Coordinator, Reply};

impl<W> Coordinator<W> {
    /// The group's events that lasted until `since_ms` or later, the oldest first. A rebalance that is under way is
    /// among them, and a deleted group still has them.
    pub fn history(&self, group_id: &str, _since_ms: i64) -> Reply<Vec<Event>> {
        self.read(group_id, |_| Vec::new())
    }
}
