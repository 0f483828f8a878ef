//! The store through its public interface, mostly on a simulated disk.
//!
//! `KOHORT_TEST_SEEDS=5000` runs the seeded tests for longer, and `KOHORT_TEST_SEED=17` runs only that seed.

mod batches;
mod compaction;
mod damage;
mod faults;
mod fixture;
mod format;
mod power_cuts;
mod reads;
mod resources;
mod sim;
mod transactions;
