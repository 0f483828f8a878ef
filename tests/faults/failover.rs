//! Groups and writes ride through the loss of a node.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_protocol::ResponseError;
use kohort_tests::records::Batch;
use kohort_tests::requests;
use kohort_tests::wait_for;

use crate::clients::{GROUPS, PARTITIONS};
use crate::history::{Event, Group, History};
use crate::member::{Member, Protocol};
use crate::rig::Rig;
use crate::trial::Trial;

const LONG_SESSION_MS: i32 = 45_000;

#[test]
fn a_stable_group_keeps_its_generation_when_its_coordinator_is_killed() {
    let mut rig = Rig::start(&[]);
    let topic = rig.create_topic("topic", 1);
    for protocol in [Protocol::Classic, Protocol::Consumer] {
        let member = Member::join(&mut rig.lines(), protocol, &topic, LONG_SESSION_MS);
        rig.lines().insist("a commit", |line| member.commit(line, &topic, 5));
        let coordinator = rig.coordinator(member.group);
        rig.kill(coordinator);

        let mut lines = rig.lines();
        assert_eq!(lines.insist("offsets", |line| line.offsets(member.group, &topic, 1)), [5]);
        lines.insist("a heartbeat", |line| member.heartbeat(line));
        lines.insist("a commit", |line| member.commit(line, &topic, 6));
        rig.boot(&[coordinator]);
        rig.await_ready(coordinator);
    }
}

/// Each group's generation, if its two members have half of the partitions each.
fn stable_generations(history: &History) -> Option<BTreeMap<Group, i32>> {
    let (mut owners, mut generations) = (BTreeMap::new(), BTreeMap::new());
    for event in history.since(0) {
        if let Event::Owns { group, generation, partition, member } = event {
            let latest = owners.entry((group, partition)).or_insert((generation, member));
            *latest = (generation, member).max(*latest);
            generations.insert(group, generation.max(generations.get(group).copied().unwrap_or(0)));
        }
    }
    let mut shares = BTreeMap::<_, i32>::new();
    owners.into_values().for_each(|(_, member)| *shares.entry(member).or_default() += 1);
    shares.into_values().eq([PARTITIONS / 2; 2 * GROUPS.len()]).then_some(generations)
}

/// Takes each node away in turn, and with it every coordinator. Gives the errors that reached the applications.
fn ride_through(take_away: impl Fn(&mut Rig, i32)) -> Vec<Event> {
    let mut trial = Trial::start(LONG_SESSION_MS);
    let generations = wait_for("stable groups", || stable_generations(&trial.history));
    trial.await_progress();
    let start = trial.history.now();
    for id in trial.rig.ids() {
        take_away(&mut trial.rig, id);
        trial.await_progress();
        trial.rig.boot(&[id]);
        trial.rig.await_ready(id);
    }
    trial.rig.await_balance();
    trial.await_progress();
    assert_eq!(stable_generations(&trial.history), Some(generations));
    let errors = trial.history.since(start).into_iter().filter(|event| matches!(event, Event::Surfaced(_))).collect();
    trial.finish();
    errors
}

#[test]
fn real_consumers_do_not_rebalance_when_their_coordinators_are_killed() {
    ride_through(|rig, id| rig.kill(id));
}

#[test]
fn a_rolling_restart_gives_clients_no_error() {
    assert_eq!(ride_through(|rig, id| rig.stop(&[id])), []);
}

#[test]
fn leaders_spread_again_when_a_node_returns() {
    let mut rig = Rig::start(&[]);
    let topic = rig.create_topic("topic", PARTITIONS);
    let await_shares = |rig: &Rig, suits: fn([usize; 3]) -> bool| {
        wait_for("leaders", || {
            let leaders = rig.line(1).leaders(&topic)?;
            suits([1, 2, 3].map(|id| leaders.iter().filter(|&&leader| leader == id).count())).then_some(())
        });
    };
    await_shares(&rig, |shares| shares == [4, 4, 4]);
    rig.kill(3);
    await_shares(&rig, |[one, two, _]| one + two == 12);
    rig.boot(&[3]);
    await_shares(&rig, |shares| shares == [4, 4, 4]);
}

#[test]
fn without_a_majority_writes_get_a_retriable_error_and_later_resume() {
    let mut rig = Rig::start(&[]);
    let topic = rig.create_topic("topic", 1);
    let batch = || Batch::of(["value"]).encode();
    rig.lines().insist("a write", |line| line.produce(&topic, 0, batch()));
    let (survivor, group) = (rig.leader(&topic), rig.group_led_by(rig.leader(&topic)));
    let others = rig.others(survivor);
    others.iter().for_each(|&id| rig.kill(id));

    // Far beyond each request's timeout, and far short of what a request that ignored it would take.
    let mut line = rig.line(survivor).within(Duration::from_secs(20));
    let produce = requests::produce(&topic, [(0, batch())]).with_timeout_ms(500);
    let create = requests::create_topics([requests::new_topic("other", 1, &[])]).with_timeout_ms(500);
    // First while it still takes itself for the leader, then when it knows better.
    for _ in 0..2 {
        let errors = [
            line.ask(12, &produce).map(|reply| reply.responses[0].partition_responses[0].error_code),
            line.commit(&group, &topic, 0, 1).unwrap_err(),
            line.ask(7, &create).map(|reply| reply.topics[0].error_code),
        ];
        let errors = errors.map(|code| ResponseError::try_from_code(code?));
        assert!(errors.iter().all(|error| error.is_some_and(|error| error.is_retriable())), "{errors:?}");
    }

    rig.boot(&others[..1]);
    rig.lines().insist("a write", |line| line.produce(&topic, 0, batch()));
    rig.lines().insist("a commit", |line| line.commit(&group, &topic, 0, 1));
    rig.create_topic("other", 1);
}
