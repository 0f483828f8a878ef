//! The demo's groups, and what is wrong with each.

use kohort_client::GroupProtocol::{self, Classic, Consumer};

use super::traffic::{ORDERS, PAGE_VIEWS, PAYMENTS, REFUNDS, Stream};

pub struct Group {
    pub id: &'static str,
    /// What the newcomer is told of it.
    pub story: &'static str,
    /// `None` if it assigns itself.
    pub protocol: Option<GroupProtocol>,
    pub stream: &'static Stream,
    /// One for each member.
    pub habits: &'static [Habit],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Habit {
    Steady,
    /// It is slow to give up its partitions, so the others wait.
    Sluggish,
    /// Every so often it takes longer than `max.poll.interval.ms`, and so leaves and comes back.
    Overruns,
    /// If it owns this partition, it retries one record for ever.
    ChokesOn(i32),
    /// As the leader, it gives this partition to nobody.
    Withholds(i32),
}

use Habit::*;

/// The group that the suggested commands ask about.
pub const WORST: &str = "billing";

pub const GROUPS: &[Group] = &[
    Group {
        id: WORST,
        story: "a slow member keeps dropping out, and everyone rebalances",
        protocol: Some(Classic),
        stream: &ORDERS,
        habits: &[Steady, Sluggish, Steady, Overruns],
    },
    Group {
        id: "fraud-check",
        story: "stuck on a record in one partition",
        protocol: Some(Consumer),
        stream: &PAYMENTS,
        habits: &[ChokesOn(4); 2],
    },
    Group {
        id: "ledger",
        story: "its assignor leaves a partition out",
        protocol: Some(Classic),
        stream: &REFUNDS,
        habits: &[Withholds(1); 2],
    },
    Group {
        id: "emails",
        story: "more members than partitions",
        protocol: Some(Classic),
        stream: &REFUNDS,
        habits: &[Steady; 4],
    },
    Group {
        id: "shipping",
        story: "healthy, on the classic protocol",
        protocol: Some(Classic),
        stream: &ORDERS,
        habits: &[Steady; 3],
    },
    Group {
        id: "search-index",
        story: "healthy, on KIP-848",
        protocol: Some(Consumer),
        stream: &PAGE_VIEWS,
        habits: &[Steady; 4],
    },
    Group {
        id: "warehouse",
        story: "healthy, and assigns itself",
        protocol: None,
        stream: &PAGE_VIEWS,
        habits: &[Steady],
    },
];
