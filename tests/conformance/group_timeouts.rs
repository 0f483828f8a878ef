//! Session and rebalance timeouts in classic groups.

use std::time::{Duration, Instant};

use crate::support::*;

#[test]
fn a_silent_member_is_removed_after_its_session_and_not_before() {
    let group = Client::start().group();
    let start = Instant::now();
    let [leader, mut follower] = group.stable([group.member().session(SHORT_MS), group.member()]);
    until(REBALANCE_IN_PROGRESS, || follower.heartbeat());
    assert!(start.elapsed() >= Duration::from_millis(SHORT_MS as u64));
    assert_eq!(roster(&follower.join()), ids([&follower]));
    assert_eq!([leader.heartbeat(), leader.try_join().error_code], [UNKNOWN_MEMBER_ID; 2]);
}

#[test]
fn heartbeats_in_every_state_and_commits_renew_the_session() {
    let client = Client::start();
    let (topic, groups) = (client.topic(1), [(); 4].map(|()| client.group()));
    let brief = |group: &Group| [group.member().session(SHORT_MS)];
    let [stable] = groups[0].stable(brief(&groups[0]));
    let [committer] = groups[1].stable(brief(&groups[1]));
    let [completing] = groups[2].completing(brief(&groups[2]));
    let [preparing] = groups[3].stable(brief(&groups[3]));
    let _newcomer = groups[3].disturb(groups[3].member());
    outlast_short_timeout(|| {
        assert_eq!([stable.heartbeat(), committer.commit(&topic, 1), completing.heartbeat()], [NONE; 3]);
        assert_eq!(preparing.heartbeat(), REBALANCE_IN_PROGRESS);
    });
}

#[test]
fn a_member_does_not_expire_while_its_join_or_sync_waits() {
    let client = Client::start();
    let (joining, syncing) = (client.group(), client.group());
    let [mut slow_joiner] = joining.stable([joining.member()]);
    let mut parked_join = joining.disturb(joining.member().session(SHORT_MS));
    let [slow_syncer, parked_sync] = syncing.completing([syncing.member(), syncing.member().session(SHORT_MS)]);
    parked_sync.park_sync();
    outlast_short_timeout(|| assert_eq!([joining.member_ids().len(), syncing.member_ids().len()], [2, 2]));
    assert_eq!([slow_joiner.join().error_code, parked_join.joined().error_code], [NONE; 2]);
    assert_eq!([slow_syncer.sync().error_code, parked_sync.synced().error_code], [NONE; 2]);
    // The sessions run from the answers.
    assert_eq!([slow_joiner.heartbeat(), slow_syncer.heartbeat()], [NONE; 2]);
    until([REBALANCE_IN_PROGRESS; 2], || [slow_joiner.heartbeat(), slow_syncer.heartbeat()]);
}

#[test]
fn a_waiting_member_whose_socket_closed_wedges_nothing() {
    let group = Client::start().group();
    let [mut leader] = group.stable([group.member()]);
    drop(group.disturb(group.member().version(3).session(100)));
    assert_eq!(leader.join().members.len(), 2);
    until(REBALANCE_IN_PROGRESS, || leader.heartbeat());
    assert_eq!(roster(&leader.join()), ids([&leader]));
}

#[test]
fn a_pending_member_holds_up_a_join_phase_only_for_its_session() {
    let group = Client::start().group();
    let ([mut leader], mut pending) = (group.stable([group.member()]), group.member().session(300));
    pending.take_id();
    assert_eq!(roster(&leader.join()), ids([&leader]));
    assert_eq!(pending.join().error_code, UNKNOWN_MEMBER_ID);
}

#[test]
fn a_leader_that_dies_before_it_syncs_releases_the_followers() {
    let group = Client::start().group();
    let [_leader, mut follower] = group.completing([group.member().session(SHORT_MS), group.member()]);
    assert_eq!(follower.sync().error_code, REBALANCE_IN_PROGRESS);
    assert_eq!(roster(&follower.join()), ids([&follower]));
}

#[test]
fn a_member_that_heartbeats_but_does_not_rejoin_goes_at_the_rebalance_timeout() {
    let group = Client::start().group();
    let [stuck] = group.stable([group.member().rebalance(SHORT_MS)]);
    let start = Instant::now();
    // The longest timeout in the group counts.
    let mut newcomer = group.member().rebalance(100);
    newcomer.send_join();
    until(UNKNOWN_MEMBER_ID, || stuck.heartbeat());
    assert!(start.elapsed() >= Duration::from_millis(SHORT_MS as u64));
    assert_eq!(roster(&newcomer.joined()), ids([&newcomer]));
}

#[test]
fn at_v0_the_session_timeout_is_the_rebalance_timeout() {
    let group = Client::start().group();
    let [stuck] = group.stable([group.member().version(0).session(SHORT_MS)]);
    let mut newcomer = group.disturb(group.member().version(0).session(100));
    assert_eq!(stuck.heartbeat(), REBALANCE_IN_PROGRESS);
    until(UNKNOWN_MEMBER_ID, || stuck.heartbeat());
    assert_eq!(roster(&newcomer.joined()), ids([&newcomer]));
}

#[test]
fn whoever_has_not_synced_by_the_rebalance_timeout_is_removed() {
    let client = Client::start();
    let (stable, completing) = (client.group(), client.group());
    let pair = |group: &Group| group.completing([(); 2].map(|()| group.member().rebalance(SHORT_MS)));
    let [leader, idle_follower] = pair(&stable);
    assert_eq!((leader.sync().error_code, stable.state().as_str()), (NONE, "Stable"));
    let [idle_leader, follower] = pair(&completing);
    follower.park_sync();
    until(UNKNOWN_MEMBER_ID, || idle_follower.heartbeat());
    assert_eq!(leader.heartbeat(), REBALANCE_IN_PROGRESS);
    until(UNKNOWN_MEMBER_ID, || idle_leader.heartbeat());
    assert_eq!(follower.synced().error_code, REBALANCE_IN_PROGRESS);
}
