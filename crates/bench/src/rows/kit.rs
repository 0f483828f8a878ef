//! The test kit, which `tests/benches/kit.rs` times in a process of its own, as it embeds the broker and rdkafka.

use std::process::Command;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::bench::Bench;
use crate::brokers::output_of;
use crate::figure::{Figure, Target, Unit};

#[derive(Deserialize)]
struct Output {
    start_ms: f64,
    idle_mb: f64,
    cluster_ms: f64,
    test_ms: f64,
    mock_test_ms: f64,
}

pub fn run(bench: &Bench<'_>) -> Result<Vec<Figure>> {
    let binary = bench.options.kit.as_ref().context("there is no --kit")?;
    let kit: Output = serde_json::from_str(&output_of(&mut Command::new(binary))?)?;
    Ok(vec![
        Figure::new("An embedded broker is ready", kit.start_ms, Unit::Milliseconds).target(Target::AtMost(5.0)),
        Figure::new("Memory for each of 200 idle ones", kit.idle_mb, Unit::Megabytes).target(Target::AtMost(2.0)),
        Figure::new("Three embedded nodes start and stop", kit.cluster_ms, Unit::Milliseconds),
        Figure::new("A whole rdkafka test", kit.test_ms, Unit::Milliseconds),
        Figure::new("How much quicker that is than with `MockCluster`", kit.mock_test_ms / kit.test_ms, Unit::Times)
            .target(Target::AtLeast(5.0)),
    ])
}
