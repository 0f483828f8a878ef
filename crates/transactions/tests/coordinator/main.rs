//! The transaction coordinator through its public interface: single cases, and a seeded simulation.

mod rig;
mod simulator;
mod transcripts;
