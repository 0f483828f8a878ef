//! A seeded simulation of one group: members of both protocols join, stall, crash and leave; replies are lost;
//! topics change; writes fail or land in doubt; the log is compacted and loaded again.
//!
//! `KOHORT_SIM_SEEDS=10000` runs more seeds, and `KOHORT_SIM_FIRST_SEED` says where to begin.

mod checks;
mod client;
mod history;
mod host;

use std::sync::Arc;

use checks::{Checks, Violation};
use client::{Client, Kind};
use fastrand::Rng;
use host::{Bug, Host};
use kohort_groups::{Caller, Config};

use crate::requests::{GROUP, delete_offsets, partitions, text};
use crate::world::World;

const TICK_MS: u64 = 10;
const STORM_MS: u64 = 20_000;
/// Long enough for every timeout to run out, several times over.
const SETTLE_MS: u64 = 60_000;
/// A settled group must stay so for longer than any session.
const QUIET_MS: u64 = 5_000;
const TOPICS: [&str; 3] = ["a", "b", "c"];

struct Simulation {
    random: Rng,
    host: Host,
    clients: Vec<Client>,
    checks: Checks,
    /// The kinds of client that may start.
    kinds: &'static [Kind],
    /// Without faults, members still come and go, but none may ever be evicted.
    faulty: bool,
}

