//! Consume-transform-produce while workers and brokers are killed. Each client library has a group of two copiers, and
//! all work side by side on the same input.

use std::thread::sleep;
use std::time::{Duration, Instant};

use kohort_tests::records::Record;
use kohort_tests::requests::Topic;
use kohort_tests::variable;

use crate::program::Program;
use crate::site::{INPUT, PARTITIONS, Site, patiently};

/// Each is also the name of its group and of its output.
const CLIENTS: [&str; 3] = ["java", "confluent-kafka", "franz-go"];

#[derive(Clone, Copy, Debug)]
enum Victim {
    Broker,
    Copier,
}

/// Who is killed, in the midst of which client's transaction. A JVM is slow to start, so it is killed least often.
const ROUND: [(Victim, usize); 10] = {
    use Victim::*;
    [
        (Copier, 0),
        (Broker, 1),
        (Copier, 2),
        (Copier, 1),
        (Broker, 0),
        (Broker, 2),
        (Copier, 1),
        (Broker, 0),
        (Copier, 2),
        (Broker, 1),
    ]
};

#[test]
#[ignore = "run by tests/clients/run"]
fn every_input_is_copied_once_through_kills() {
    let seed = variable("KOHORT_TEST_SEED").unwrap_or(1);
    let (mut random, started) = (fastrand::Rng::with_seed(seed), Instant::now());
    let mut site = Site::start(&CLIENTS);
    let bootstrap = site.cluster.bootstrap();
    let start = |client: &str, index: usize| {
        Program::start(&format!("{client}-copier"), &[&bootstrap, INPUT, client, &format!("{client}-{index}")])
    };
    let mut copiers = CLIENTS.map(|client| vec![start(client, 0), start(client, 1)]);

    for (number, (victim, client)) in (1..=variable("KOHORT_TEST_KILLS").unwrap_or(6)).zip(ROUND.into_iter().cycle()) {
        let (name, group, mut busy) = (CLIENTS[client], &mut copiers[client], None);
        group.iter_mut().for_each(Program::assert_alive);
        site.feed_until(
            &format!("a transaction of {name}"),
            |number| number.to_string(),
            || {
                busy = group.iter_mut().position(|copier| copier.has_said("written"));
                busy.is_some()
            },
        );
        // Before its commit, during it, or just after.
        sleep(Duration::from_millis(random.u64(..25)));
        match victim {
            Victim::Copier => {
                let index = busy.unwrap();
                drop(group.remove(index));
                group.insert(index, start(name, index));
            }
            Victim::Broker => {
                let node = random.choice(site.cluster.ids()).unwrap();
                site.cluster.kill(node);
                sleep(Duration::from_millis(random.u64(..1_500)));
                site.cluster.start(&[node]);
            }
        }
        eprintln!("[{:.1?}] kill {number}: {victim:?}, while {name} was at work", started.elapsed());
    }

    let copies = |partition| (partition..site.inputs).step_by(PARTITIONS as usize).map(|it| format!("copy of {it}"));
    let expected: Vec<Vec<_>> = (0..PARTITIONS).map(|partition| copies(partition).collect()).collect();
    for client in CLIENTS {
        patiently(&format!("{client} to commit every input"), || {
            copiers.iter_mut().flatten().for_each(Program::assert_alive);
            let offsets = site.lines.insist("offsets", |line| line.offsets(client, &Topic::named(INPUT), PARTITIONS));
            offsets.iter().zip(&expected).all(|(&offset, all)| offset.max(0) == all.len() as i64).then_some(())
        });
        for (records, expected) in site.read(client).iter().zip(&expected) {
            assert_eq!(&records.iter().map(Record::text).collect::<Vec<_>>(), expected, "{client}'s output");
        }
    }
    eprintln!("[{:.1?}] each client copied {} inputs once", started.elapsed(), site.inputs);
}
