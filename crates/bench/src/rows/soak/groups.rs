//! Groups whose members and names come and go.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use kohort_client::{Consumer, GroupProtocol, Membership, Offsets, Position};

use super::client;
use crate::{load, wire};

const COMMIT_INTERVAL: Duration = Duration::from_millis(200);

/// One group after another, each with three members for a few seconds. Half are deleted, and the rest expire.
pub async fn passing(address: &str, topic: &str, protocol: GroupProtocol) -> Result<()> {
    let admin = client(address);
    for is_deleted in [true, false].into_iter().cycle() {
        let group = wire::unique_name();
        let member = async |seconds| {
            let mut consumer = consume(address, &group, topic, protocol, Duration::from_secs(seconds)).await?;
            let read = if consumer.commit().await? { consumer.reader.positions.clone() } else { Offsets::new() };
            consumer.close("done").await.map(|()| read)
        };
        let read = load::all([1, 2, 3].map(member)).await?;
        let committed = admin.committed(&group).await?;
        let is_kept = |(partition, offset)| committed.get(partition).is_some_and(|kept| kept >= offset);
        ensure!(read.iter().flatten().all(is_kept), "{group} has lost a commit");
        if is_deleted {
            admin.delete_group(&group).await?;
        }
    }
    Ok(())
}

/// One group with three places. Each is taken by one new member after another, and one in ten of them crashes.
pub async fn lasting(address: &str, topic: &str, protocol: GroupProtocol) -> Result<()> {
    let group = wire::unique_name();
    let place = async |_| -> Result<()> {
        loop {
            let life = Duration::from_millis(fastrand::u64(2000..10_000));
            let mut consumer = consume(address, &group, topic, protocol, life).await?;
            if fastrand::u8(..10) > 0 {
                consumer.close("replaced").await?;
            }
        }
    };
    load::all((0..3).map(place)).await.map(drop)
}

async fn consume(address: &str, group: &str, topic: &str, protocol: GroupProtocol, life: Duration) -> Result<Consumer> {
    let membership =
        Membership { protocol, session_timeout: Duration::from_secs(10), ..Membership::new(group, &[topic]) };
    let (mut consumer, born) = (Consumer::new(&client(address), membership, Position::End), Instant::now());
    while born.elapsed() < life {
        tokio::time::sleep(COMMIT_INTERVAL).await;
        consumer.poll(COMMIT_INTERVAL).await?;
        consumer.commit().await?;
    }
    Ok(consumer)
}
