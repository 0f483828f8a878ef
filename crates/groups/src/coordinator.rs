//! The table of groups, and what is common to every step: write numbers, alarms and the end of a group's turn.

use std::collections::BTreeSet;
use std::sync::Arc;

use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;

use crate::config::MAX_STRING_BYTES;
use crate::consumer::Audience;
use crate::group::{Group, Membership};
use crate::history::Store;
use crate::offsets::{Holders, Stagers, Sweep};
use crate::turn::{Effects, NEVER, Turn, keep};
use crate::{Config, Map, Reply, Step};

/// Groups woken in one step. More stay due, so that requests get the lock in between.
const WAKES_PER_STEP: usize = 256;

/// The groups of one `__consumer_offsets` partition. A [`Loader`](crate::Loader) makes one.
///
/// `W` is the host's handle for a request whose answer may come in a later step.
pub struct Coordinator<W> {
    pub(crate) config: Arc<Config>,
    pub(crate) groups: Map<Group<W>>,
    /// At most one for each group, no later than its first deadline. Renewing a session leaves it be: the group
    /// wakes early, finds nothing due and sets the next.
    alarms: BTreeSet<(u64, StrBytes)>,
    audience: Audience,
    holders: Holders,
    pub(crate) history: Store,
    pub(crate) sweep: Sweep,
    pub(crate) stagers: Stagers,
    random: fastrand::Rng,
    pub(crate) last_write: u64,
    /// What an answer about a group that does not exist waits for.
    last_deletion: u64,
}

/// Which of its group's writes a reply waits for.
#[derive(Clone, Copy)]
pub(crate) enum Wait {
    Membership,
    Everything,
}

impl<W> Coordinator<W> {
    pub(crate) fn new(config: Arc<Config>, seed: u64, groups: Map<Group<W>>, history: Store) -> Self {
        let (alarms, random) = (BTreeSet::new(), fastrand::Rng::with_seed(seed));
        Self {
            config,
            holders: Holders::of(&groups),
            groups,
            alarms,
            audience: Audience::default(),
            history,
            sweep: Sweep::IDLE,
            stagers: Stagers::default(),
            random,
            last_write: 0,
            last_deletion: 0,
        }
    }

    /// The monotonic time at which to call [`wake`](Self::wake). Any step may bring it forward.
    pub fn next_alarm(&self) -> Option<u64> {
        let first_ms = self.alarms.first().map_or(NEVER, |(at_ms, _)| *at_ms).min(self.sweep.due_ms);
        (first_ms != NEVER).then_some(first_ms)
    }

    /// Acts on deadlines that have come. The work is bounded; if some is left, the next alarm is already due.
    pub fn wake(&mut self, step: &mut Step<W>) {
        for _ in 0..WAKES_PER_STEP {
            let Some((_, id)) = self.alarms.first().filter(|(at_ms, _)| *at_ms <= step.now.monotonic_ms) else { break };
            let index = self.groups.get_index_of(id).expect("an alarm goes with its group");
            self.alarms.pop_first();
            self.groups[index].alarm_ms = NEVER;
            self.run(step, index, Group::wake);
        }
        self.sweep_offsets(step);
    }

    /// Takes note of topics that were created or grown, and of those deleted. One that was made anew is in both lists.
    /// `step.metadata` already shows the change. A change to [`Metadata::may_describe`](crate::Metadata::may_describe)
    /// is told with two empty lists.
    pub fn topics_changed(&mut self, step: &mut Step<W>, created_or_grown: &[&str], deleted: &[&str]) {
        for (group_id, names) in self.holders.take(deleted) {
            if let Some(index) = self.find(&group_id) {
                self.run(step, index, |group, turn| group.offsets.drop_deleted_topics(turn, names));
            }
        }
        let names: BTreeSet<_> = deleted.iter().chain(created_or_grown).copied().collect();
        for group_id in self.audience.of(&names) {
            let index = self.find(&group_id).expect("a group leaves the audience before it goes");
            self.run(step, index, |group, turn| {
                if let Membership::Consumer(group) = &mut group.membership {
                    group.topics_changed(turn, &names);
                }
            });
        }
    }

    /// Takes note that a connection which carried this group's joins or heartbeats has closed. This matters only if
    /// [`Config::disconnect_grace_ms`] is set.
    pub fn connection_closed(&mut self, step: &mut Step<W>, group_id: &str, connection: u64) {
        if let (Some(grace_ms), Some(index)) = (self.config.disconnect_grace_ms, self.find(group_id)) {
            self.run(step, index, |group, turn| group.connection_closed(turn, connection, grace_ms));
        }
    }

