use kohort_tests::http::{agent, view};
use kohort_tests::process::BrokerProcess;
use kohort_tests::{TestBroker, wait_for};
use kohort_views::{Group, GroupList, History, Topic};

use super::{kohort, run};
use crate::fixture::{Fixture, partitions, records};

#[tokio::test]
async fn the_http_api_and_the_protocol_tell_the_same_and_only_http_tells_why() {
    let broker = BrokerProcess::start(&mut kohort("serve --ephemeral --port 0"));
    let mut kafka = Fixture::of(TestBroker::at(broker.bootstrap()));
    let topic = kafka.topic(2).await;
    kafka.group = "a/../b?c&d=%2F#é".to_owned();
    let (group, url) = (&kafka.group, broker.url());
    let ask = |line: &str| run(&mut kohort(&format!("{line} --url {url}")));
    kafka.produce(&records(&partitions(&topic, 0..2), 0..5)).await;
    let _member = kafka.member("worker", &[&topic]).commit_up_to(3).start();
    let describe = format!("group describe {group} --json");
    let theirs: Group =
        wait_for("commits", || serde_json::from_str(&ask(&describe).out).ok().filter(|it: &Group| it.lag == Some(4)));

    let ours: Group = kafka.run(&describe).json();
    let facts = |view: &Group| {
        let members =
            view.members.iter().map(|it| (it.identity.clone(), it.subscription.clone(), it.assignment.clone()));
        let rows = view.partitions.iter().map(|it| (it.owners.clone(), it.committed_offset, it.end_offset, it.lag));
        (Vec::from_iter(members), Vec::from_iter(rows), view.coverage, view.assignor.clone(), view.coordinator)
    };
    assert_eq!(facts(&ours), facts(&theirs));
    let served: Topic = view(url, &format!("topics/{topic}")).unwrap();
    assert_eq!(kafka.run(&format!("topic describe {topic} --json")).json::<Topic>(), served);
    wait_for("the list", || (ask("groups --health healthy --json").json::<GroupList>().total == 1).then_some(()));

    let history: History = ask(&format!("group history {group} --json")).json();
    let served = agent().get(format!("{url}/api/v1/groups/-/history")).query("id", group).call().unwrap();
    assert_eq!(history, served.into_body().read_json().unwrap());
    let told = ask(&format!("group history {group}")).ok();
    assert!(told.contains("member-joined, worker at 127.0.0.1\n    member worker-"), "{told}");
    assert!(told.contains("1 member (+1 -0), 2 partitions moved\n"), "{told}");
    let latest: History = ask(&format!("group history {group} --limit 1 --json")).json();
    assert_eq!(latest.events, history.events[history.events.len() - 1..]);
    assert!(ask(&format!("group history {group} --limit 0")).ok().starts_with("--limit leaves out"));
    let why = ask(&format!("group why {group}")).ok();
    assert!(["is healthy", "No findings", "member-joined", "worker"].iter().all(|text| why.contains(text)), "{why}");

    // With no flag, the URL is asked only if it is the broker's own.
    let unflagged =
        |bootstrap: &str| run(kohort("groups").env("KOHORT_BOOTSTRAP", bootstrap).env("KOHORT_URL", url)).ok();
    wait_for("HTTP to be chosen", || (!unflagged(broker.bootstrap()).contains("only through")).then_some(()));
    assert!(unflagged(TestBroker::with(&[]).bootstrap()).starts_with("No groups."));
    for line in ["groups", describe.as_str()] {
        assert!(run(kohort(line).env_remove("KOHORT_BOOTSTRAP").env("KOHORT_URL", url)).ok().contains(group));
    }
    // With both flags, each command takes the one that it needs.
    let both = |line: &str| ask(&format!("group {line} -b {}", broker.bootstrap()));
    assert!(both(&format!("history {group}")).ok().contains("member-joined"));
    both(&format!("delete {group}")).fails_with("has members");
    ask("group why nobody").fails_with("there is no group");
    ask("group history nobody").fails_with("there is no group");
}
