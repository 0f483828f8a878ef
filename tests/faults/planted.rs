//! The fault test must fail on a broker that breaks its promise.

use kohort_tests::faulty_disk::Orders;

use crate::forger::Forger;
use crate::history::Violation;
use crate::trial::Trial;

const SESSION_MS: i32 = 45_000;

fn assert_catches_a_loss(trial: &Trial) {
    let violations = trial.violations();
    assert!(violations.iter().any(|violation| matches!(violation, Violation::Lost(_))), "{violations:?}");
}

#[test]
fn catches_a_disk_that_ignores_fsync() {
    let mut trial = Trial::start(SESSION_MS);
    let all = trial.rig.ids();
    all.iter().for_each(|&id| trial.rig.order(id, Orders { ignores_sync: true, ..Orders::default() }));
    (0..3).for_each(|_| trial.await_progress());
    trial.assert_sound();
    trial.rig.cut_power(&all, || 0);
    trial.rig.boot(&all);
    assert_catches_a_loss(&trial);
}

#[test]
fn catches_acknowledging_before_replication() {
    let mut trial = Trial::start(SESSION_MS);
    let (leader, forger) = (1, Forger::default());
    let rig = &mut trial.rig;
    let voter = |id| match rig.peer_address(id) {
        own if id == leader => format!("{id}@{own}"),
        follower => format!("{id}@{}", forger.stand_before(follower)),
    };
    let voters = rig.ids().into_iter().map(voter).collect::<Vec<_>>().join(",");
    rig.stop(&[leader]);
    rig.set("controller.quorum.voters", &voters);
    rig.boot(&[leader]);
    rig.await_balance();
    trial.await_progress();
    trial.assert_sound();

    forger.begin();
    // The followers must not get to tell it the truth.
    trial.rig.isolate(leader);
    (0..2).for_each(|_| trial.await_records());
    trial.rig.kill(leader);
    assert_catches_a_loss(&trial);
}