    pub(crate) fn find(&self, group_id: &str) -> Option<usize> {
        self.groups.get_index_of(group_id.as_bytes())
    }

    /// Finds the group or makes a blank one, which is dropped again if its turn leaves nothing in it.
    pub(crate) fn find_or_create(&mut self, group_id: &str) -> Result<usize, ResponseError> {
        if let Some(index) = self.find(group_id) {
            return Ok(index);
        }
        if group_id.len() > MAX_STRING_BYTES {
            return Err(ResponseError::InvalidGroupId);
        }
        if self.groups.len() >= self.config.limits.groups {
            return Err(ResponseError::PolicyViolation);
        }
        let (last_write, membership_write) = (self.last_deletion, self.last_deletion);
        let group = Group { last_write, membership_write, on_trial: true, ..Group::default() };
        Ok(self.groups.insert_full(keep(group_id), group).0)
    }

    /// An answer that rests on a group's absence.
    pub(crate) fn absent<T>(&self, response: T) -> Reply<T> {
        Reply { after_write: self.last_deletion, response }
    }

    /// Answers from a group, or its absence, without changing it.
    pub(crate) fn read<T>(&self, group_id: &str, answer: impl FnOnce(Option<&Group<W>>) -> T) -> Reply<T> {
        let group = self.groups.get(group_id.as_bytes());
        Reply { after_write: group.map_or(self.last_deletion, |group| group.last_write), response: answer(group) }
    }

    /// Gives a group a turn in which there is no request to answer directly.
    pub(crate) fn run<T>(
        &mut self,
        step: &mut Step<W>,
        index: usize,
        act: impl FnOnce(&mut Group<W>, &mut Turn<W>) -> T,
    ) -> T {
        self.visit(step, index, Wait::Everything, act).response
    }

    /// Gives a group a turn. If that deletes it, the last group takes its index.
    pub(crate) fn visit<T>(
        &mut self,
        step: &mut Step<W>,
        index: usize,
        wait: Wait,
        act: impl FnOnce(&mut Group<W>, &mut Turn<W>) -> T,
    ) -> Reply<T> {
        let (group_id, group) = self.groups.get_index_mut(index).expect("the index was just looked up");
        let (records_before, released_before) = (step.output.records.len(), step.output.released.len());
        let (had_write, history_before) = (step.output.has_write(), step.output.history.len());
        let mut turn = Turn {
            config: &self.config,
            now: step.now,
            metadata: step.metadata,
            group_id,
            output: step.output,
            random: &mut self.random,
            audience: &mut self.audience,
            holders: &mut self.holders,
            history: &mut self.history,
            watch: group.watch.take(),
            effects: Effects { wake_ms: NEVER, wrote_membership: false, deleted: false },
        };
        let response = act(group, &mut turn);
        group.watch = turn.watch.take().and_then(|watch| watch.settle(group, &mut turn));
        let effects = turn.effects;

        if !had_write && step.output.has_write() {
            self.last_write += 1;
            step.output.write = self.last_write;
        }
        // Only a reader of history waits for a write that holds nothing else.
        if step.output.history.len() > history_before {
            self.history.last_write = self.last_write;
        }
        if step.output.records.len() > records_before {
            group.last_write = self.last_write;
            if effects.wrote_membership {
                group.membership_write = self.last_write;
            }
        }
        for (_, reply) in &mut step.output.released[released_before..] {
            reply.after_write = group.membership_write;
        }
        let after_write = match wait {
            Wait::Membership => group.membership_write,
            Wait::Everything => group.last_write,
        };

        if effects.deleted || (std::mem::take(&mut group.on_trial) && group.is_blank()) {
            self.last_deletion = self.last_deletion.max(group.last_write);
            self.alarms.remove(&(group.alarm_ms, group_id.clone()));
            self.groups.swap_remove_index(index);
        } else if effects.wake_ms < group.alarm_ms {
            self.alarms.remove(&(group.alarm_ms, group_id.clone()));
            self.alarms.insert((effects.wake_ms, group_id.clone()));
            group.alarm_ms = effects.wake_ms;
        }
        self.holders.keep_up(&self.groups);
        self.sweep.arm(self.groups.len(), step.now, &self.config);
        Reply { after_write, response }
    }
}
