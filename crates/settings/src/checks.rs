//! What no single row can tell: settings that contradict each other, or ask for what Kohort cannot give.

use std::path::{Path, PathBuf};

use crate::keys::*;
use crate::{Key, Origin, Overrides, Problem, Resource, Settings, table};

/// Settings that must keep their default, because carrying on without what they ask for would not be safe.
pub(crate) const UNAVAILABLE: &[(&str, &str)] = &[
    ("create.topic.policy.class.name", "Kohort cannot run a Java policy, so it would not be enforced"),
    ("alter.config.policy.class.name", "Kohort cannot run a Java policy, so it would not be enforced"),
    ("remote.log.storage.system.enable", "Kohort has no tiered storage"),
];

pub(crate) fn at_start(settings: &Settings) -> Result<(), Problem> {
    for (row, why) in UNAVAILABLE.iter().filter_map(|(name, why)| Some((table::find(Resource::Broker, name)?, why))) {
        if settings.resolve(row).unwrap_or_default() != row.default.unwrap_or_default() {
            return Err(settings.problem_with(row, why));
        }
    }
    groups(settings)?;
    settings.http_listener()?;
    super_users(settings)?;
    let queued = settings.get(QUEUED_MAX_REQUEST_BYTES);
    if settings.is_set(QUEUED_MAX_REQUEST_BYTES) && queued > 0 {
        in_order(settings, SOCKET_REQUEST_MAX_BYTES, QUEUED_MAX_REQUEST_BYTES)?;
    }
    topic_defaults(settings)
}

/// The checks on settings that can also be altered while running.
pub(crate) fn topic_defaults(settings: &Settings) -> Result<(), Problem> {
    if connection_overrides(settings)?.is_empty() && settings.get(MAX_CONNECTIONS_PER_IP) == 0 {
        let why = "nobody could connect; name those who may in max.connections.per.ip.overrides";
        return Err(settings.problem(MAX_CONNECTIONS_PER_IP, why));
    }
    if settings.get(LOG_RETENTION_MS) == 0 {
        return Err(settings.problem(LOG_RETENTION_MS, "every record would be deleted at once; -1 means no limit"));
    }
    in_order(settings, LOG_CLEANER_MIN_COMPACTION_LAG_MS, LOG_CLEANER_MAX_COMPACTION_LAG_MS)
}

pub(crate) fn connection_overrides(settings: &Settings) -> Result<Vec<(String, usize)>, Problem> {
    let read = |entry: &str| {
        let (host, most) = entry.rsplit_once(':')?;
        let host = Some(host.trim().trim_matches(['[', ']'])).filter(|host| !host.is_empty())?;
        Some((host.to_owned(), most.trim().parse().ok()?))
    };
    let key = MAX_CONNECTIONS_PER_IP_OVERRIDES;
    let entries: Option<_> = settings.get(key).split(',').filter(|entry| !entry.trim().is_empty()).map(read).collect();
    entries.ok_or_else(|| settings.problem(key, "write host:count, with commas between them"))
}

pub(crate) fn data_dir(settings: &Settings, flag: Option<&Path>) -> Result<PathBuf, Problem> {
    // The flag is a path, not a list: it may hold commas.
    match (flag, settings.get(LOG_DIRS).as_slice()) {
        (Some(path), _) if !path.as_os_str().is_empty() => Ok(path.to_owned()),
        (None, [one]) => Ok(one.into()),
        _ => Err(settings.problem(LOG_DIRS, "Kohort keeps its data in exactly one directory")),
    }
}

fn super_users(settings: &Settings) -> Result<(), Problem> {
    let is_on = !settings.get(AUTHORIZER_CLASS_NAME).is_empty();
    if is_on && settings.super_users().iter().any(|principal| !principal.contains(':')) {
        return Err(settings.problem(SUPER_USERS, "each must have its type, as in User:alice;User:bob"));
    }
    // Kafka would take it for one user with a strange name, and lock all of them out.
    if is_on && settings.super_users().iter().any(|principal| principal.replace(' ', "").contains(",User:")) {
        return Err(settings.problem(SUPER_USERS, "put semicolons between them, as in User:alice;User:bob"));
    }
    Ok(())
}

fn groups(settings: &Settings) -> Result<(), Problem> {
    if !settings.get(GROUP_COORDINATOR_REBALANCE_PROTOCOLS).iter().any(|protocol| protocol == "classic") {
        return Err(settings.problem(GROUP_COORDINATOR_REBALANCE_PROTOCOLS, "it must include classic"));
    }
    if settings.get(GROUP_CONSUMER_ASSIGNORS).is_empty() {
        return Err(settings.problem(GROUP_CONSUMER_ASSIGNORS, "it must name at least one assignor"));
    }
    in_order(settings, GROUP_MIN_SESSION_TIMEOUT_MS, GROUP_MAX_SESSION_TIMEOUT_MS)?;
    group_timers(settings, &Overrides::new()).map_err(|(key, why)| settings.problem(key, why))
}

/// Checks the KIP-848 timers of a group with these overrides. Gives the key at fault and the reason.
pub(crate) fn group_timers(settings: &Settings, overrides: &Overrides) -> Result<(), (Key<i32>, String)> {
    let (session, heartbeat) = (GROUP_CONSUMER_SESSION_TIMEOUT_MS, GROUP_CONSUMER_HEARTBEAT_INTERVAL_MS);
    let value = |key| settings.overridden(Resource::Group, overrides, key);
    let bounds = [
        (session, GROUP_CONSUMER_MIN_SESSION_TIMEOUT_MS, GROUP_CONSUMER_MAX_SESSION_TIMEOUT_MS),
        (heartbeat, GROUP_CONSUMER_MIN_HEARTBEAT_INTERVAL_MS, GROUP_CONSUMER_MAX_HEARTBEAT_INTERVAL_MS),
    ];
    for (key, min, max) in bounds {
        let min_binds = key.index == session.index || settings.is_set(min);
        if min_binds && value(key) < settings.get(min) {
            return Err((key, format!("it must be at least {}, which is {}", min.name(), settings.get(min))));
        }
        if value(key) > settings.get(max) {
            return Err((key, format!("it must be at most {}, which is {}", max.name(), settings.get(max))));
        }
    }
    if value(heartbeat) >= value(session) {
        return Err((heartbeat, format!("it must be less than the session timeout, which is {}", value(session))));
    }
    Ok(())
}

/// Requires `low <= high`, and blames one that somebody set.
fn in_order<L, H>(settings: &Settings, low: Key<L>, high: Key<H>) -> Result<(), Problem>
where
    L: crate::Typed + Into<i64>,
    H: crate::Typed + Into<i64>,
{
    let (low_value, high_value): (i64, i64) = (settings.get(low).into(), settings.get(high).into());
    if low_value <= high_value {
        Ok(())
    } else if *settings.origin(high) == Origin::Default && settings.is_set(low) {
        Err(settings.problem(low, format!("it must be at most {}, which is {high_value}", high.name())))
    } else {
        Err(settings.problem(high, format!("it must be at least {}, which is {low_value}", low.name())))
    }
}
