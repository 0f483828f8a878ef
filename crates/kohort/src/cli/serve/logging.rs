//! The broker's log, on stderr.

use std::io::{self, IsTerminal};

use kohort_settings::{Settings, keys};
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::cli::container::KafkasWords;

pub fn start_logging(settings: &Settings) {
    let level = settings.get(keys::KOHORT_LOG_LEVEL).parse().unwrap_or(LevelFilter::INFO);
    // openraft reports each step of an election, and each lost message as an error. The node says what matters.
    let raft_level = if level == LevelFilter::TRACE { LevelFilter::INFO } else { LevelFilter::OFF };
    let targets = Targets::new().with_default(level).with_target("openraft", raft_level);
    let targets = targets.with_target(kohort_broker::ADVERTISED_LOG_TARGET, LevelFilter::INFO);
    let logger = tracing_subscriber::registry().with(targets).with(KafkasWords);
    // A closed stderr must not take the broker down with it.
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(io::stderr).log_internal_errors(false);
    if settings.get(keys::KOHORT_LOG_FORMAT) == "json" {
        logger.with(lines.json().flatten_event(true)).init();
    } else {
        logger.with(lines.with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none())).init();
    }
}
