//! `kohort cluster backup`, and the two ways to restore one.

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use crate::fixture::transactions::{COMMIT, V2};
use crate::fixture::*;

/// Writes a record to each partition and commits its offset, round after round, counting the rounds acknowledged.
fn load(cluster: &Cluster, topic: &Topic, rounds: &AtomicI64, is_over: impl Fn() -> bool) {
    let client = client(cluster, 1);
    let producer = client.producer_id();
    for round in (0..).take_while(|_| !is_over()) {
        let batch = Batch::of([format!("{round:>4000}")]).sequenced(producer, 0, round as i32);
        (0..PARTITIONS).for_each(|partition| assert_eq!(store(&client, topic, partition, &batch), round));
        commit(&client, "load", topic, round + 1);
        rounds.store(round + 1, Relaxed);
    }
}

#[test]
fn a_backup_under_load_is_served_alone_or_grown_into_a_new_cluster() {
    let cluster = started(&[Both; 4]);
    let mut data = Data::write(&client(&cluster, 1));
    let topic = placed_topic(&client(&cluster, 1), PARTITIONS, &[]);
    let mut restored = Cluster::new(BINARY, &[Both; 3]);
    let rounds = AtomicI64::new(0);
    let before = thread::scope(|scope| {
        let backup = scope.spawn(|| {
            until(true, || rounds.load(Relaxed) >= 20);
            let before = rounds.load(Relaxed);
            cluster.command(2, &["backup", "--to", restored.data_dir(1).to_str().unwrap()]);
            before
        });
        load(&cluster, &topic, &rounds, || backup.is_finished());
        backup.join().unwrap()
    });
    let check = |client: &Client| {
        let committed = committed(client, "load", &topic);
        assert!(committed >= before, "{committed} of {before}");
        for partition in 0..PARTITIONS {
            let stored = stored_values(client, &topic, partition);
            assert!(stored.iter().map(|value| value.trim().parse::<usize>().unwrap()).eq(0..stored.len()));
            // An offset past the end would make the group skip what is written after the restore.
            assert!(stored.len() as i64 >= committed, "{} records, and {committed} committed", stored.len());
        }
    };

    let alone = serve(&restored.data_dir(1), &[]);
    check(&client_of(&alone));
    data.expect_cluster_of(&client_of(&alone));
    data.check_and_extend(&client_of(&alone));
    assert!(alone.terminate().success());

    restored.start_all();
    restored.await_status(1, "three replicas", |status| status.shards.iter().all(|it| it.in_sync.len() == 3));
    settle(&restored, 1);
    check(&client(&restored, 3));
    data.check_and_extend(&client(&restored, 3));
}

#[test]
fn a_backup_is_refused_while_transactions_run_and_is_whole_afterwards() {
    let cluster = started(&[Both; 3]);
    let topic = client(&cluster, 1).topic(1);
    let mut producer = client(&cluster, 1).transactional(V2);
    let (target, mut committed) = (cluster.dir().join("backup"), Vec::new());
    let back_up = || cluster.try_command(1, &["backup", "--to", target.to_str().unwrap()]);
    let refused = kohort_tests::wait_for("a transaction during a backup", || {
        let output = thread::scope(|scope| {
            let backup = scope.spawn(back_up);
            while !backup.is_finished() {
                producer.write(&topic, "value");
                producer.end(COMMIT);
                committed.push("value");
            }
            backup.join().unwrap()
        });
        std::fs::remove_dir_all(&target).unwrap();
        (!output.status.success()).then_some(output.stderr)
    });
    assert_mentions(&String::from_utf8(refused).unwrap(), &["pause transactional producers"]);

    // The record of the last transaction's end may still be on its way.
    kohort_tests::wait_for("a whole backup", || {
        let output = back_up();
        if !output.status.success() {
            assert_mentions(&String::from_utf8(output.stderr).unwrap(), &["pause transactional producers"]);
            std::fs::remove_dir_all(&target).unwrap();
        }
        output.status.success().then_some(())
    });
    let alone = serve(&target, &[]);
    assert_eq!(client_of(&alone).read_committed(&topic), committed);
}

#[test]
fn a_backup_overwrites_nothing() {
    let cluster = started(&[Both; 3]);
    let target = cluster.dir().join("backup");
    cluster.command(1, &["backup", "--to", target.to_str().unwrap()]);
    for (target, why) in [(target, "already holds data"), (cluster.data_dir(1), "is using it")] {
        let target = target.to_str().unwrap();
        assert_mentions(&refusal(&cluster, 1, &["backup", "--to", target]), &[target, why]);
    }
    Data::write(&client(&cluster, 1));
}

#[test]
fn a_backup_works_with_a_node_down() {
    let mut cluster = started(&[Both; 3]);
    let mut data = Data::write(&client(&cluster, 1));
    cluster.kill(3);
    let target = cluster.dir().join("backup");
    cluster.command(1, &["backup", "--to", target.to_str().unwrap()]);
    let alone = serve(&target, &[]);
    data.expect_cluster_of(&client_of(&alone));
    data.check_and_extend(&client_of(&alone));
}
