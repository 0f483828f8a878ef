//! Clients' text, cut to size, and the sentences that events add to a cause.

use kohort_views as views;

use crate::identity::host;
use crate::{Caller, Identity};

/// Kafka's own client cuts its reasons here too.
const MAX_TEXT_BYTES: usize = 255;
/// The end of a member id is what tells it from others.
const KEPT_TAIL_BYTES: usize = 40;
const MAX_LISTED: usize = 5;

/// Leaves out the middle of a long text.
pub(crate) fn clip(text: &str) -> String {
    if text.len() <= MAX_TEXT_BYTES {
        return text.to_owned();
    }
    let boundary = |limit: usize| (0..=limit).rfind(|&at| text.is_char_boundary(at)).unwrap_or(0);
    let (head, tail) = (boundary(MAX_TEXT_BYTES - KEPT_TAIL_BYTES - 6), boundary(text.len() - KEPT_TAIL_BYTES));
    format!("{}…{}", &text[..head], &text[tail..])
}

impl Identity {
    pub(super) fn clipped(&self) -> views::Identity {
        let caller = Caller { client_id: &self.client_id, client_host: &self.client_host, ..Caller::default() };
        caller.clipped(&self.member_id, self.instance_id.as_deref())
    }
}

impl Caller<'_> {
    pub(crate) fn clipped(&self, member_id: &str, instance_id: Option<&str>) -> views::Identity {
        views::Identity {
            member_id: clip(member_id),
            instance_id: instance_id.map(clip),
            client_id: clip(self.client_id),
            host: clip(host(self.client_host)),
        }
    }
}

/// The first few items, and how many more there are.
pub(crate) fn list(items: impl Iterator<Item = impl AsRef<str>>) -> String {
    crate::prose::list(items, MAX_LISTED, |item| clip(item.as_ref()))
}

/// How a subscription has changed. Both lists are sorted.
pub(crate) fn changes_of_topics<T: Ord + std::ops::Deref<Target = str>>(before: &[T], after: &[T]) -> Option<String> {
    let only_in =
        |one: &[T], other: &[T]| list(one.iter().filter(|name| other.binary_search(name).is_err()).map(|name| &**name));
    match (only_in(after, before), only_in(before, after)) {
        (added, dropped) if added.is_empty() && dropped.is_empty() => None,
        (added, dropped) if dropped.is_empty() => Some(format!("The subscription gained {added}.")),
        (added, dropped) if added.is_empty() => Some(format!("The subscription lost {dropped}.")),
        (added, dropped) => Some(format!("The subscription gained {added} and lost {dropped}.")),
    }
}

/// Takes topics that have changed, each with the partitions that it has now.
pub(crate) fn changes_of_partitions<'a>(topics: impl Iterator<Item = (&'a str, i32)>) -> Option<String> {
    let changes = list(topics.map(|(name, partitions)| match partitions {
        0 => format!("{name} was deleted"),
        1 => format!("{name} now has 1 partition"),
        _ => format!("{name} now has {partitions} partitions"),
    }));
    (!changes.is_empty()).then(|| format!("Topic {changes}."))
}
