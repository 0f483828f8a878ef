//! Telling classic members at once, and evicting on a closed connection. Kafka does neither.

use super::prelude::*;

fn tolerant() -> Rig {
    let mut rig = Rig::new();
    rig.caller.tolerates_holds = true;
    rig
}

/// A lone member whose first heartbeat is due.
fn due(rig: &mut Rig) -> String {
    let id = rig.single();
    rig.pass(3_000);
    id
}

/// For how long a quiet heartbeat is held.
fn hold_ms(rig: &mut Rig, id: &str) -> u64 {
    let (ticket, start_ms) = (rig.send_heartbeat(heartbeat(id, 1)), rig.world.now_ms);
    while rig.is_waiting(ticket) {
        rig.pass(1);
    }
    assert_eq!(rig.heard(ticket), None);
    rig.world.now_ms - start_ms
}

#[test]
fn a_held_heartbeat_is_answered_by_news() {
    let mut rig = tolerant();
    let (leader, follower) = rig.pair(DYNAMIC);
    rig.pass(3_000);
    let held = [&leader, &follower].map(|id| rig.send_heartbeat(heartbeat(id, 2)));
    rig.pass(1_000);
    assert!(held.iter().all(|ticket| rig.is_waiting(*ticket)));
    rig.leave(3, leave(&follower, None));
    assert_eq!(held.map(|ticket| rig.heard(ticket)), [Some(RebalanceInProgress), Some(UnknownMemberId)]);
    let unheld = rig.send_heartbeat(heartbeat(&leader, 2));
    assert_eq!(rig.heard(unheld), Some(RebalanceInProgress));
}

#[test]
fn a_hold_ends_before_the_next_heartbeat_and_well_inside_the_session() {
    for (interval_ms, expected_ms) in [(10, 0), (640, 600), (3_000, 2_813), (5_000, 2_000), (8_000, 500), (9_000, 0)] {
        let mut rig = tolerant();
        let id = rig.single();
        rig.heartbeat(&id, 1);
        rig.pass(interval_ms);
        assert_eq!(hold_ms(&mut rig, &id), expected_ms);
    }
}

#[test]
fn a_hold_does_not_lengthen_a_dead_members_session() {
    let mut rig = tolerant();
    let id = due(&mut rig);
    let held_ms = hold_ms(&mut rig, &id);
    rig.pass(SESSION_MS - held_ms);
    assert!(held_ms > 0 && rig.state() == "Empty 0");
}

#[test]
fn a_hold_gives_way_to_the_next_request() {
    let mut rig = tolerant();
    let id = due(&mut rig);
    let first = rig.send_heartbeat(heartbeat(&id, 1));
    rig.pass(1_000);
    let second = rig.send_heartbeat(heartbeat(&id, 1));
    assert_eq!((rig.heard(first), rig.is_waiting(second)), (None, true));
    rig.step(0, |coordinator, step, _| coordinator.end_hold(step, GROUP, &id));
    assert_eq!(rig.heard(second), None);
}

#[test]
fn nothing_is_held_for_a_client_that_does_not_tolerate_it_or_has_hung_up_on_a_hold() {
    let mut rig = Rig::new();
    let id = due(&mut rig);
    assert_eq!(hold_ms(&mut rig, &id), 0);

    let mut rig = tolerant();
    let id = due(&mut rig);
    rig.send_heartbeat(heartbeat(&id, 1));
    rig.pass(1_000);
    rig.caller.connection += 1;
    assert_eq!(hold_ms(&mut rig, &id), 0);
}

#[test]
fn a_heartbeat_that_comes_with_the_first_assignment_is_not_held() {
    let mut rig = tolerant();
    let id = rig.single();
    assert_eq!(hold_ms(&mut rig, &id), 0);
}

#[test]
fn holds_stop_for_a_client_whose_commits_wait_them_out() {
    for (pipelines, expected) in [(false, [true, true, false]), (true, [true; 3])] {
        let mut rig = tolerant();
        let id = due(&mut rig);
        if pipelines {
            rig.send_heartbeat(heartbeat(&id, 1));
            rig.step(0, |coordinator, step, _| coordinator.end_hold(step, GROUP, &id));
            rig.pass(3_000);
        }
        let held = [(); 3].map(|()| {
            let held_ms = hold_ms(&mut rig, &id);
            assert_eq!(rig.commit(&id, 1, &a([0])), None);
            held_ms > 0
        });
        assert_eq!(held, expected);
    }
}

/// Generation 3 of a cooperative group, which a newcomer has joined. The leader has yet to assign.
fn first_round(rig: &mut Rig) -> (String, String, Ticket) {
    let (leader, follower) = rig.pair(DYNAMIC);
    let newcomer = rig.send_join(3, join(""));
    rig.send_join(5, join_with(&follower, &["a"], &a(2..4)));
    rig.send_join(5, join_with(&leader, &["a"], &a(0..2)));
    (leader, follower, newcomer)
}

/// The leader gives up a partition, and the follower keeps `kept`.
fn assign(rig: &mut Rig, leader: &str, follower: &str, kept: Partitions) {
    assert_eq!(rig.sync(sync(leader, 3, &[(leader, a([0])), (follower, kept)])), Ok(a([0])));
}

