//! Storms and duplicate instance ids, and the ordinary comings and goings that are neither.

use kohort_views::FindingKind::{DuplicateInstanceId, RebalanceStorm};

use super::*;

/// A KIP-848 group whose members all have one client id, so that only their comings and goings tell them apart.
struct Crowd(Rig, Vec<String>);

impl Crowd {
    fn of(size: usize) -> Self {
        let mut crowd = Self(Rig::new(), Vec::new());
        (0..size).for_each(|member| crowd.start(&format!("0-{member}")));
        crowd
    }

    fn wait(&mut self, seconds: u64) {
        self.0.pass_while(seconds * 1_000, |rig| {
            for id in &self.1 {
                let described = rig.describe_consumer().members;
                let epoch = described.iter().find(|member| member.member_id.as_str() == id).unwrap().member_epoch;
                rig.report(id, epoch, &a([])).unwrap();
            }
        });
    }

    fn start(&mut self, id: &str) {
        self.0.beat(enter(id, &["a"])).unwrap();
        self.1.push(id.to_owned());
        self.wait(2);
    }

    fn kill(&mut self, id: &str) {
        self.1.retain(|other| other != id);
    }

    fn stop(&mut self, id: &str) {
        self.0.beat(beat(id, -1)).unwrap();
        self.kill(id);
        self.wait(2);
    }

    fn storm(&self) -> Option<Finding> {
        self.0.finding(RebalanceStorm)
    }
}

#[test]
fn a_start_up_rolling_restarts_and_a_shutdown_are_no_storm() {
    for (surges, kills) in [(false, false), (true, false), (false, true)] {
        let mut crowd = Crowd::of(6);
        for (round, member) in (1..=2).flat_map(|round| (0..6).map(move |member| (round, member))) {
            let (old, new) = (format!("{}-{member}", round - 1), format!("{round}-{member}"));
            surges.then(|| crowd.start(&new));
            if kills {
                crowd.kill(&old)
            } else {
                crowd.stop(&old)
            }
            (!surges).then(|| crowd.start(&new));
            assert_eq!(crowd.storm(), None);
        }
        for member in 0..6 {
            crowd.wait(8);
            crowd.stop(&format!("2-{member}"));
            assert_eq!(crowd.storm(), None);
        }
    }
}

#[test]
fn a_member_that_comes_and_goes_drives_a_storm_until_it_stops() {
    let mut crowd = Crowd::of(2);
    for turn in 0..3 {
        assert_eq!(crowd.storm(), None);
        crowd.0.caller.client_id = "flapper";
        crowd.0.beat(enter(&format!("f{turn}"), &["a"])).unwrap();
        crowd.0.caller.client_id = "client";
        crowd.wait(3);
        crowd.stop(&format!("f{turn}"));
    }
    let storm = crowd.storm().unwrap();
    assert_eq!(storm.summary, "The group keeps rebalancing, driven by flapper at host (member-left).");
    assert_eq!(storm.members, ["f2"]);
    crowd.wait(30);
    assert_eq!(crowd.storm(), None);
}

#[test]
fn so_does_a_process_that_crashes_faster_than_its_sessions_end() {
    let mut crowd = Crowd::of(1);
    for turn in 0..8 {
        crowd.start(&format!("c{turn}"));
        crowd.wait(8);
        crowd.kill(&format!("c{turn}"));
        crowd.wait(1);
    }
    assert!(crowd.storm().unwrap().summary.contains("session-timeout"));
}

#[test]
fn a_lone_consumer_may_be_restarted_a_few_times() {
    let mut crowd = Crowd::of(0);
    for turn in 0..5 {
        assert!(turn == 0 || crowd.storm().is_none());
        crowd.start("only");
        crowd.stop("only");
    }
    assert!(crowd.storm().is_some());
}

#[test]
fn a_classic_member_that_is_fenced_while_it_runs_is_a_duplicate() {
    let instance = || Some(text("two"));
    for (holds, is_running) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut rig = Rig::new();
        rig.caller.tolerates_holds = holds;
        rig.connect("old", 1);
        let (_, old) = rig.pair(STATIC);
        rig.pass(2_000);
        let held = rig.send_heartbeat(heartbeat(&old, 2));
        assert_eq!(rig.is_waiting(held), holds);
        (!is_running).then(|| rig.hang_up(1));
        rig.connect("new", 2);
        rig.join(5, join("").with_group_instance_id(instance()));
        assert!(matches!(rig.incidents()[0], EventKind::MemberReplaced { .. }));
        if is_running && !holds {
            rig.connect("old", 1);
            assert_eq!(
                rig.heartbeat_with(heartbeat(&old, 2).with_group_instance_id(instance())),
                Some(FencedInstanceId)
            );
        }
        let found = rig.finding(DuplicateInstanceId).map(|finding| finding.summary);
        assert_eq!(found.as_deref(), is_running.then_some("More than one process uses group.instance.id two."));
        rig.pass(6 * 60_000);
        assert_eq!(rig.finding(DuplicateInstanceId), None);
    }
}

#[test]
fn under_kip_848_it_is_one_only_if_the_holder_is_alive() {
    for is_running in [false, true] {
        let mut rig = Rig::new();
        let request = |id| enter(id, &["a"]).with_instance_id(Some(text("one")));
        rig.connect("old", 1);
        rig.beat(request("m")).unwrap();
        (!is_running).then(|| rig.hang_up(1));
        rig.connect("new", 2);
        assert_eq!(rig.beat(request("n")), Err(UnreleasedInstanceId));
        assert_eq!(rig.finding(DuplicateInstanceId).is_some(), is_running);
    }
}
