//! What a cluster answers, and how it is founded, grown and backed up. `faults` has what it lives through.

mod backup;
mod fixture;
mod founding;
mod history;
mod local;
mod membership;
mod peers;
mod placement;
mod replicas;
mod views;

// The conformance suite's vocabulary, of which this one needs only a part.
#[allow(dead_code, unused_imports)]
#[path = "../conformance/support/mod.rs"]
mod support;
