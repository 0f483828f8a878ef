//! Groups: kafka_exporter's figures under its names, and then what only a coordinator knows.

use kohort_views::{Measures, Position};

use super::text::{Labels, Number, Text};

/// A group's positions in one topic.
type Reading<'a> = (Labels, &'a [Position]);

pub fn write(text: &mut Text, shares: &[Measures]) {
    let mut groups: Vec<_> = shares.iter().flat_map(|share| &share.groups).collect();
    // One that moves during the scrape may be in two shares.
    groups.sort_unstable_by_key(|group| &group.summary.id);
    groups.dedup_by_key(|group| &group.summary.id);
    let groups: Vec<_> = groups.into_iter().map(|it| (Labels::of("consumergroup", &it.summary.id), it)).collect();
    let readings = groups.iter().flat_map(|(labels, group)| {
        let topics = group.summary.topics.iter().zip(&group.positions);
        let committed = topics.filter(|(_, positions)| positions.iter().any(|position| position.offset >= 0));
        committed.map(|(topic, positions)| (labels.and("topic", topic), &positions[..]))
    });
    let readings: Vec<_> = readings.collect();
    // Without a commit both figures are -1. With one, and no leader to ask, there is no lag to give.
    let lag = |position: &Position| Some(position.lag).filter(|&lag| lag >= 0 || position.offset < 0);

    text.gauge("kafka_consumergroup_current_offset", "The committed offset, or -1.");
    each_partition(text, &readings, |position| Some(position.offset));
    // promtool refuses a gauge whose name ends in `_sum`.
    text.family("kafka_consumergroup_current_offset_sum", "untyped", "The sum of the committed offsets in a topic.");
    each_topic(text, &readings, |position| position.offset);
    text.gauge("kafka_consumergroup_lag", "The records after the committed offset, or -1.");
    each_partition(text, &readings, lag);
    text.family("kafka_consumergroup_lag_sum", "untyped", "The records after the committed offsets in a topic.");
    each_topic(text, &readings, |position| position.lag.max(0));
    text.gauge("kafka_consumergroup_lag_seconds", "The age of the first record after the committed offset.");
    each_partition(text, &readings, |position| Some(position.lag_seconds).filter(|&seconds| seconds >= 0.0));

    text.gauge("kafka_consumergroup_members", "The members of a group.");
    groups.iter().for_each(|(labels, group)| text.sample(labels, group.summary.members as i64));
    text.gauge("kohort_group_coverage_ratio", "The share of a group's subscribed partitions that have an owner.");
    for (labels, group) in &groups {
        group.summary.coverage.inspect(|&coverage| text.sample(labels, coverage));
    }
    text.gauge("kohort_group_finding", "1 for each kind of finding that a group has.");
    for (labels, group) in &groups {
        let mut kinds = group.summary.findings.clone();
        kinds.sort_unstable();
        kinds.dedup();
        for kind in kinds {
            text.sample(&labels.and("kind", serde_json::json!(kind).as_str().unwrap_or_default()), 1);
        }
    }
}

fn each_partition<N: Number>(text: &mut Text, readings: &[Reading], figure: impl Fn(&Position) -> Option<N>) {
    for (labels, positions) in readings {
        for position in *positions {
            figure(position).inspect(|&value| text.of_partition(labels, position.partition, value));
        }
    }
}

fn each_topic(text: &mut Text, readings: &[Reading], figure: fn(&Position) -> i64) {
    for (labels, positions) in readings {
        text.sample(labels, positions.iter().map(figure).fold(0, i64::saturating_add));
    }
}
