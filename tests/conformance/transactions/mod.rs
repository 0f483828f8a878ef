//! Transactions, under the old protocol and under v2.

mod admin;
mod compaction;
mod ending;
mod fencing;
mod offsets;
mod reading;
