//! What Kohort shows people, as plain data. The HTTP API, the console, the metrics and the command line all present
//! these views, and their JSON is a promise: add fields, and rename none.
//!
//! A field named `…_at_ms` is a time since the Unix epoch, and any other `…_ms` is a duration. Strings are as clients
//! sent them, so whoever shows one must escape it.
//!
//! This crate must not know where the data comes from, or how it is shown.

pub mod control;
mod finding;
mod group;
mod history;
mod measures;
mod node;
mod query;
mod topic;

pub use finding::*;
pub use group::*;
pub use history::*;
pub use measures::*;
pub use node::*;
pub use query::*;
pub use topic::*;
