//! A member's regex gives it only the topics that it may describe. Each regex is matched once for the whole group,
//! and the matches are narrowed here for each member.

use std::sync::Arc;

use foldhash::HashMap;
use kafka_protocol::protocol::StrBytes;

use super::subscriptions::mix;
use super::{ConsumerGroup, Subscription, Trigger};
use crate::turn::Turn;
use crate::{Cause, Metadata};

pub(crate) struct Visible {
    /// Each with the matches that its members may describe. Members who see the same share one.
    pub subscriptions: Vec<(Arc<Subscription>, Arc<Vec<StrBytes>>)>,
    /// For each member in turn, its place in `subscriptions`.
    pub places: Vec<u32>,
    pub(super) hidden_hash: i64,
}

fn hash<'a>(seed: i64, texts: impl IntoIterator<Item = &'a StrBytes>) -> i64 {
    let words = texts.into_iter().flat_map(|text| text.bytes().map(u64::from).chain([u64::MAX]));
    mix(std::iter::once(seed as u64).chain(words))
}

impl ConsumerGroup {
    pub(crate) fn visible(&self, metadata: &dyn Metadata) -> Visible {
        let all = &self.subscriptions;
        let whole = all.distinct.keys().map(|subscription| {
            let matched = all.patterns.get(&subscription.regex).map(|matches| matches.names.clone());
            (subscription.clone(), matched.unwrap_or_default())
        });
        let whole: Vec<_> = whole.collect();
        // Members point at the shared copy, so its address finds it without hashing its names.
        let indices: HashMap<_, usize> = all.distinct.keys().map(Arc::as_ptr).zip(0..).collect();
        let mut visible = Visible { subscriptions: Vec::new(), places: Vec::new(), hidden_hash: 0 };
        let (mut by_caller, mut by_hidden, by_host) =
            (HashMap::default(), HashMap::default(), metadata.tells_hosts_apart());
        for member in self.members.values() {
            let (principal, identity) = (member.profile.principal.as_str(), &member.identity);
            let index = indices[&Arc::as_ptr(&member.profile.subscription)];
            let (subscription, matched) = &whole[index];
            let host = (by_host && !principal.is_empty()).then_some(&identity.client_host);
            let (place, hidden_hash) = *by_caller.entry((index, principal, host)).or_insert_with(|| {
                let is_hidden = |name: &&StrBytes| !metadata.may_describe(principal, &identity.client_host, name);
                let hidden: Vec<_> = matched.iter().take_while(|_| !principal.is_empty()).filter(is_hidden).collect();
                *by_hidden.entry((index, hidden)).or_insert_with_key(|(_, hidden)| {
                    let rest = || {
                        Arc::new(matched.iter().filter(|name| hidden.binary_search(name).is_err()).cloned().collect())
                    };
                    visible
                        .subscriptions
                        .push((subscription.clone(), if hidden.is_empty() { matched.clone() } else { rest() }));
                    (
                        visible.subscriptions.len() as u32 - 1,
                        (!hidden.is_empty()).then(|| hash(0, hidden.iter().copied())),
                    )
                })
            });
            visible.places.push(place);
            if let Some(hidden_hash) = hidden_hash {
                let who = identity.instance_id.as_ref().unwrap_or(&identity.member_id);
                visible.hidden_hash = visible.hidden_hash.wrapping_add(hash(hidden_hash, [who]));
            }
        }
        visible
    }

    /// Has a new target made if a member may now describe more of its matches, or fewer.
    pub(super) fn follow_acls<W>(&mut self, turn: &mut Turn<W>) {
        let is_bound = || self.members.values().any(|member| !member.profile.principal.is_empty());
        if self.subscriptions.patterns.is_empty() || !is_bound() {
            return;
        }
        let hidden_hash = self.visible(turn.metadata).hidden_hash;
        if std::mem::replace(&mut self.hidden_hash, hidden_hash) != hidden_hash {
            let detail = Some("ACLs now let a member see more or fewer of its pattern's topics.".to_owned());
            turn.note_cause(Trigger { detail, ..Trigger::of(Cause::SubscriptionChanged, None) });
            self.raise_epoch(turn);
        }
    }
}
