//! Real client libraries against the broker. They need `tests/clients/install`, so `cargo test` skips them.

mod case;
mod disconnects;
mod flow;
mod history;
mod lifecycle;
mod migration;
mod soak;
mod timers;
