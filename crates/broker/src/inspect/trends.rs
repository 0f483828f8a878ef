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

#[derive(Default)]
pub struct Trends(Mutex<HashMap<String, Trend>>);

#[derive(Default)]
struct Trend {
    looked_at_ms: i64,
    samples: VecDeque<LagSample>,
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
        let trend = trends.entry(group.id.clone()).or_default();
        trend.looked_at_ms = group.seen_at_ms;
        trend.samples.iter().cloned().chain(sample(group)).collect()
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
    for id in ids {
        let Ok((group, _)) = groups::current(&broker, &Viewer::Owner, &id).await else {
            trends.lock().remove(&id);
            continue;
        };
        if let Some(Trend { samples, .. }) = trends.lock().get_mut(&id) {
            samples.extend(sample(&group));
            samples.drain(..samples.len().saturating_sub(MAX_SAMPLES));
        }
    }
    Ok(())
}