impl Simulation {
    fn new(seed: u64, bug: Option<Bug>) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut config =
            Config { min_session_timeout_ms: 100, offsets_retention_check_interval_ms: 3_000, ..Config::default() };
        config.initial_rebalance_delay_ms = [0, 0, 200][random.usize(..3)];
        config.disconnect_grace_ms = random.bool().then_some(500);
        config.consumer.session_timeout_ms = 2_000;
        config.consumer.heartbeats_per_second = 20;
        config.consumer.inline_assignment_max_work = [0, 20, 1_000][random.usize(..3)];
        config.limits.group_history_events = [8, 500][seed as usize % 2];
        config.limits.history_bytes = 40_000;
        if seed.is_multiple_of(3) {
            config.consumer.inline_matching_max_work = 0;
        }
        let kinds: [&[Kind]; 4] = [
            &[Kind::Eager, Kind::Cooperative],
            &[Kind::Modern],
            &[Kind::Eager, Kind::Cooperative, Kind::Modern],
            &[Kind::Eager, Kind::Cooperative, Kind::Cooperative, Kind::Cooperative, Kind::Modern],
        ];
        Self {
            host: Host::new(Arc::new(config), World::with_topics(&[("a", 5), ("b", 2)]), random.fork(), bug),
            clients: (0..random.usize(1..7)).map(|slot| Client::new(slot, random.fork())).collect(),
            checks: Checks::default(),
            kinds: kinds[random.usize(..4)],
            faulty: random.u8(..4) > 0,
            random,
        }
    }

    fn run(mut self) -> Result<(), Violation> {
        while self.host.world.now_ms < STORM_MS {
            self.disturb()?;
            self.tick(self.faulty)?;
        }
        self.clients.iter_mut().filter(|client| !client.is_up()).for_each(|client| client.start(self.kinds));
        let mut quiet_since_ms = STORM_MS;
        while self.host.world.now_ms < quiet_since_ms + QUIET_MS {
            if self.tick(false)? || !checks::is_settled(&self.host, &self.clients) {
                quiet_since_ms = self.host.world.now_ms;
            }
            if quiet_since_ms > STORM_MS + SETTLE_MS {
                return Err(Violation::Unsettled(format!("{:#?}", self.clients)));
            }
        }
        history::is_at_rest(&self.host)?;
        self.crash_coordinator()
    }

    /// Returns whether the group started a rebalance.
    fn tick(&mut self, lossy: bool) -> Result<bool, Violation> {
        for (ticket, response) in self.host.tick(TICK_MS) {
            let response = response.filter(|_| !lossy || self.random.u8(..40) > 0);
            self.checks.see_response(ticket, response.as_ref());
            self.clients[ticket.slot].receive(&mut self.host, ticket, response);
        }
        for client in &mut self.clients {
            client.act(&mut self.host, &mut self.checks);
        }
        let rebalanced = checks::see_events(&mut self.host, &mut self.clients, self.faulty)?;
        checks::one_owner(&self.clients)?;
        Ok(rebalanced)
    }

    fn disturb(&mut self) -> Result<(), Violation> {
        let slot = self.random.usize(..self.clients.len());
        let (client, host) = (&mut self.clients[slot], &mut self.host);
        let topic = TOPICS[self.random.usize(..TOPICS.len())];
        match self.random.u32(..1_500) {
            0..20 if !client.is_up() => client.start(self.kinds),
            20..25 => client.leave(host),
            25..27 => client.resubscribe(),
            27..28 => {
                self.checks.forget(|(name, _)| name == topic);
                match (host.world.topics.get_mut(topic), self.random.bool()) {
                    (Some(_), true) => _ = host.world.topics.remove(topic),
                    (Some(existing), false) => existing.partitions += 1,
                    (None, _) => host.world.create_topic(topic, self.random.i32(1..4)),
                }
                // A client's next look at the metadata would tell it as much.
                self.clients.iter_mut().for_each(|client| client.forget_deleted(&host.world));
                host.topics_version += 1;
                let (live, deleted): (Vec<_>, Vec<_>) =
                    [topic].into_iter().partition(|name| host.world.topics.contains_key(*name));
                host.step(|coordinator, step| coordinator.topics_changed(step, &live, &deleted));
            }
            28..32 => {
                let request = delete_offsets(&partitions(topic, 0..2));
                let reply =
                    host.step(|coordinator, step| coordinator.delete_offsets(step, &Caller::default(), &request));
                if reply.response.topics.iter().flat_map(|topic| &topic.partitions).any(|p| p.error_code == 0) {
                    self.checks.forget(|(name, _)| name == topic);
                }
            }
            32..40
                if host
                    .step(|coordinator, step| coordinator.delete_group(step, &Caller::default(), &text(GROUP)))
                    .response
                    .error_code
                    == 0 =>
            {
                self.checks.forget(|_| true);
            }
            40..50 => checks::replay_equals_live(host)?,
            50..53 if self.faulty => client.crash(host),
            53..56 if self.faulty => client.stall(host.world.now_ms + self.random.u64(..6_000)),
            56..59 if self.faulty => host.disk_stalled_until_ms = host.world.now_ms + self.random.u64(..1_500),
            59..63 if self.faulty => self.crash_coordinator()?,
            // Crashes matter most while many writes are in doubt.
            63..80 if host.disk_is_stalled() => self.crash_coordinator()?,
            _ => {}
        }
        Ok(())
    }

    fn crash_coordinator(&mut self) -> Result<(), Violation> {
        checks::replay_equals_live(&mut self.host)?;
        self.host.crash();
        self.checks.nothing_lost(&self.host)
    }
}

fn seeds() -> std::ops::Range<u64> {
    let variable = |name, default| std::env::var(name).map_or(default, |value| value.parse().expect(name));
    let first = variable("KOHORT_SIM_FIRST_SEED", 0);
    first..first + variable("KOHORT_SIM_SEEDS", 100)
}

#[test]
fn invariants_hold_under_faults() {
    for seed in seeds() {
        if let Err(violation) = Simulation::new(seed, None).run() {
            panic!("seed {seed}: {violation}");
        }
    }
}

fn violations(bug: Bug) -> impl Iterator<Item = Violation> {
    (0..100).filter_map(move |seed| Simulation::new(seed, Some(bug)).run().err())
}

#[test]
fn catches_a_reply_before_its_write_is_durable() {
    assert!(
        violations(Bug::EarlyReply).filter(|violation| matches!(violation, Violation::LostCommit(_))).nth(4).is_some()
    );
}

#[test]
fn catches_a_dropped_tombstone() {
    assert!(violations(Bug::DroppedTombstone).any(|violation| matches!(violation, Violation::ReplayDiffers(_))));
}
