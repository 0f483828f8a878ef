//! The lag over time of the groups that were looked at last, and of others while there is room. It is kept in memory.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use kohort_views::{Group, LagSample, NoView};
use parking_lot::Mutex;

use super::{Viewer, groups};
use crate::broker::Broker;

const MAX_TRENDS: usize = 64;
const MAX_SAMPLES: usize = 180;
/// The members and partitions that one round looks at, on average. The groups have equal shares, so a large one waits
/// several rounds for its turn, and an idle broker stays idle.
const ROWS_PER_ROUND: usize = 6_400;
/// A group that waits for its turn gets its samples from those who look at it, at the pace of the rounds.
const MIN_GAP_MS: i64 = 5_000;

#[derive(Default)]
pub struct Trends(Mutex<HashMap<String, Trend>>);

#[derive(Default)]
struct Trend {
    looked_at_ms: i64,
    samples: VecDeque<LagSample>,
    /// What its last snapshot had, and what it has been granted since its last turn.
    rows: usize,
    granted_rows: usize,
}

impl Trend {
    /// Grants a round's share, and says whether that is enough for a turn.
    fn is_due_after(&mut self, share_rows: usize) -> bool {
        self.granted_rows += share_rows;
        self.granted_rows >= self.rows
    }

    /// Whether it is still due, now that it is known to have `rows`.
    fn takes_turn(&mut self, rows: usize) -> bool {
        self.rows = rows;
        let is_due = self.granted_rows >= rows;
        self.granted_rows *= usize::from(!is_due);
        is_due
    }

    fn add(&mut self, group: &Group) {
        self.samples.extend(sample(group));
        self.samples.drain(..self.samples.len().saturating_sub(MAX_SAMPLES));
    }
}

fn sample(group: &Group) -> Option<LagSample> {
    Some(LagSample { at_ms: group.seen_at_ms, lag: group.lag?, lag_seconds: group.lag_seconds.unwrap_or_default() })
}

impl Trends {
    /// Ends with the group's lag now.
    pub fn look_at(&self, group: &Group) -> Vec<LagSample> {
        let mut trends = self.0.lock();
        if trends.len() >= MAX_TRENDS && !trends.contains_key(&group.id) {
            let stalest = trends.iter().min_by_key(|(_, trend)| trend.looked_at_ms).map(|(id, _)| id.clone());
            trends.remove(&stalest.unwrap_or_default());
        }
        let share_rows = ROWS_PER_ROUND / trends.len().max(1);
        let trend = trends.entry(group.id.clone()).or_default();
        trend.looked_at_ms = group.seen_at_ms;
        let samples = trend.samples.iter().cloned().chain(sample(group)).collect();
        let is_stale = trend.samples.back().is_none_or(|last| group.seen_at_ms - last.at_ms >= MIN_GAP_MS);
        if is_stale && trend.rows > share_rows {
            trend.add(group);
        }
        samples
    }
}

pub async fn sample_lag(broker: Arc<Broker>) -> Result<(), NoView> {
    let trends = &broker.views.trends.0;
    for host in broker.coordinators.all().iter().take_while(|_| trends.lock().len() < MAX_TRENDS) {
        let mut ids = Vec::new();
        host.tell(|machine, _| ids = machine.group_ids(MAX_TRENDS));
        let mut trends = trends.lock();
        ids.iter()
            .take(MAX_TRENDS.saturating_sub(trends.len()))
            .for_each(|id| _ = trends.entry(id.to_string()).or_default());
    }
    let ids: Vec<_> = trends.lock().keys().cloned().collect();
    let share_rows = ROWS_PER_ROUND / ids.len().max(1);
    for id in ids {
        let with_trend = |act: &dyn Fn(&mut Trend) -> bool| trends.lock().get_mut(&id).is_some_and(act);
        if !with_trend(&|trend| trend.is_due_after(share_rows)) {
            continue;
        }
        let sketches = groups::sketch_one(&broker, &id).await.unwrap_or_default();
        let Some(rows) = sketches.first().map(|(snapshot, _)| snapshot.rows()) else {
            trends.lock().remove(&id);
            continue;
        };
        if with_trend(&|trend| trend.takes_turn(rows)) {
            for group in groups::finish(&broker, &Viewer::Owner, sketches, |group| group).await? {
                trends.lock().get_mut(&id).into_iter().for_each(|trend| trend.add(&group));
            }
        }
    }
    Ok(())
}

#[test]
fn a_large_group_waits_for_its_share_of_the_rounds() {
    let turns = |rows| {
        let mut trend = Trend::default();
        (0..1_000).filter(|_| trend.is_due_after(100) && trend.takes_turn(rows)).count()
    };
    assert_eq!([0, 100, 1_000, 100_000, 100_001].map(turns), [1_000, 1_000, 100, 1, 0]);
}