#[test]
fn a_newcomers_join_counts_for_both_cooperative_rounds() {
    let mut rig = tolerant();
    let (leader, follower, newcomer) = first_round(&mut rig);
    assign(&mut rig, &leader, &follower, a([2]));
    rig.send_join(5, join_with(&leader, &["a"], &a([0])));
    // The slower member still learns what to give up, so two rounds are enough.
    assert_eq!(rig.sync(sync(&follower, 3, &[])), Ok(a([2])));
    assert_eq!(rig.heartbeat(&follower, 3), Some(RebalanceInProgress));
    assert_eq!(rig.join(5, join_with(&follower, &["a"], &a([2]))).generation_id, 4);

    assert!(rig.is_waiting(newcomer));
    assert_eq!(rig.sync(sync(&leader, 4, &[(&leader, a([0])), (&follower, a([2]))])), Ok(a([0])));
    assert_eq!(rig.joined(newcomer).generation_id, 4);
}

#[test]
fn a_member_that_keeps_its_share_hears_of_the_second_round_at_once() {
    let mut rig = tolerant();
    let (leader, follower, _) = first_round(&mut rig);
    assign(&mut rig, &leader, &follower, a(2..4));
    let held = rig.send_sync(sync(&follower, 3, &[]));
    assert!(rig.is_waiting(held));
    rig.send_join(5, join_with(&leader, &["a"], &a([0])));
    assert_eq!(rig.synced(held), Err(RebalanceInProgress));
}

#[test]
fn no_request_waits_behind_a_held_join_or_sync() {
    let end_hold = |rig: &mut Rig, id: &str| rig.step(0, |coordinator, step, _| coordinator.end_hold(step, GROUP, id));
    let mut rig = tolerant();
    let (leader, follower, newcomer) = first_round(&mut rig);
    let mut members = rig.describe().members.into_iter().map(|member| member.member_id.to_string());
    end_hold(&mut rig, &members.find(|id| ![&leader, &follower].contains(&id)).unwrap());
    assert_eq!(rig.joined(newcomer).generation_id, 3);

    // The request comes while the sync still waits for the leader, which is before its hold would begin.
    let early = rig.send_sync(sync(&follower, 3, &[]));
    end_hold(&mut rig, &follower);
    assert!(rig.is_waiting(early));
    assign(&mut rig, &leader, &follower, a(2..4));
    assert_eq!(rig.synced(early), Ok(a(2..4)));
}

#[test]
fn held_joins_and_syncs_are_answered_if_the_leader_or_the_second_round_is_slow() {
    let mut rig = tolerant();
    let (.., newcomer) = first_round(&mut rig);
    rig.pass(1_000);
    assert_eq!(rig.joined(newcomer).generation_id, 3);

    let mut rig = tolerant();
    let (leader, follower, newcomer) = first_round(&mut rig);
    assign(&mut rig, &leader, &follower, a(2..4));
    let held = rig.send_sync(sync(&follower, 3, &[]));
    rig.pass(1_000);
    assert_eq!((rig.synced(held), rig.joined(newcomer).generation_id), (Ok(a(2..4)), 3));
}

#[test]
fn other_clients_meet_the_two_rounds_as_on_kafka() {
    let mut rig = Rig::new();
    let (leader, follower, newcomer) = first_round(&mut rig);
    let newcomer = rig.joined(newcomer).member_id;
    assign(&mut rig, &leader, &follower, a([2]));
    assert_eq!(rig.sync(sync(&newcomer, 3, &[])), Ok(a([])));
    rig.send_join(5, join(&leader));
    assert_eq!(rig.sync(sync(&follower, 3, &[])), Err(RebalanceInProgress));
}

#[test]
fn a_closed_connection_evicts_only_dynamic_members_that_do_not_come_back() {
    let close = |rig: &mut Rig| rig.step(0, |coordinator, step, _| coordinator.connection_closed(step, GROUP, 1));
    for (grace_ms, comes_back, expected) in
        [(None, false, "Stable 2"), (Some(500), true, "Stable 2"), (Some(500), false, "PreparingRebalance 1")]
    {
        let mut rig = Rig::with(|config| config.disconnect_grace_ms = grace_ms);
        let (_, follower) = rig.pair([Some("one"), None]);
        rig.pass(4_000);
        close(&mut rig);
        rig.pass(499);
        rig.caller.connection += 1;
        if comes_back {
            assert_eq!(rig.heartbeat(&follower, 2), None);
        }
        rig.pass(1);
        assert_eq!(rig.state(), expected);
    }
    let mut rig = Rig::with(|config| config.disconnect_grace_ms = Some(500));
    rig.beat(enter("m", &["a"])).unwrap();
    close(&mut rig);
    rig.pass(500);
    assert_eq!(rig.beat(beat("m", 2)), Err(UnknownMemberId));
}

#[test]
fn a_member_without_a_connection_stays_until_its_heartbeat_is_late() {
    let mut rig = Rig::with(|config| config.disconnect_grace_ms = Some(500));
    let id = rig.single();
    rig.heartbeat(&id, 1);
    rig.pass(7_000);
    rig.heartbeat(&id, 1);
    rig.step(0, |coordinator, step, _| coordinator.connection_closed(step, GROUP, 1));
    rig.pass(7_249);
    assert_eq!(rig.state(), "Stable 1");
    rig.pass(1);
    assert_eq!(rig.state(), "Empty 0");
}
