//! The coordinators' config, from the broker's settings.

use kohort_groups::{Config, ConsumerConfig, MigrationPolicy};
use kohort_settings::{Overrides, Settings, keys};

/// How long a member outlives its connection under `kohort.group.evict.on.disconnect`. A live client that lost its
/// connection finds its coordinator again within this, or else at its next heartbeat, which is waited for too.
const DISCONNECT_GRACE_MS: u64 = 4_000;

pub(super) fn from(settings: &Settings) -> Config {
    Config {
        min_session_timeout_ms: settings.get(keys::GROUP_MIN_SESSION_TIMEOUT_MS),
        max_session_timeout_ms: settings.get(keys::GROUP_MAX_SESSION_TIMEOUT_MS),
        initial_rebalance_delay_ms: settings.get(keys::GROUP_INITIAL_REBALANCE_DELAY_MS),
        max_size: settings.get(keys::GROUP_MAX_SIZE) as usize,
        offset_metadata_max_bytes: settings.get(keys::OFFSET_METADATA_MAX_BYTES).max(0) as usize,
        offsets_retention_ms: i64::from(settings.get(keys::OFFSETS_RETENTION_MINUTES)) * 60_000,
        offsets_retention_check_interval_ms: settings.get(keys::OFFSETS_RETENTION_CHECK_INTERVAL_MS).unsigned_abs(),
        disconnect_grace_ms: settings.get(keys::KOHORT_GROUP_EVICT_ON_DISCONNECT).then_some(DISCONNECT_GRACE_MS),
        consumer: consumer(settings),
        ..Config::default()
    }
}

fn consumer(settings: &Settings) -> ConsumerConfig {
    let timers = settings.group_config(&Overrides::new());
    ConsumerConfig {
        session_timeout_ms: timers.session_timeout_ms,
        heartbeat_interval_ms: timers.heartbeat_interval_ms,
        max_size: settings.get(keys::GROUP_CONSUMER_MAX_SIZE) as usize,
        assignors: settings.get(keys::GROUP_CONSUMER_ASSIGNORS),
        migration_policy: match settings.get(keys::GROUP_CONSUMER_MIGRATION_POLICY).to_ascii_lowercase().as_str() {
            "upgrade" => MigrationPolicy::Upgrade,
            "downgrade" => MigrationPolicy::Downgrade,
            "disabled" => MigrationPolicy::Disabled,
            _ => MigrationPolicy::Bidirectional,
        },
        ..ConsumerConfig::default()
    }
}
