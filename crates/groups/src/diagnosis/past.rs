//! Findings that rest on a group's recent history.

use kohort_views::{Event, Finding, Group};

/// How far back from the group's `seen_at_ms` [`findings`] looks.
pub const WINDOW_MS: i64 = 30 * 60 * 1000;

/// `recent` is the group's history since [`WINDOW_MS`] ago.
pub fn findings(_group: &Group, _recent: &[Event]) -> Vec<Finding> {
    Vec::new()
}
