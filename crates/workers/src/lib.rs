//! Starts and reads the worker programs of `tests/clients`: consumers of real Kafka client libraries.
//!
//! It knows nothing of Kohort or of Kafka's protocol, so the tests and the benchmark treat every broker alike. It
//! sets no deadlines: callers bound their own waits.

mod event;
mod group;
mod options;

pub use event::{Event, Report};
pub use group::{Group, WorkerId};
pub use options::{Client, Commit, Mode, Options};
