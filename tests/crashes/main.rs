//! `kohort serve` as a real process: started, signalled, killed and started again.

mod access;
mod command_line;
mod consumer_protocol;
#[cfg(target_os = "linux")]
mod container;
mod control;
#[cfg(target_os = "linux")]
mod crowd;
mod failover;
mod groups;
mod hardship;
mod limits;
mod load;
mod partitions;
mod server;
mod stored;
mod transactions;

// The other suites' vocabularies, of which this one needs only a part.
#[allow(dead_code)]
#[path = "../rdkafka/fixture.rs"]
mod fixture;
#[allow(dead_code)]
#[path = "../rdkafka/member.rs"]
mod member;
#[allow(dead_code, unused_imports)]
#[path = "../conformance/support/mod.rs"]
mod support;
#[path = "../rdkafka/takeover.rs"]
mod takeover;
