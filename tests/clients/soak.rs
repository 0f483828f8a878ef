//! Random joins, leaves and kills under a flow of records. Every client has a group in each of its modes, as the
//! libraries have no assignor in common.

use std::time::Duration;

use kohort_tests::{TestBroker, variable};
use kohort_workers::{Client, Commit, Mode, Options};
use tokio::time::Instant;

use crate::case::{Case, all_modes, run_cases};
use crate::flow::Flow;

const MAX_MEMBERS: usize = 4;
const MAX_PAUSE_MS: u64 = 8_000;
/// Shorter than most defaults, or a classic group would spend the run waiting for its dead.
const SESSION_TIMEOUT_MS: u32 = 15_000;

/// librdkafka 2.0 aborts its process if a cooperative consumer closes before its first assignment.
fn may_leave(flow: &Flow) -> Vec<String> {
    let Options { client, mode, .. } = flow.case.options;
    let fragile = client == Client::CONFLUENT_KAFKA_2_0 && mode == Mode::Cooperative;
    let members = flow.group.assignments().into_iter().filter(|(_, owned)| !(fragile && owned.is_empty()));
    members.map(|(name, _)| name.to_owned()).collect()
}

async fn soak(mut case: Case, duration: Duration, seed: u64) {
    if case.options.mode != Mode::Consumer {
        case.options.timers_ms.push(("session.timeout.ms", SESSION_TIMEOUT_MS));
    }
    let mut random = fastrand::Rng::with_seed(seed);
    let mut flow = Flow::start(case).await;
    let mut workers = [flow.worker, flow.group.start_worker().await.unwrap()];

    let end = Instant::now() + duration;
    for step in (0..).take_while(|_| Instant::now() < end) {
        let is_full = flow.group.assignments().len() == MAX_MEMBERS;
        match random.u8(..10) {
            0 => {
                flow.group.kill(workers[1]).await.unwrap();
                workers[1] = flow.group.start_worker().await.unwrap();
            }
            roll if roll < 4 || is_full => {
                if let Some(name) = random.choice(may_leave(&flow)) {
                    flow.group.leave(&name).await.unwrap();
                }
            }
            _ => flow.group.join(workers[random.usize(..2)], &format!("m{step}")).await.unwrap(),
        }
        flow.run_for(Duration::from_millis(random.u64(..MAX_PAUSE_MS))).await;
    }
    flow.join(workers[0], "last").await;
    flow.group.stop().await.unwrap();
}

#[test]
#[ignore = "takes ten minutes: see tests/clients/README.md"]
fn every_record_is_delivered_and_no_live_member_evicted() {
    let duration = Duration::from_secs(variable("KOHORT_SOAK_SECONDS").unwrap_or(600));
    let seed = variable("KOHORT_SOAK_SEED").unwrap_or_else(|| fastrand::u64(..));
    eprintln!("KOHORT_SOAK_SEED={seed}");
    run_cases(&TestBroker::start(), &all_modes(&Client::ALL), &[Commit::Auto], async |case| {
        // A script for each group, so that their rebalances do not all fall together.
        let client = Client::ALL.iter().position(|client| *client == case.options.client).unwrap();
        let seed = seed ^ ((client as u64) << 2 | case.options.mode as u64);
        soak(case, duration, seed).await;
    });
}
