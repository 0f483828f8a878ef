//! What leaves a partition: whole segments by retention, and superseded records by compaction.

mod compaction;
mod offset_map;
mod pass;
mod retention;

pub(crate) use compaction::Progress;
pub use compaction::{Compaction, Trigger};
pub use retention::Retention;
