//! What Kohort shows people, as plain data. The HTTP API, the console, the metrics and the command line all present
//! these views, and their JSON is a promise: add fields, and rename none.
//!
//! Internal to the `kohort` crate: its API promises nothing, but for the types that `kohort` exports.
//!
//! A field named `…_at_ms` is a time since the Unix epoch, and any other `…_ms` is a duration. Strings are as clients
//! sent them, so whoever shows one must escape it.
//!
//! This crate must not know where the data comes from, or how it is shown.

pub mod control;
#[warn(missing_docs)]
mod finding;
#[warn(missing_docs)]
mod group;
#[warn(missing_docs)]
mod history;
mod measures;
mod node;
mod query;
#[warn(missing_docs)]
mod topic;

pub use finding::*;
pub use group::*;
pub use history::*;
pub use measures::*;
pub use node::*;
pub use query::*;
pub use topic::*;
