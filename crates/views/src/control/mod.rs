//! What a test can ask of a broker. The Rust API and the HTTP routes both come down to a [`Command`].

#[warn(missing_docs)]
mod requests;
#[warn(missing_docs)]
mod until;

pub use requests::*;
use serde::{Deserialize, Serialize};
pub use until::*;

use crate::{Group, NoView};

/// Each variant is a route, `POST /api/v1/control/NAME`, with its fields as the body and its comment as the summary.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "kebab-case", deny_unknown_fields)]
pub enum Command {
    /// Waits until a condition holds, and answers with the group if it is about one.
    Wait(Until),
    /// Removes a member, as the end of its session would.
    ExpireMember {
        group: String,
        /// A member id, an instance id, or a client id that only one member has.
        member: String,
    },
    /// Starts a rebalance.
    Rebalance { group: String },
    /// Has another node coordinate a group, and answers with its id.
    MoveCoordinator {
        group: String,
        /// Without it, any node that is in sync.
        to: Option<i32>,
    },
    /// Stops a node of this process, as SIGTERM would.
    StopNode { node: i32 },
    /// Kills a node of this process, as SIGKILL would.
    CrashNode { node: i32 },
    /// Starts a node of this process again, on the same ports and data.
    StartNode { node: i32 },
    /// Expires all of a group's committed offsets.
    ExpireOffsets { group: String },
    /// Fences a transactional producer and aborts its transaction, as a new producer with its id would.
    FenceProducer { transactional_id: String },
    /// Aborts a producer's open transaction, as its timeout would.
    TimeOutTransaction { transactional_id: String },
    /// Deletes what each topic's retention allows, now.
    RunRetention {},
    /// Compacts each compacted topic up to its end, now.
    RunCompaction {},
    /// Adds a rule that makes requests go wrong.
    Inject(Rule),
    /// Removes the rules that are not used up.
    ClearRules {},
    /// Lists the requests that this process has seen.
    Requests(Filter),
    /// Removes every topic, group, transactional id, altered config, rule and seen request, and starts stopped nodes.
    Reset {},
}

/// What a command is answered with.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(untagged)]
pub enum Outcome {
    Group(Box<Group>),
    Requests(RequestList),
    Moved { coordinator: i32 },
    Done {},
}

/// Why a command was not carried out, in a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Failure {
    /// It can never work as it is written.
    Invalid(String),
    Denied(String),
    NotFound(String),
    /// It does not fit this broker, or the state that it is in.
    Conflict(String),
    /// A node or a coordinator is away, so it may work later.
    Unavailable(String),
    TimedOut(String),
}

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        use Failure::*;
        let (Invalid(why) | Denied(why) | NotFound(why) | Conflict(why) | Unavailable(why) | TimedOut(why)) = self;
        formatter.write_str(why)
    }
}

impl From<NoView> for Failure {
    fn from(why: NoView) -> Self {
        match why {
            NoView::BadQuery(why) => Self::Invalid(why),
            NoView::Denied(why) => Self::Denied(why),
            NoView::NotFound(why) => Self::NotFound(why),
            NoView::Unavailable(why) => Self::Unavailable(why),
        }
    }
}

fn millis(duration: std::time::Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}
