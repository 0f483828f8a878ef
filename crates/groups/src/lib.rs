//! The group coordinator, as a pure state machine.
//!
//! Internal to the `kohort` crate: its API promises nothing.
//!
//! It must not know about tokio, files, sockets, clocks or any randomness but its seed. Time and topics come in with
//! each step; records, replies and events go out as data.
//!
//! # How a host drives it
//!
//! There is one [`Coordinator`] for each `__consumer_offsets` partition, behind a lock. [`partition_for`] says which
//! one has a group.
//!
//! 1. **Load.** Give a [`Loader`] every record of the partition and of its history, then call [`Loader::loaded`]. Until then, answer
//!    with [`Refuse::refuse`].
//! 2. **Step.** Under the lock, call the request's method with a [`Step`]. JoinGroup, SyncGroup and a held Heartbeat
//!    take a waiter `W`, which comes back with its answer in [`Output::released`]. The others return their reply.
//! 3. **Write.** Still under the lock, queue [`Output::records`], if any, as one batch of any size, and
//!    [`Output::history`] as another for a partition of its own. They are one atomic write. Then clear them. Writes
//!    must reach the log in order. Keep the number of the last one committed.
//! 4. **Reply.** Send each [`Reply`] once that number reaches its `after_write`. So no client sees what could still
//!    be lost, and heartbeats never wait for offsets.
//! 5. **Wake.** After each step, see whether [`Coordinator::next_alarm`] has come forward, and call
//!    [`Coordinator::wake`] at that time. A host that was itself stalled should read its sockets first.
//! 6. **Tell it** of [`topics_changed`](Coordinator::topics_changed), and of [`Connections`]. Log its
//!    [`Output::notices`].
//! 7. **Run** any [`Output::jobs`] away from the lock, and hand each result to [`Coordinator::finish_job`].
//!    Make each [`CompiledRegex`] away from it too.
//!
//! Nothing is rolled back. If a write fails or is in doubt, or a step panics, drop the coordinator with its waiters,
//! answer every request that has not left with NOT_COORDINATOR, and load a new one with a new [`Output`].

mod admin;
pub mod assignors;
mod classic;
mod config;
mod consumer;
mod coordinator;
pub mod diagnosis;
mod forced;
mod group;
mod history;
mod identity;
mod load;
mod offsets;
mod prose;
mod records;
mod refusals;
mod step;
mod turn;
mod view;

pub use classic::embedded;
pub use config::{Config, ConsumerConfig, GroupConfig, Limits, MigrationPolicy};
pub use consumer::{CompiledRegex, Description, FinishedJob, Job, Load};
pub use coordinator::Coordinator;
pub use forced::Unforced;
pub use history::{Connections, Line, Notice, NoticeKind};
use identity::Identity;
use kafka_protocol::protocol::StrBytes;
pub use kohort_machine::partition_for;
use kohort_views::Cause;
pub use load::Loader;
pub use offsets::{offset_fetch_groups, offset_fetch_response};
pub use records::{BadRecord, Record, Records};
pub use refusals::Refuse;
pub use step::{Answer, Caller, Metadata, Output, Reply, Step, Time, Topic};
pub use view::Snapshot;

/// A table by name. Its order follows from its history and not from its hasher, so a run can be repeated from a seed.
type Map<V> = indexmap::IndexMap<StrBytes, V, foldhash::fast::RandomState>;

fn count_up(counts: &mut Map<usize>, name: &StrBytes) {
    match counts.get_mut(name) {
        Some(count) => *count += 1,
        None => _ = counts.insert(name.clone(), 1),
    }
}

fn count_down(counts: &mut Map<usize>, name: &StrBytes) {
    counts[name] -= 1;
    if counts[name] == 0 {
        counts.swap_remove(name);
    }
}
