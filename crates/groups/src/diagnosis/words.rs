//! Pieces of sentences. A list in a sentence is cut short; a finding's own lists are whole.

use kohort_views::{Finding, FindingKind, GroupPartition, Health, Identity, TopicPartitions};

const MAX_LISTED: usize = 8;

/// A finding that names no members or partitions yet.
pub fn finding(kind: FindingKind, severity: Health, summary: String, evidence: Vec<String>, advice: &str) -> Finding {
    Finding { kind, severity, summary, evidence, advice: advice.to_owned(), members: vec![], partitions: vec![] }
}

/// `1 member`, `2 members`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub fn span(ms: i64) -> String {
    match ms.max(0) {
        ms @ ..1_000 => format!("{ms} ms"),
        ms @ ..120_000 => format!("{} s", ms / 1_000),
        ms @ ..7_200_000 => format!("{} min", ms / 60_000),
        ms @ ..172_800_000 => format!("{} h", ms / 3_600_000),
        ms => format!("{} days", ms / 86_400_000),
    }
}

/// By the names that people gave it, since member ids change with every start.
pub fn who(member: &Identity) -> String {
    format!("{:.100} at {}", member.instance_id.as_ref().unwrap_or(&member.client_id), member.host)
}

pub fn list<T>(items: impl Iterator<Item = T>, show: impl Fn(T) -> String) -> String {
    crate::prose::list(items, MAX_LISTED, show)
}

/// A sentence for each of the first items.
pub fn each<T>(items: impl ExactSizeIterator<Item = T>, say: impl Fn(T) -> String) -> Vec<String> {
    let more = items.len().saturating_sub(MAX_LISTED);
    items.take(MAX_LISTED).map(say).chain((more > 0).then(|| format!("There are {more} more."))).collect()
}

/// `orders-2`, as Kafka writes it.
pub fn name(partition: &GroupPartition) -> String {
    format!("{}-{}", partition.topic, partition.partition)
}

pub fn names(partitions: &[&GroupPartition]) -> String {
    list(partitions.iter(), |partition| name(partition))
}

pub fn by_topic(sorted: &[&GroupPartition]) -> Vec<TopicPartitions> {
    let topic = |run: &[&GroupPartition]| TopicPartitions {
        topic: run[0].topic.clone(),
        partitions: run.iter().map(|partition| partition.partition).collect(),
    };
    sorted.chunk_by(|a, b| a.topic == b.topic).map(topic).collect()
}
