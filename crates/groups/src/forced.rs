//! What a test can force on a group. Each goes the way of the real event, under [`Cause::Forced`].

use crate::coordinator::Wait;
use crate::group::{Group, Membership};
use crate::history::{Lost, Trigger};
use crate::turn::Turn;
use crate::{Cause, Coordinator, Identity, Reply, Step, prose};

/// A message lists this many members at most.
const MAX_LISTED: usize = 20;

/// Why nothing was done, in a sentence.
#[derive(Debug, PartialEq)]
pub enum Unforced {
    NotFound(String),
    Unfit(String),
}

type Forced = Reply<Result<(), Unforced>>;

impl<W> Coordinator<W> {
    /// `member` is a member id, an instance id, or a client id that only one member has.
    pub fn force_expiry(&mut self, step: &mut Step<W>, group_id: &str, member: &str) -> Forced {
        self.force(step, group_id, |group, turn| {
            let index = find_member(&group.identities(), group_id, member)?;
            group.force_out(turn, index);
            group.force_rebalance(turn);
            group.downgrade_if_all_classic(turn);
            Ok(())
        })
    }

    pub fn force_rebalance(&mut self, step: &mut Step<W>, group_id: &str) -> Forced {
        self.force(step, group_id, |group, turn| {
            if group.member_count() == 0 {
                return Err(Unforced::Unfit(format!("group {group_id:?} has no members to rebalance")));
            }
            turn.note_cause(Trigger::of(Cause::Forced, None));
            group.force_rebalance(turn);
            Ok(())
        })
    }

    /// Even those that members still read, since a test cannot tell when its consumer's leaving has arrived.
    pub fn force_offsets_expiry(&mut self, step: &mut Step<W>, group_id: &str) -> Forced {
        self.force(step, group_id, |group, turn| {
            let mut lost = Lost::default();
            group.offsets.erase_where(turn, |topic, offset| lost.add(topic, offset.partition));
            lost.note_expired(turn, 0);
            if group.is_deserted() {
                group.delete(turn, None);
            }
            Ok(())
        })
    }

    /// Deletes every group, members and all, and their history.
    pub fn force_empty(&mut self, step: &mut Step<W>) -> Reply<()> {
        for index in (0..self.groups.len()).rev() {
            self.run(step, index, |group, turn| {
                (0..group.member_count()).rev().for_each(|index| group.force_out(turn, index));
                group.delete(turn, None);
            });
        }
        self.forget_history(step)
    }

    fn force(
        &mut self,
        step: &mut Step<W>,
        group_id: &str,
        act: impl FnOnce(&mut Group<W>, &mut Turn<W>) -> Result<(), Unforced>,
    ) -> Forced {
        match self.find(group_id) {
            Some(index) => self.visit(step, index, Wait::Everything, act),
            None => self.absent(Err(Unforced::NotFound(format!("there is no group {group_id:?}")))),
        }
    }
}

impl<W> Group<W> {
    fn identities(&self) -> Vec<&Identity> {
        match &self.membership {
            Membership::Classic(group) => group.members.values().map(|member| &member.identity).collect(),
            Membership::Consumer(group) => group.members.values().map(|member| &member.identity).collect(),
        }
    }

    fn force_out(&mut self, turn: &mut Turn<W>, index: usize) {
        match &mut self.membership {
            Membership::Classic(group) => group.evict(turn, index, Cause::Forced),
            Membership::Consumer(group) => group.evict(turn, index, Cause::Forced),
        }
    }

    fn force_rebalance(&mut self, turn: &mut Turn<W>) {
        match &mut self.membership {
            Membership::Classic(group) => group.rebalance(turn),
            Membership::Consumer(group) => group.raise_epoch(turn),
        }
    }
}

fn find_member(members: &[&Identity], group_id: &str, wanted: &str) -> Result<usize, Unforced> {
    let by_id =
        |member: &&Identity| member.member_id.as_str() == wanted || member.instance_id.as_deref() == Some(wanted);
    if let Some(index) = members.iter().position(by_id) {
        return Ok(index);
    }
    let name =
        |member: &&Identity| format!("{:?} of client {:?}", member.member_id.as_str(), member.client_id.as_str());
    let listed = format!("it has [{}]", prose::list(members.iter(), MAX_LISTED, name));
    match (0..members.len()).filter(|&index| members[index].client_id.as_str() == wanted).collect::<Vec<_>>()[..] {
        [index] => Ok(index),
        [] => Err(Unforced::NotFound(format!("group {group_id:?} has no member {wanted:?}; {listed}"))),
        _ => Err(Unforced::Unfit(format!("several members of group {group_id:?} are client {wanted:?}; {listed}"))),
    }
}
