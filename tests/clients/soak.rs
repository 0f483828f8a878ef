//! Random joins, leaves and kills under a flow of records. Every client has a group in each of its modes, as the
//! libraries have no assignor in common.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use kohort_tests::PATIENCE;
use kohort_workers::{Client, Commit, Group, Mode, Options, Report};
use tokio::time::{Instant, timeout_at};

use crate::case::{Case, PARTITIONS, place_of, run_cases};

const MAX_MEMBERS: usize = 4;
const MAX_PAUSE_MS: u64 = 8_000;
const RECORDS_PER_STEP: u64 = 12;
/// Shorter than most defaults, or a classic group would spend the run waiting for its dead.
const SESSION_TIMEOUT: Duration = Duration::from_secs(15);

struct Soak {
    case: Case,
    group: Group,
    undelivered: BTreeSet<u64>,
    /// Name and member id, as the broker last showed them.
    member_ids: HashSet<(String, String)>,
}

impl Soak {
    /// Takes events until `done`, or until `deadline`, which gives false.
    async fn watch(&mut self, deadline: Instant, done: impl Fn(&Self) -> bool) -> bool {
        while !done(self) {
            let Ok(event) = timeout_at(deadline, self.group.next()).await else { return false };
            let event = event.unwrap();
            match event.report {
                Report::Record { partition, offset, value } => {
                    assert_eq!((partition, offset), place_of(value));
                    self.undelivered.remove(&value);
                }
                Report::Lost if self.group.assignments().contains_key(event.member.as_str()) => {
                    panic!("{} was evicted", event.member)
                }
                Report::Error(text) => eprintln!("{} {}: {text}", self.case.options.group, event.member),
                _ => {}
            }
        }
        true
    }

    /// Some libraries rejoin after an eviction without a word, so ask the broker too: once it has shown a live member,
    /// it must keep showing it, under the same id.
    async fn check_member_ids(&mut self) {
        let members = self.case.describe_classic().await.members;
        let ids = members.iter().map(|member| (member.client_id.to_string(), member.member_id.to_string()));
        let ids: HashSet<_> = ids.collect();
        let live = self.group.assignments();
        for known in self.member_ids.iter().filter(|(name, _)| live.contains_key(name.as_str())) {
            assert!(ids.contains(known), "{known:?} was evicted: the group has {ids:?}");
        }
        self.member_ids = ids;
    }

    /// librdkafka 2.0 aborts its process if a cooperative consumer closes before its first assignment.
    fn may_leave(&self) -> Vec<String> {
        let Options { client, mode, .. } = self.case.options;
        let fragile = client == Client::CONFLUENT_KAFKA_2_0 && mode == Mode::Cooperative;
        let members = self.group.assignments().into_iter().filter(|(_, owned)| !(fragile && owned.is_empty()));
        members.map(|(name, _)| name.to_owned()).collect()
    }
}

async fn soak(mut case: Case, duration: Duration, seed: u64) {
    case.options.session_timeout = (case.options.mode != Mode::Consumer).then_some(SESSION_TIMEOUT);
    let mut random = fastrand::Rng::with_seed(seed);
    let mut group = Group::new(case.options.clone());
    // The first is never killed, since it also produces.
    let mut workers = [group.start_worker().await.unwrap(), group.start_worker().await.unwrap()];
    let mut soak = Soak { case, group, undelivered: BTreeSet::new(), member_ids: HashSet::new() };

    let end = Instant::now() + duration;
    for step in (0..).take_while(|_| Instant::now() < end) {
        let is_full = soak.group.assignments().len() == MAX_MEMBERS;
        match random.u8(..10) {
            0 => {
                soak.group.kill(workers[1]).await.unwrap();
                workers[1] = soak.group.start_worker().await.unwrap();
            }
            roll if roll < 4 || is_full => {
                if let Some(name) = random.choice(soak.may_leave()) {
                    soak.group.leave(&name).await.unwrap();
                }
            }
            _ => soak.group.join(workers[random.usize(..2)], &format!("m{step}")).await.unwrap(),
        }
        let values = step * RECORDS_PER_STEP..(step + 1) * RECORDS_PER_STEP;
        soak.undelivered.extend(values.clone());
        soak.group.produce(workers[0], PARTITIONS, values).await.unwrap();
        soak.watch(Instant::now() + Duration::from_millis(random.u64(..MAX_PAUSE_MS)), |_| false).await;
        soak.check_member_ids().await;
    }

    soak.group.join(workers[0], "last").await.unwrap();
    // Under KIP-848 a killed member first holds its partitions for the broker's 45 s.
    let done = |soak: &Soak| soak.undelivered.is_empty() && soak.group.is_balanced(PARTITIONS);
    let settled = soak.watch(Instant::now() + 2 * PATIENCE, done).await;
    assert!(settled, "undelivered: {:?}; assignments: {:?}", soak.undelivered, soak.group.assignments());
    soak.check_member_ids().await;
    soak.group.stop().await.unwrap();
}

fn number_from_env(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is not a number: {text:?}")))
}

#[test]
#[ignore = "takes ten minutes: see tests/clients/README.md"]
fn every_record_is_delivered_and_no_live_member_evicted() {
    let duration = Duration::from_secs(number_from_env("KOHORT_SOAK_SECONDS").unwrap_or(600));
    let seed = number_from_env("KOHORT_SOAK_SEED").unwrap_or_else(|| fastrand::u64(..));
    eprintln!("KOHORT_SOAK_SEED={seed}");
    run_cases(&Client::ALL, &[Commit::Auto], async |case| {
        // A script for each group, so that their rebalances do not all fall together.
        let client = Client::ALL.iter().position(|client| *client == case.options.client).unwrap();
        let seed = seed ^ ((client as u64) << 2 | case.options.mode as u64);
        soak(case, duration, seed).await;
    });
}
