//! What a member's requests show of the client settings that it never sends, and so how long its heartbeat may be held.

/// The clients' default heartbeat interval, and the longest hold. Gaps between heartbeats overstate the interval, and
/// librdkafka skips a heartbeat that falls due during a hold, so a longer one would confirm its own mistake.
const USUAL_INTERVAL_MS: u64 = 3_000;
/// librdkafka looks at its heartbeat timer once a second.
const TIMER_SLACK_MS: u64 = 1_000;
/// A hold ends this part of the interval early, so that its reply is back in time over a slow network.
const EARLY_PART: u64 = 16;
/// A shorter hold would not be worth its timer.
const MIN_HOLD_MS: u64 = 20;
/// A first heartbeat this soon after the join is followed by a request for the member's offsets.
const STARTING_MS: u64 = 1_500;
/// A commit this soon after the end of a hold may have been waiting for it.
const PROMPT_MS: u64 = 150;
/// One such commit may be chance.
const MAX_PROMPT_COMMITS: u8 = 2;

#[derive(Default)]
pub(super) struct Habits {
    /// When it was last heard, and whether that was a heartbeat rather than a join.
    last: Option<(u64, bool)>,
    /// The last and the longest gap between two heartbeats of one generation.
    gaps_ms: Option<(u64, u64)>,
    has_beaten: bool,
    /// The connection of its last heartbeat, if that was held.
    held_on: Option<u64>,
    /// When that hold ended, if it took its full time.
    ran_out_ms: Option<u64>,
    prompt_commits: u8,
    /// It has sent a request during a hold.
    pipelines: bool,
    /// Holds seem to hurt it, so it gets no more.
    suffers: bool,
}

impl Habits {
    pub fn joined(&mut self, now_ms: u64) {
        self.last = Some((now_ms, false));
    }

    /// Learns from a heartbeat's arrival, and returns for how long it may be held.
    pub fn heartbeat(&mut self, now_ms: u64, connection: u64, session_ms: u64) -> Option<u64> {
        // It hung up on a hold, as Java does if its request timeout is shorter.
        self.suffers |= self.held_on.take().is_some_and(|held_on| held_on != connection);
        self.ran_out_ms = None;
        let is_first = !std::mem::replace(&mut self.has_beaten, true);
        // After a load, nothing says how much of its session the client thinks it has left.
        let (last_ms, was_heartbeat) = self.last.replace((now_ms, true))?;
        let gap_ms = now_ms - last_ms;
        if was_heartbeat {
            self.gaps_ms = Some((gap_ms, self.gaps_ms.map_or(0, |(_, longest_ms)| longest_ms).max(gap_ms)));
        }
        let pace_ms = self.gaps_ms.map_or(u64::MAX, |(last_ms, _)| last_ms).min(USUAL_INTERVAL_MS);
        // The broker counts the session from this arrival. The client counts it from the last reply, which was at
        // most `gap_ms` ago. A hold takes only a part of what either has left.
        let usable_ms = session_ms.saturating_sub(TIMER_SLACK_MS);
        let hold_ms = (pace_ms - pace_ms / EARLY_PART).min(usable_ms / 3).min(usable_ms.saturating_sub(gap_ms) / 2);
        let is_starting = is_first && gap_ms < STARTING_MS;
        (hold_ms >= MIN_HOLD_MS && !self.suffers && !is_starting).then_some(hold_ms)
    }

    pub fn held_on(&mut self, connection: u64) {
        self.held_on = Some(connection);
    }

    pub fn sent_during_hold(&mut self) {
        self.pipelines = true;
    }

    pub fn hold_ran_out(&mut self, now_ms: u64) {
        self.ran_out_ms = Some(now_ms);
    }

    /// A client that allows one request in flight keeps its commit until the hold is over, unseen by the broker.
    pub fn committed(&mut self, now_ms: u64) {
        if self.ran_out_ms.take().is_some_and(|ran_out_ms| now_ms - ran_out_ms < PROMPT_MS) && !self.pipelines {
            self.prompt_commits += 1;
            self.suffers |= self.prompt_commits == MAX_PROMPT_COMMITS;
        }
    }

    /// The longest that it is likely to go without a heartbeat, once it has shown that.
    pub fn longest_gap_ms(&self) -> Option<u64> {
        self.gaps_ms.map(|(_, longest_ms)| longest_ms.max(USUAL_INTERVAL_MS))
    }
}
