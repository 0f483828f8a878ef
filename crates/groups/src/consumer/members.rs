//! Adding, changing and removing members, under either protocol, with the records and running totals that follow.

use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;

use super::causes::resubscription;
use super::patterns::Pattern;
use super::{ClassicProfile, ConsumerGroup, Member, Profile, Progress, Subscription, without};
use crate::history::{Departure, Trigger};
use crate::turn::{Turn, keep};
use crate::{Caller, Cause, Config, Identity, Metadata, count_down, count_up};

/// What a request says about its member. What it leaves out stays as it was.
pub(super) struct Update<'a> {
    pub instance_id: Option<&'a str>,
    pub rack_id: Option<&'a str>,
    pub rebalance_timeout_ms: Option<i32>,
    /// Sorted and distinct.
    pub names: Option<Vec<&'a str>>,
    pub regex: Option<&'a str>,
    /// `regex`, compiled.
    pub pattern: Option<Pattern>,
    pub assignor: Option<&'a str>,
    pub classic: Option<ClassicProfile>,
}

impl Update<'_> {
    pub fn apply(&self, profile: &Profile) -> Profile {
        let old = &profile.subscription;
        let names =
            self.names.as_ref().filter(|names| !old.names.iter().map(StrBytes::as_str).eq(names.iter().copied()));
        let regex = self.regex.filter(|regex| old.regex != **regex);
        let subscription = match (names, regex) {
            (None, None) => old.clone(),
            _ => Arc::new(Subscription {
                names: names.map_or_else(|| old.names.clone(), |names| names.iter().copied().map(keep).collect()),
                regex: regex.map_or_else(|| old.regex.clone(), keep),
            }),
        };
        Profile {
            rack_id: self.rack_id.map(keep).or_else(|| profile.rack_id.clone()),
            subscription,
            rebalance_timeout_ms: self.rebalance_timeout_ms.unwrap_or(profile.rebalance_timeout_ms),
            assignor: self.assignor.map(keep).or_else(|| profile.assignor.clone()),
            classic: self.classic.clone(),
            principal: profile.principal.clone(),
        }
    }
}

pub(super) fn max_size(config: &Config) -> usize {
    config.consumer.max_size.min(config.limits.members)
}

impl Profile {
    fn size_bytes(&self) -> usize {
        self.subscription.size_bytes() + self.classic.as_ref().map_or(0, |classic| classic.protocols.size_bytes())
    }
}

impl ConsumerGroup {
    /// The member that a join continues: its instance's, or else the one with its id.
    pub(super) fn find_joiner(
        &self,
        member_id: &str,
        instance_id: Option<&str>,
    ) -> Result<Option<usize>, ResponseError> {
        let by_id = self.members.get_index_of(member_id.as_bytes());
        let by_instance = instance_id.and_then(|id| self.members.get_index_of(self.instances.get(id.as_bytes())?));
        match (by_id, by_instance) {
            (Some(one), Some(other)) if one != other => Err(ResponseError::FencedInstanceId),
            _ => Ok(by_instance.or(by_id)),
        }
    }

    /// Adds a member, or brings the one at `known` up to date, under a new id if need be. Returns its index.
    pub(super) fn admit<W>(
        &mut self,
        turn: &mut Turn<W>,
        caller: &Caller,
        known: Option<usize>,
        member_id: &str,
        update: Update,
    ) -> Result<usize, ResponseError> {
        let old = known.map(|index| &self.members[index]);
        let before = old.map(|member| member.profile.clone()).unwrap_or_default();
        let mut profile = update.apply(&before);
        let principal = if profile.subscription.regex.is_empty() { "" } else { caller.principal };
        if profile.principal != *principal {
            profile.principal = keep(principal);
        }
        let instance_id = update.instance_id.or(old.and_then(|member| member.identity.instance_id.as_deref()));
        if let (Some(index), Some(Member { identity, .. })) = (known, old)
            && profile == before
            && (identity.member_id.as_str(), identity.instance_id.as_deref()) == (member_id, instance_id)
            && (identity.client_id.as_str(), identity.client_host.as_str()) == (caller.client_id, caller.client_host)
        {
            return Ok(index);
        }
        self.check_room(turn.config, known.is_some(), &before, &profile)?;

        let identity = Identity::new(keep(member_id), instance_id, caller);
        let assignor_before = self.assignor(turn.config).name();
        let resubscribed = profile.subscription != before.subscription;
        let mut member = Member::new(identity, profile);
        // The new subscription is counted before the old one goes, so that what they share is not worked out again.
        let regexes_before = self.subscriptions.patterns.len();
        if self.subscriptions.add(turn.metadata, &mut member.profile.subscription, update.pattern) {
            turn.audience.add(turn.group_id, &member.profile.subscription);
        }
        if self.subscriptions.patterns.len() > regexes_before {
            self.match_topics(turn);
            self.subscriptions.record_patterns(turn);
        }
        let mut renamed = false;
        member.joined_wall_ms = turn.now.wall_ms;
        if let Some(index) = known {
            let old = self.take(turn, index);
            (member.progress, member.target) = (old.progress, old.target);
            member.rebalance_deadline_ms = old.rebalance_deadline_ms;
            renamed = old.identity.member_id != member.identity.member_id;
            if renamed {
                member.progress.start_over();
                turn.record(|records, group_id| records.erase_member(group_id, &old.identity.member_id));
                turn.note_replacement(&member.identity, &old.identity);
            } else {
                member.joined_wall_ms = old.joined_wall_ms;
            }
        }
        turn.record(|records, group_id| match renamed {
            true => records.whole_member(group_id, &member),
            false => records.profile(group_id, &member),
        });
        let index = self.index(member);
        if resubscribed || self.assignor(turn.config).name() != assignor_before {
            let Member { identity, profile, .. } = &self.members[index];
            match (known, resubscribed) {
                (None, _) => turn.note_arrival(identity, None),
                (_, true) => turn.note_cause(resubscription(identity, &before.subscription, &profile.subscription)),
                (_, false) => turn.note_cause(Trigger::of(Cause::AssignorChanged, Some(identity))),
            }
            self.raise_epoch(turn);
        } else if !principal.is_empty() {
            // It may have come back as another user, or from another host.
            self.follow_acls(turn);
        }
        Ok(index)
    }

