//! Groups' history goes wherever their offsets go.

use kohort_tests::http::view;
use kohort_tests::wait_for;
use kohort_views::History;

use crate::fixture::*;

const GROUPS: usize = 24;

fn histories(url: &str) -> Vec<History> {
    let history = |index| wait_for("a coordinator", || view(url, &format!("groups/group-{index}/history")));
    (0..GROUPS).map(history).collect()
}

#[test]
fn history_survives_a_snapshot_a_failover_and_a_backup() {
    let mut cluster = started(&[Both; 3]);
    let topic = placed_topic(&client(&cluster, 1), 1, &[]);
    // Going back is a reset.
    for (index, offset) in (0..GROUPS).flat_map(|index| [9, 5, 1].map(|offset| (index, offset))) {
        commit(&client(&cluster, 1), &format!("group-{index}"), &topic, offset);
    }
    let before = histories(cluster.process(1).url());
    assert!(before.iter().all(|history| history.events.len() == 2), "{before:#?}");

    // A restart empties the Raft logs, so the wiped node can only be sent snapshots.
    cluster.stop(&[1, 2, 3]);
    cluster.wipe(3);
    cluster.start_all();
    settle(&cluster, 1);
    assert_eq!(histories(cluster.process(3).url()), before);
    cluster.kill(1);
    assert_eq!(histories(cluster.process(3).url()), before);

    let target = cluster.dir().join("backup");
    cluster.command(2, &["backup", "--to", target.to_str().unwrap()]);
    assert_eq!(histories(serve(&target, &["--override=kohort.http.listener=127.0.0.1:0"]).url()), before);
}
