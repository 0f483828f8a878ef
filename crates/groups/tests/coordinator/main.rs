//! The coordinator's tests, through its public interface: transcripts of single cases, and a seeded simulator.

mod requests;
mod simulator;
mod transcripts;
mod world;
