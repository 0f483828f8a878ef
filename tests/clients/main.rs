//! Real client libraries against the broker. They need `tests/clients/install`, so `cargo test` skips them.

mod case;
mod connect;
mod disconnects;
mod exactly_once;
mod flow;
mod history;
mod lifecycle;
mod migration;
mod program;
mod site;
mod soak;
mod streams;
mod timers;
