use kohort_client::{Member, Membership};
use kohort_tests::{routes, unique, wait_for};
use kohort_views::{FindingKind, Group, GroupList, Health, Protocol};

use super::{assert_row, run};
use crate::fixture::{Fixture, partitions, records};

impl Fixture {
    fn view(&self) -> Group {
        self.run(&format!("group describe {} --json", self.group)).json()
    }

    fn offsets(&self) -> Vec<Option<i64>> {
        self.view().partitions.iter().map(|partition| partition.committed_offset).collect()
    }
}

#[tokio::test]
async fn a_group_of_either_protocol_is_described_listed_and_evicted_from() {
    for protocol in [Protocol::Classic, Protocol::Consumer] {
        let kafka = Fixture::start();
        let (topic, group) = (kafka.topic(2).await, &kafka.group);
        kafka.produce(&records(&partitions(&topic, 0..2), 0..5)).await;
        let plan = kafka.member("worker", &[&topic]).set("group.instance.id", "one").commit_up_to(3);
        let member = if protocol == Protocol::Classic { plan } else { plan.server_side("range") }.start();
        kafka.expect_committed(&partitions(&topic, 0..2), 3).await;

        let view = wait_for("a stable group", || {
            Some(kafka.view()).filter(|view| view.state == "Stable" && view.lag_seconds.is_some())
        });
        assert_eq!(
            (view.protocol, view.health, view.coverage, view.lag),
            (protocol, Health::Healthy, Some(1.0), Some(4))
        );
        assert_eq!(view.members[0].identity.client_id, "worker");
        let text = kafka.run(&format!("group describe {group}")).ok();
        assert_row(&text, &format!("{topic} 1 3 5 2 "));
        assert!(text.contains(&format!("{topic}:0-1")) && !text.contains('\x1b'), "{text}");
        assert_row(&kafka.run(&format!("groups --search {topic}")).ok(), &format!("{group} healthy Stable"));

        kafka.run(&format!("group delete {group}")).fails_with("Stop its consumers first");
        kafka.run(&format!("group reset {group} --to-earliest --execute")).fails_with("nothing was changed");
        kafka.run(&format!("group evict {group} nobody")).fails_with(&view.members[0].identity.member_id);
        // A static member keeps its place when it stops.
        member.leave();
        assert!(kafka.run(&format!("group evict {group} one")).ok().starts_with("Evicted "));
        assert_eq!((kafka.view().members.len(), kafka.offsets()), (0, vec![Some(3); 2]));
        kafka.run(&format!("group delete {group}")).ok();
        kafka.run(&format!("group describe {group}")).fails_with("there is no group");
    }
}

#[tokio::test]
async fn a_reset_is_a_preview_until_it_is_executed() {
    let kafka = Fixture::start();
    let (topic, group) = (kafka.topic(2).await, &kafka.group);
    kafka.produce(&records(&partitions(&topic, 0..2), 0..10)).await;
    let reset = |flags: &str| kafka.run(&format!("group reset {group} {flags}"));
    reset("--to-latest").fails_with("there is no group");
    reset(&format!("--topic {topic}:2 --to-latest")).fails_with("no partition");
    reset(&format!("--topic {topic} --to-offset 4 --execute")).ok();
    assert_eq!(kafka.view().protocol, Protocol::SelfAssigned);
    assert_row(&reset("--to-earliest").ok(), &format!("{topic} 0 4 0 repeats 4 records"));
    assert!(reset("--to-earliest").ok().contains("commits over a reset"));
    assert_eq!(kafka.offsets(), [Some(4); 2]);
    let one_back = format!("--topic {topic}:1 --shift-by -1");
    let cases = [
        (&*one_back, [4, 3]),
        ("--shift-by 99", [10, 10]),
        ("--by-duration 1d", [0, 0]),
        ("--to-datetime 2200-01-01T00:00:00.000", [10, 10]),
        ("--to-datetime 2001-01-01T00:00:00+01:00", [0, 0]),
    ];
    for (flags, expected) in cases {
        reset(&format!("{flags} --execute")).ok();
        assert_eq!(kafka.offsets(), expected.map(Some), "{flags}");
    }
    assert_eq!((reset("--execute").code, reset("--to-latest --to-earliest").code), (Some(2), Some(2)));
    kafka.run(&format!("group delete {group} --topic {topic}:0")).ok();
    assert_eq!(kafka.offsets(), [Some(0)]);
}

#[tokio::test]
async fn an_unowned_partition_is_found_and_a_strangers_text_stays_text() {
    let kafka = Fixture::start();
    let (topic, group) = (kafka.topic(3).await, unique("a/b \x1b[31m\n\u{9b}"));
    let membership = Membership { withheld: vec![(topic.clone(), 2)], ..Membership::new(&group, &[&topic]) };
    Member::new(&routes::client(kafka.broker.bootstrap()), membership).rebalance().await.unwrap();

    let list: GroupList = kafka.run(&format!("groups --search {topic} --json")).json();
    assert_eq!((&list.groups[0].id, &list.groups[0].findings[..]), (&group, &[FindingKind::UnownedPartitions][..]));
    for line in ["group describe", "group why", "group evict --all"] {
        let text = run(kafka.command(line).arg(&group)).ok();
        assert!(!text.contains(['\x1b', '\u{9b}']), "{text}");
        let is_whole = text.contains("a/b \\u001b[31m\\n\\u009b") && text.contains(&format!("{topic}-2"));
        assert!(is_whole || line.contains("evict"), "{text}");
    }
}
