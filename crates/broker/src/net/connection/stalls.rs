//! A connection's timer, which closes one that is idle, or that stalls while it holds memory that others need.

use std::task::Context;
use std::time::Duration;

use tokio::time::Instant;

use super::{Connection, InFlight};
use crate::dispatch::Pace;
use crate::net::progress::PERIOD;
use crate::wire::Hangup;

/// How long a client may stall in the middle of a frame that holds a share of the broker's request memory.
pub(super) const MAX_STALL: Duration = Duration::from_secs(30);
const KEPT_IN_FLIGHT: usize = 8;

impl Connection<'_> {
    fn holds_memory(&self) -> bool {
        self.inbox.has_loan()
            || self.inbox.pool().is_some()
            || self.outbox.holds_memory()
            || self.in_flight.capacity() > KEPT_IN_FLIGHT
            || self.in_flight.front().is_some_and(|oldest| oldest.memory.is_some())
    }

    /// The timer is seldom moved but when it fires, since a busy connection would move it with every request.
    pub(super) fn is_overdue(&mut self, context: &mut Context) -> bool {
        if !self.is_watched && self.holds_memory() {
            let now = Instant::now();
            self.is_watched = true;
            // This starts its clocks.
            self.is_in_the_way(now);
            self.timer.as_mut().reset(now + PERIOD);
        }
        while self.timer.as_mut().poll(context).is_ready() {
            let now = Instant::now();
            if self.is_in_the_way(now) {
                self.hangup = Some(Hangup::because("it stalled while it held memory that others need"));
                return true;
            }
            // One that is still busy has them back within a few reads.
            self.inbox.rest();
            self.in_flight.shrink_to(KEPT_IN_FLIGHT);
            if !self.in_flight.is_empty() || self.inbox.awaits_memory() {
                self.last_active = now;
            }
            let allowed = if self.inbox.pool().is_some() { self.limits.idle.min(MAX_STALL) } else { self.limits.idle };
            if self.last_active + allowed <= now {
                return true;
            }
            self.is_watched = self.holds_memory();
            let next = now + if self.is_watched { PERIOD } else { MAX_STALL };
            self.timer.as_mut().reset((self.last_active + allowed).min(next));
        }
        false
    }

    /// Whether the client has stopped sending or reading while it holds memory that is short.
    fn is_in_the_way(&mut self, now: Instant) -> bool {
        let pool = match self.in_flight.front() {
            // It is the broker that keeps the client waiting.
            Some(oldest) if oldest.api.pace != Pace::Parks && !matches!(self.inbox.peek(), Ok(None)) => None,
            Some(InFlight { api, memory: Some(_), bytes, .. }) if api.pace == Pace::Parks => {
                Some(self.limits.pool_for(*bytes))
            }
            _ => self.inbox.pool(),
        };
        let sending = self.inbox.progress.has_stalled(pool.is_some(), now);
        let reading = self.outbox.progress.has_stalled(self.outbox.holds_memory(), now);
        sending && pool.is_some_and(|pool| pool.is_awaited())
            || reading && self.limits.is_out_of_reply_memory()
            || self.outbox.progress.has_stalled_for(MAX_STALL, now) && self.limits.is_short_of_reply_memory()
    }
}
