//! The transaction coordinator, as a pure state machine.
//!
//! Internal to the `kohort` crate: its API promises nothing.
//!
//! It must not know tokio, files, sockets, clocks, groups, or which topics exist. Time comes in with each step;
//! records, replies and decisions go out as data.
//!
//! # How a host drives it
//!
//! There is one [`Coordinator`] for each `__transaction_state` partition, behind a lock.
//!
//! 1. **Load.** Give a [`Loader`] every record of the partition, then call [`Loader::loaded`].
//! 2. **Step.** Call the request's method with a [`Step`]. A [`Refusal`] may ask for the call to be made again.
//! 3. **Write.** If [`Output::is_due`], queue its records as one batch, and call [`Output::clear`].
//! 4. **Reply** once the write that the reply names is committed.
//! 5. **Mark.** Once a [`Decision`]'s write is committed, put a marker on each of its partitions, for however long that
//!    takes. Then call [`Coordinator::markers_written`] on the coordinator that made it.
//! 6. **Wake** it at [`Coordinator::next_alarm`].
//!
//! Nothing is rolled back. If a write fails or is in doubt, drop the coordinator and load a new one, which gives the
//! unfinished decisions again.

mod add;
mod coordinator;
mod end;
mod init;
mod records;
mod step;
mod transaction;

pub use coordinator::{Config, Coordinator};
pub use records::Loader;
pub use step::{Cause, Decision, Output, Refusal, Step};
pub use transaction::{Partitions, Producer, Protocol, State, Transaction};

/// A reply, or why there is none.
pub type Outcome<T> = kohort_machine::Reply<Result<T, Refusal>>;
