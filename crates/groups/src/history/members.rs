//! Members that come, go, or take each other's place.

use std::hash::{DefaultHasher, Hash, Hasher};

use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kohort_views::{Cause, EventKind};

use super::rebalance::MAX_LISTED;
use super::{Holding, Trigger, clip};
use crate::identity::host;
use crate::turn::Turn;
use crate::{Caller, Identity};

/// The most evictions in one rebalance that are events of their own. The rebalance counts them all.
const MAX_EVICTIONS: usize = 20;
pub(super) const POLL_INTERVAL: &str = "max.poll.interval.ms";

/// What history needs to know of a member, under either protocol.
pub(crate) struct Seat<'a> {
    pub identity: &'a Identity,
    pub holding: Holding,
    /// Equal for equal subscriptions.
    pub subscription_hash: u64,
    /// Where it was last heard; 0 if it has not been since the load.
    pub connection: u64,
    pub joined_wall_ms: i64,
    pub session_deadline_ms: u64,
    pub session_timeout_ms: i32,
    /// The client's `max.poll.interval.ms`.
    pub rebalance_timeout_ms: i32,
    pub is_classic: bool,
}

impl Seat<'_> {
    pub fn hash(subscription: impl Hash) -> u64 {
        let mut hasher = DefaultHasher::new();
        subscription.hash(&mut hasher);
        hasher.finish()
    }
}

/// Why a member goes.
pub(crate) struct Departure<'a> {
    cause: Cause,
    reason: Option<&'a str>,
    by: Option<&'a Caller<'a>>,
}

impl From<Cause> for Departure<'_> {
    fn from(cause: Cause) -> Self {
        Self { cause, reason: None, by: None }
    }
}

impl<'a> Departure<'a> {
    /// Reads an entry of LeaveGroup, which `member` or an administrator may have sent.
    pub fn asked(caller: &'a Caller, leaver: &'a MemberIdentity, member: &Identity) -> Self {
        let reason = leaver.reason.as_deref().filter(|reason| !reason.is_empty());
        let says = |words| reason.is_some_and(|reason| reason.contains(words));
        if leaver.member_id.is_empty() || member.client_id != *caller.client_id || says("removed by an admin") {
            return Self { cause: Cause::MemberRemoved, reason, by: Some(caller) };
        }
        // The Java consumer, Connect and Streams all put it so.
        let cause = if says("poll timeout has expired") { Cause::PollTimeout } else { Cause::MemberLeft };
        Self { cause, reason, by: None }
    }
}

impl<W> Turn<'_, W> {
    /// A new member calls for a rebalance.
    pub fn note_arrival(&mut self, member: &Identity, reason: Option<&str>) {
        self.watching(|watch, turn| {
            let open = watch.note_cause(turn, Trigger { reason, ..Trigger::of(Cause::MemberJoined, Some(member)) });
            open.had.keep_first(member, || Holding::Unknown);
            open.view.joined_count += 1;
            open.view.joined.extend((open.view.joined.len() < MAX_LISTED).then(|| member.clipped()));
        });
    }

    /// A member has been taken out, which calls for a rebalance.
    pub fn note_departure(&mut self, seat: Seat, Departure { cause, reason, by }: Departure) {
        let timeout = match cause {
            Cause::SessionTimeout if seat.is_classic => Some(("session.timeout.ms", seat.session_timeout_ms)),
            Cause::SessionTimeout => Some(("group.consumer.session.timeout.ms", seat.session_timeout_ms)),
            Cause::RebalanceTimeout | Cause::SyncTimeout | Cause::PollTimeout => {
                Some((POLL_INTERVAL, seat.rebalance_timeout_ms))
            }
            _ => None,
        };
        let detail = match (cause, by) {
            (_, Some(by)) => Some(format!("Client {} at {} removed it.", clip(by.client_id), host(by.client_host))),
            (Cause::SessionTimeout, _) if seat.connection != 0 => {
                Some(match self.config.connections.is_open(seat.connection) {
                    true => "Its connection was still open: its process was paused, stuck or cut off.".to_owned(),
                    false => "Its connection had closed: its process had probably ended.".to_owned(),
                })
            }
            _ => None,
        };
        self.watching(|watch, turn| {
            let member = seat.identity;
            let is_event =
                cause != Cause::MemberLeft && watch.open.as_ref().is_none_or(|o| o.evictions < MAX_EVICTIONS);
            if is_event {
                let (timeout, timeout_ms) = timeout.map(|(name, ms)| (name.to_owned(), ms)).unzip();
                let member = member.clipped();
                turn.note_event(EventKind::Eviction { member, cause, is_inferred: false, timeout, timeout_ms });
            }
            let suspect = watch.suspect(turn, &seat, cause).filter(|_| reason.is_none());
            let open = watch.note_cause(turn, Trigger { reason, detail, ..Trigger::of(cause, Some(member)) });
            open.had.keep_first(member, || seat.holding);
            open.evictions += usize::from(is_event);
            open.view.left_count += 1;
            open.view.left.extend((open.view.left.len() < MAX_LISTED).then(|| member.clipped()));
            let number = open.number;
            watch.suspects.extend(suspect.map(|suspect| suspect.behind(number)));
        });
    }

    /// A static member's new process has taken over.
    pub fn note_replacement(&mut self, member: &Identity, replaced: &Identity) {
        self.note_event(EventKind::MemberReplaced { member: member.clipped(), replaced: replaced.clipped() });
    }
}
