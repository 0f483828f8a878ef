//! Which groups a change to a topic can concern, so that it costs the others nothing.

use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::protocol::StrBytes;

use super::Subscription;
use crate::turn::keep;

/// Stands for every topic. None has this name.
const ANY: &str = "";

/// By topic and group id, how many of the group's distinct subscriptions name the topic or have a regex.
#[derive(Default)]
pub(crate) struct Audience(BTreeMap<(StrBytes, StrBytes), usize>);

fn keys(group_id: &StrBytes, subscription: &Subscription) -> impl Iterator<Item = (StrBytes, StrBytes)> {
    let any = (!subscription.regex.is_empty()).then(|| StrBytes::from_static_str(ANY));
    subscription.names.iter().cloned().chain(any).map(move |topic| (topic, group_id.clone()))
}

impl Audience {
    pub fn add(&mut self, group_id: &StrBytes, subscription: &Subscription) {
        keys(group_id, subscription).for_each(|key| *self.0.entry(key).or_default() += 1);
    }

    pub fn remove(&mut self, group_id: &StrBytes, subscription: &Subscription) {
        for key in keys(group_id, subscription) {
            match self.0.get_mut(&key).expect("it was added") {
                1 => _ = self.0.remove(&key),
                count => *count -= 1,
            }
        }
    }

    /// The ids of the groups that may read any of these topics.
    pub fn of(&self, topics: &BTreeSet<&str>) -> BTreeSet<StrBytes> {
        if self.0.is_empty() {
            return BTreeSet::new();
        }
        let readers = topics.iter().copied().chain([ANY]).flat_map(|topic| {
            let from = self.0.range((keep(topic), StrBytes::new())..);
            from.take_while(move |((name, _), _)| name.as_str() == topic).map(|((_, group_id), _)| group_id.clone())
        });
        readers.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_topic_concerns_only_groups_that_name_it_or_have_a_regex() {
        let to = |names: &[&str], regex| Subscription {
            names: names.iter().copied().map(keep).collect(),
            regex: keep(regex),
        };
        let of =
            |audience: &Audience, topic| Vec::from_iter(audience.of(&[topic].into()).iter().map(|id| id.to_string()));
        let all =
            [("one", to(&["a"], "")), ("one", to(&["a", "b"], "")), ("two", to(&["ab"], "")), ("any", to(&[], "x"))];
        let mut audience = Audience::default();
        all.iter().for_each(|(id, subscription)| audience.add(&keep(id), subscription));
        assert_eq!(of(&audience, "a"), ["any", "one"]);
        assert_eq!(of(&audience, "c"), ["any"]);
        all[1..].iter().for_each(|(id, subscription)| audience.remove(&keep(id), subscription));
        assert_eq!(of(&audience, "a"), ["one"]);
        assert_eq!(audience.0.len(), 1);
    }
}
