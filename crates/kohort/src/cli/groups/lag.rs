//! How far groups are behind, from what Kafka's protocol tells.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use anyhow::Result;
use futures_util::{StreamExt, stream};
use kohort_client::{Client, Offsets, Position, Reader, TopicPartition};
use kohort_views::{Group, GroupPartition};

use super::gather::CONCURRENCY;

const AGE_PATIENCE: Duration = Duration::from_secs(2);

/// An offset of a partition.
type Place = (TopicPartition, i64);

enum Ahead {
    Record {
        at_ms: i64,
    },
    /// No consumer will commit past them, so they are no lag.
    OnlyMarkers,
}

/// Fills in the offsets and lag of the groups' partitions, of which those in `led` have a leader. The
/// `max_ages` offsets that lag the most get their lag in seconds too.
pub async fn add(client: &Client, groups: &mut [Group], led: &[TopicPartition], max_ages: usize) -> Result<()> {
    let (starts, ends) = (client.offsets(led, Position::Start).await?, client.offsets(led, Position::End).await?);
    let first_unread =
        |row: &GroupPartition| Some(((row.topic.clone(), row.partition), row.committed_offset?.max(row.start_offset?)));
    let mut lagging = BTreeSet::new();
    for row in groups.iter_mut().flat_map(|group| &mut group.partitions) {
        let key = (row.topic.clone(), row.partition);
        (row.start_offset, row.end_offset) = (starts.get(&key).copied(), ends.get(&key).copied());
        row.lag = row.end_offset.zip(row.committed_offset).map(|(end, committed)| (end - committed).max(0));
        lagging.extend(row.lag.filter(|lag| *lag > 0).zip(first_unread(row)));
    }
    let hasty = client.with_patience(AGE_PATIENCE);
    let look = async |(_, place): (i64, Place)| Some((place.clone(), look_ahead(&hasty, place, &ends).await?));
    let aheads = stream::iter(lagging.into_iter().rev().take(max_ages)).map(look).buffer_unordered(CONCURRENCY);
    let aheads: HashMap<_, _> = aheads.filter_map(std::future::ready).collect().await;
    let now_ms = jiff::Timestamp::now().as_millisecond();
    for group in groups {
        group.seen_at_ms = now_ms;
        for row in &mut group.partitions {
            match first_unread(row).and_then(|place| aheads.get(&place)) {
                Some(Ahead::Record { at_ms }) => row.unread_at_ms = Some(*at_ms),
                Some(Ahead::OnlyMarkers) => row.lag = Some(0),
                None => {}
            }
            let age_seconds = row.unread_at_ms.map(|at_ms| now_ms.saturating_sub(at_ms).max(0) as f64 / 1000.0);
            row.lag_seconds = if row.lag == Some(0) { Some(0.0) } else { age_seconds };
        }
    }
    Ok(())
}

/// What comes next from an offset on. Absent for a user who may not read it.
async fn look_ahead(client: &Client, (partition, offset): Place, ends: &Offsets) -> Option<Ahead> {
    let mut reader = Reader::new(client);
    (reader.positions, reader.partition_bytes) = ([(partition.clone(), offset)].into(), 1);
    // The first batch may be a transaction's marker.
    for _ in 0..2 {
        if let Some(first) = reader.poll(Duration::ZERO).await.ok()?.first() {
            return (first.at_ms >= 0).then_some(Ahead::Record { at_ms: first.at_ms });
        }
        let position = reader.positions[&partition];
        if position > offset && position >= *ends.get(&partition)? {
            return Some(Ahead::OnlyMarkers);
        }
    }
    None
}
