//! `kill -9` at random moments, under produce and commit load. `KOHORT_TEST_KILLS=200` asks for more rounds.

use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use kohort_client::Connection;
use tokio::sync::mpsc::{self, UnboundedSender};
use tokio::task::JoinSet;

use crate::server::Server;
use crate::support::*;

const PARTITIONS: i32 = 3;
const WRITERS: i32 = 6;
const IN_FLIGHT: i64 = 5;
const BATCH_RECORDS: i64 = 2;

/// An idempotent producer with a partition that it shares, and a group in which it commits how far it has come.
struct Writer {
    topic: Topic,
    partition: i32,
    producer_id: i64,
    /// The base offset of each acknowledged batch, by its number.
    offsets: Vec<i64>,
    batches_sent: i64,
    commits_sent: i64,
    commits_acknowledged: i64,
}

impl Writer {
    fn group(&self) -> String {
        format!("group-{}", self.producer_id)
    }

    fn value(&self, number: i64) -> String {
        format!("{}:{number} ", self.producer_id).repeat(1 + (number * 37 % 200) as usize)
    }

    fn produce(&self, number: i64) -> ProduceRequest {
        let batch = Batch::of(vec![self.value(number); BATCH_RECORDS as usize]);
        let batch = batch.sequenced(self.producer_id, 0, (number * BATCH_RECORDS) as i32);
        produce(&self.topic, [(self.partition, batch.encode())])
    }

    fn commit(&self) -> OffsetCommitRequest {
        let offsets: Vec<_> = (0..PARTITIONS).map(|partition| (partition, self.commits_sent)).collect();
        let mut request = offset_commit(&self.group(), &self.topic, &offsets);
        // Bulk, so that the offsets topic is compacted between kills.
        request.topics[0].partitions[0].committed_metadata = Some(text("m".repeat(4000)));
        request
    }

    /// Writes until the connection breaks.
    async fn write(&mut self, mut connection: Connection, progress: UnboundedSender<()>) -> Result<()> {
        // The last five go again, acknowledged or not, as if their replies had been lost.
        let mut first = (self.batches_sent - IN_FLIGHT).max(0);
        loop {
            let numbers = first..first + IN_FLIGHT;
            for number in numbers.clone() {
                self.batches_sent = self.batches_sent.max(number + 1);
                connection.send(13, &self.produce(number)).await?;
            }
            self.commits_sent += 1;
            connection.send(9, &self.commit()).await?;
            for number in numbers {
                let reply = produced(connection.receive::<ProduceRequest>().await?);
                assert_eq!(reply.error_code, NONE, "{reply:?}");
                match self.offsets.get(number as usize) {
                    Some(&offset) => assert_eq!(reply.base_offset, offset, "a retry was written again"),
                    None => self.offsets.push(reply.base_offset),
                }
            }
            assert_eq!(commit_errors(&connection.receive::<OffsetCommitRequest>().await?), [NONE; PARTITIONS as usize]);
            self.commits_acknowledged = self.commits_sent;
            first += IN_FLIGHT;
            progress.send(())?;
        }
    }

    /// `log` is the partition from offset `start` on.
    fn check(&self, client: &Client, log: &[Batch], start: i64) {
        let own: Vec<_> = log.iter().filter(|batch| batch.producer_id == self.producer_id).collect();
        let first = self.offsets.partition_point(|&offset| offset < start);
        assert!(first + own.len() >= self.offsets.len(), "acknowledged batches are gone");
        for (number, batch) in (first..).zip(own) {
            assert_eq!(i64::from(batch.base_sequence), number as i64 * BATCH_RECORDS, "a gap or a duplicate");
            assert!(self.offsets.get(number).is_none_or(|&offset| offset == batch.base_offset), "a batch has moved");
            assert!(batch.records.iter().all(|record| record.text() == self.value(number as i64)));
        }
        let group = client.group_named(self.group());
        let committed = [0, 1, 2].map(|partition| group.committed(&self.topic, partition).committed_offset.max(0));
        assert_eq!(committed, [committed[0]; PARTITIONS as usize], "a commit was torn");
        assert!((self.commits_acknowledged..=self.commits_sent).contains(&committed[0]), "a commit was lost");
    }
}

async fn write_until_killed(server: &mut Server, writers: Vec<Writer>, after: Duration) -> Vec<Writer> {
    let (progress, mut progressed) = mpsc::unbounded_channel();
    let mut tasks = JoinSet::new();
    for mut writer in writers {
        let (connection, progress) = (server.process().connect().await, progress.clone());
        tasks.spawn(async move {
            writer.write(connection, progress).await.unwrap_err();
            writer
        });
    }
    drop(progress);
    progressed.recv().await.expect("nothing was acknowledged");
    tokio::time::sleep(after).await;
    assert!(tasks.try_join_next().is_none(), "a writer stopped before the kill");
    server.kill();
    tasks.join_all().await
}

#[test]
fn nothing_acknowledged_is_lost() {
    let rounds = std::env::var("KOHORT_TEST_KILLS").map_or(10, |text| text.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(rounds);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let mut server = Server::start(&[]);
    let client = server.client();
    let topic = client.create("load", PARTITIONS, &[("segment.bytes", "1048576")]);
    let writer = |index| Writer {
        topic: topic.clone(),
        partition: index % PARTITIONS,
        producer_id: client.producer_id(),
        offsets: Vec::new(),
        batches_sent: 0,
        commits_sent: 0,
        commits_acknowledged: 0,
    };
    let mut writers: Vec<_> = (0..WRITERS).map(writer).collect();
    let mut starts = [0; PARTITIONS as usize];
    for _ in 0..rounds {
        // The long rounds outlast the broker's half-second ticks, and so meet checkpoints and compaction.
        let most_ms = [10, 100, 1200][random.usize(..3)];
        writers =
            runtime.block_on(write_until_killed(&mut server, writers, Duration::from_millis(random.u64(..most_ms))));
        // A kill loses nothing without fsync either.
        server.settings = vec![format!("kohort.fsync={}", random.u8(..4) > 0)];
        if random.u8(..4) == 0 {
            let mut recovering = server.command().stdout(Stdio::null()).spawn().unwrap();
            std::thread::sleep(Duration::from_millis(random.u64(..50)));
            recovering.kill().and_then(|()| recovering.wait()).unwrap();
        }

        let client = server.run().client();
        for (partition, start) in (0..).zip(&mut starts) {
            assert_eq!(listed(client.ask(&list_offsets(&topic, partition, EARLIEST))).offset, *start);
            let log = client.read(&topic, partition, *start);
            let own = || writers.iter().filter(|writer| writer.partition == partition);
            own().for_each(|writer| writer.check(&client, &log, *start));
            // Deleting the older half bounds the work, and still has most records checked after several kills.
            let acknowledged = own().map(|writer| writer.offsets.last().copied().unwrap_or(0)).min().unwrap();
            *start = log.get(log.len() / 2).map_or(*start, |middle| middle.base_offset.min(acknowledged).max(*start));
            let trimmed = only(only(client.ask(&delete_records(&topic, partition, *start)).topics).partitions);
            assert_eq!(trimmed.error_code, NONE);
        }
    }
    let batches: usize = writers.iter().map(|writer| writer.offsets.len()).sum();
    let commits: i64 = writers.iter().map(|writer| writer.commits_acknowledged).sum();
    println!("{rounds} kills, {batches} batches and {commits} commits");
}