    fn check_room(
        &self,
        config: &Config,
        known: bool,
        before: &Profile,
        profile: &Profile,
    ) -> Result<(), ResponseError> {
        let size_bytes = self.subscriptions.size_bytes + self.classic.size_bytes + profile.size_bytes();
        let regex = &profile.subscription.regex;
        let new_regex = !regex.is_empty() && !self.subscriptions.patterns.contains_key(regex);
        if (!known && self.members.len() >= max_size(config))
            || (profile.size_bytes() > before.size_bytes() && size_bytes > config.limits.group_metadata_bytes)
            || (new_regex && self.subscriptions.patterns.len() >= config.limits.group_regexes)
        {
            return Err(ResponseError::GroupMaxSizeReached);
        }
        Ok(())
    }

    /// Adds a member that the log, or a classic group, already knew.
    pub fn restore(&mut self, metadata: &dyn Metadata, mut member: Member) {
        self.subscriptions.add(metadata, &mut member.profile.subscription, None);
        self.index(member);
    }

    /// Gives a restored regex the topics that the log has for it, so that its members keep them while it is matched anew.
    pub fn restore_matches(&mut self, metadata: &dyn Metadata, regex: &str, mut names: Vec<StrBytes>) {
        if let Some(index) = self.subscriptions.patterns.get_index_of(regex.as_bytes()) {
            names.sort_unstable();
            names.dedup();
            self.subscriptions.add_matches(metadata, index, &names);
        }
    }

    /// Counts a member in, all but its subscription.
    fn index(&mut self, member: Member) -> usize {
        let id = member.identity.member_id.clone();
        if let Some(instance_id) = &member.identity.instance_id {
            self.instances.insert(instance_id.clone(), id.clone());
        }
        member.profile.assignor.iter().for_each(|name| count_up(&mut self.assignor_votes, name));
        member.profile.classic.iter().for_each(|classic| self.classic.add(&classic.protocols));
        self.hold(&member.progress);
        self.members.insert_full(id, member).0
    }

    /// Counts a member out. The last member takes its index.
    fn take<W>(&mut self, turn: &mut Turn<W>, index: usize) -> Member {
        let (_, member) = self.members.swap_remove_index(index).expect("the index was just looked up");
        if let Some(instance_id) = &member.identity.instance_id {
            self.instances.swap_remove(instance_id);
        }
        member.profile.assignor.iter().for_each(|name| count_down(&mut self.assignor_votes, name));
        member.profile.classic.iter().for_each(|classic| self.classic.remove(&classic.protocols));
        self.subscriptions.remove(turn, &member.profile.subscription);
        self.let_go(&member.progress);
        member
    }

    /// The caller raises the epoch, once for all the members that it evicts.
    pub fn evict<'a, W>(&mut self, turn: &mut Turn<W>, index: usize, why: impl Into<Departure<'a>>) {
        let member = self.take(turn, index);
        turn.record(|records, group_id| records.erase_member(group_id, &member.identity.member_id));
        turn.note_departure(member.seat(turn), why.into());
        if member.progress.epoch != self.assignment_epoch {
            turn.note_waited_for(&member.identity);
        }
    }

    pub(super) fn set_progress<W>(&mut self, turn: &mut Turn<W>, index: usize, progress: Progress) {
        let old = std::mem::take(&mut self.members[index].progress);
        // Most of a member's partitions stay, and need not leave the table.
        for gone in without(&old.assigned, &progress.assigned).chain(old.revoking.iter().copied()) {
            self.held.remove(&gone.partition);
        }
        let gained = without(&progress.assigned, &old.assigned).chain(progress.revoking.iter().copied());
        self.held.extend(gained.map(|owned| owned.partition));
        self.reconciled += usize::from(progress.is_reconciled_to(self.assignment_epoch));
        self.reconciled -= usize::from(old.is_reconciled_to(self.assignment_epoch));
        self.members[index].progress = progress;
        turn.record(|records, group_id| records.progress(group_id, &self.members[index]));
    }

    fn hold(&mut self, progress: &Progress) {
        self.held.extend(progress.held());
        self.reconciled += usize::from(progress.is_reconciled_to(self.assignment_epoch));
    }

    fn let_go(&mut self, progress: &Progress) {
        progress.held().for_each(|partition| _ = self.held.remove(&partition));
        self.reconciled -= usize::from(progress.is_reconciled_to(self.assignment_epoch));
    }
}
