//! One node of Apache Kafka, from its jars alone.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::output_of;
use crate::options::Mode;

/// The heap and collector of Kafka's own start scripts.
const JVM_FLAGS: [&str; 7] = [
    "-Xms1G",
    "-Xmx1G",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
    "-XX:MaxInlineLevel=15",
];

pub fn java(class_path: &str) -> Command {
    let mut command = Command::new("java");
    command.args(JVM_FLAGS).args(["-Dlog4j2.level=WARN", "-cp", class_path]);
    command
}

/// Formats `data`, and returns the command that serves it.
pub fn format(class_path: &str, data: &Path, mode: Mode, settings: impl Iterator<Item = String>) -> Result<Command> {
    let mut lines = vec![
        // Kohort's default, and Kafka at its quickest.
        "group.initial.rebalance.delay.ms=0".to_owned(),
        // Otherwise a minute's worth of deleted topics stays on the disk.
        "log.segment.delete.delay.ms=100".to_owned(),
        "log.initial.task.delay.ms=100".to_owned(),
    ];
    lines.extend((mode == Mode::Synced).then(|| "log.flush.interval.messages=1".to_owned()));
    lines.extend(settings);
    let properties = data.with_extension("properties");
    fs::write(&properties, lines.join("\n"))?;

    let storage_tool = ["kafka.tools.StorageTool", "format", "--cluster-id", "a29ob3J0LWJlbmNobWFyaw", "--config"];
    output_of(java(class_path).args(storage_tool).arg(&properties)).context("cannot format Kafka's directory")?;
    let mut command = java(class_path);
    command.arg("kafka.Kafka").arg(properties);
    Ok(command)
}
