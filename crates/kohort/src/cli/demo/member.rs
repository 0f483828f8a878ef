//! One client of a group, acting out its habit.

use std::time::Duration;

use anyhow::Result;
use kohort_client::{Client, Consumer, Membership, Options, Position, Reader};
use tokio::time::{Instant, sleep};

use super::cast::{Group, Habit};

/// How long a member works on what a poll gave it.
const BATCH: Duration = Duration::from_millis(400);
/// How long a sluggish one keeps a rebalance waiting.
const WIND_DOWN: Duration = Duration::from_secs(1);
/// How often a self-assigned client reads and commits.
const CHECKPOINT: Duration = Duration::from_secs(3);
/// A member that overruns works well for so long, stalls for its whole poll interval, and is away for so long.
const GOOD_SPELL: Duration = Duration::from_secs(3);
const POLL_INTERVAL: Duration = Duration::from_secs(3);
const ABSENCE: Duration = Duration::from_secs(3);
/// The start of the Java client's.
const POLL_TIMEOUT_REASON: &str = "consumer poll timeout has expired.";
const BAD_RECORD_OFFSET: i64 = 5;
/// Enough for a healthy partition, and little to fetch again and again of one that is stuck.
const PARTITION_BYTES: i32 = 16 << 10;

/// Runs the group's member at `index`. It returns only with an error.
pub async fn act(bootstrap: &str, group: &Group, index: usize) -> Result<()> {
    let client = Client::new(Options::new(bootstrap, &format!("{}-{}", group.id, index + 1)));
    let Some(protocol) = group.protocol else { return assign_itself(&client, group).await };
    let (habit, topic) = (group.habits[index], group.stream.topic);
    let mut membership = Membership { protocol, ..Membership::new(group.id, &[topic]) };
    match habit {
        Habit::Overruns => membership.rebalance_timeout = POLL_INTERVAL,
        Habit::Withholds(partition) => membership.withheld.push((topic.to_owned(), partition)),
        _ => {}
    }
    let mut consumer = Consumer::new(&client, membership, Position::Start);
    consumer.reader.partition_bytes = PARTITION_BYTES;
    let mut well_since = Instant::now();
    loop {
        consumer.poll(Duration::ZERO).await?;
        if let Habit::ChokesOn(partition) = habit
            && let Some(position) = consumer.reader.positions.get_mut(&(topic.to_owned(), partition))
        {
            *position = BAD_RECORD_OFFSET.min(*position);
        }
        if habit == Habit::Overruns && well_since.elapsed() > GOOD_SPELL {
            overrun(&mut consumer).await?;
            well_since = Instant::now();
            continue;
        }
        sleep(BATCH).await;
        consumer.commit().await?;
        if habit == Habit::Sluggish {
            consumer.member.heartbeat().await?;
            if consumer.member.must_rebalance() {
                sleep(WIND_DOWN).await;
            }
        }
    }
}

/// As a real client does, it heartbeats in the background until its time is up, and then leaves without a commit.
async fn overrun(consumer: &mut Consumer) -> Result<()> {
    let polled_at = Instant::now();
    while polled_at.elapsed() < POLL_INTERVAL {
        sleep(consumer.member.until_heartbeat()).await;
        consumer.member.heartbeat().await?;
    }
    consumer.member.leave(POLL_TIMEOUT_REASON).await?;
    sleep(ABSENCE).await;
    Ok(())
}

async fn assign_itself(client: &Client, group: &Group) -> Result<()> {
    let partitions = Vec::from_iter((0..group.stream.partitions).map(|number| (group.stream.topic.to_owned(), number)));
    let mut reader = Reader::new(client);
    reader.seek(&partitions, Position::Start).await?;
    loop {
        reader.poll(Duration::ZERO).await?;
        client.commit(group.id, &reader.positions).await?;
        sleep(CHECKPOINT).await;
    }
}
