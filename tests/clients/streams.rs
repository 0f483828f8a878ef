//! Kafka Streams with `exactly_once_v2`: a word count, with a repartition and a RocksDB store.

use std::collections::BTreeMap;

use crate::program::Program;
use crate::site::{INPUT, Site, patiently};

/// The application's id, and its output.
const COUNTS: &str = "counts";

/// Enough of them that every task has some.
fn word(number: i32) -> String {
    format!("word-{}", number % 23)
}

/// Each word's counts must be 1, 2, 3 and so on, up to the number of its inputs.
fn assert_counts(site: &mut Site, instances: &mut [Program]) {
    let records = patiently("a count for every input", || {
        instances.iter_mut().for_each(Program::assert_alive);
        Some(site.read(COUNTS).concat()).filter(|records| records.len() >= site.inputs as usize)
    });
    let (mut counts, mut expected) = (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, Vec<_>>::new());
    records.iter().for_each(|record| counts.entry(record.key.clone().unwrap()).or_default().push(record.text()));
    for number in 0..site.inputs {
        let so_far = expected.entry(word(number).into()).or_default();
        so_far.push((so_far.len() + 1).to_string());
    }
    assert_eq!(counts, expected);
}

#[test]
#[ignore = "run by tests/clients/run"]
fn counts_are_right_through_a_kill_and_a_restore() {
    let mut site = Site::start(&[COUNTS]);
    let bootstrap = site.cluster.bootstrap();
    let start = |name| {
        Program::start("word-count", &[&bootstrap, INPUT, COUNTS, site.cluster.dir().join(name).to_str().unwrap()])
    };
    let mut instances = vec![start("survivor"), start("victim")];
    for instance in &mut instances {
        site.feed_until("an instance to count", word, || instance.has_said("counted"));
    }
    // From here on every word has a count to restore.
    let mut more = 0..23;
    site.feed_until("every word", word, || more.next().is_none());
    assert_counts(&mut site, &mut instances);
    site.assert_healthy(COUNTS, 2);

    // Its transaction is most likely open, and stays so until its timeout.
    site.feed_until("the victim to count", word, || instances[1].has_said("counted"));
    instances.pop();
    site.feed_until("the survivor to restore state", word, || instances[0].has_said("restored"));
    assert_counts(&mut site, &mut instances);
    site.assert_healthy(COUNTS, 1);
}
