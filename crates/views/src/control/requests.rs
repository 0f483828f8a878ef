//! Rules that make requests go wrong, and the requests that were seen.
//!
//! The fields of a [`Filter`] or a [`Rule`] are those of its JSON, for the broker to read. Rust tests use its methods.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Declares a struct with the fields that pick requests, and their setters. `flatten` would let a mistyped field pass.
macro_rules! picks_requests {
    ($(#[$comment:meta])* $name:ident { $($rest:tt)* }) => {
        $(#[$comment])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[serde(default, deny_unknown_fields)]
        #[must_use]
        #[non_exhaustive]
        pub struct $name {
            /// Kafka's name for an API, such as `OffsetCommit`.
            #[doc(hidden)]
            pub api: Option<String>,
            /// A group that the request names.
            #[doc(hidden)]
            pub group: Option<String>,
            /// A topic that the request names.
            #[doc(hidden)]
            pub topic: Option<String>,
            /// The `client.id` of its sender.
            #[doc(hidden)]
            pub client_id: Option<String>,
            $($rest)*
        }

        impl $name {
            /// Only requests of this API, such as `OffsetCommit`.
            pub fn api(self, api: impl Into<String>) -> Self {
                Self { api: Some(api.into()), ..self }
            }

            /// Only requests that name this group.
            pub fn group(self, group: impl Into<String>) -> Self {
                Self { group: Some(group.into()), ..self }
            }

            /// Only requests that name this topic.
            pub fn topic(self, topic: impl Into<String>) -> Self {
                Self { topic: Some(topic.into()), ..self }
            }

            /// Only requests of this `client.id`.
            pub fn client_id(self, client_id: impl Into<String>) -> Self {
                Self { client_id: Some(client_id.into()), ..self }
            }
        }
    };
}

picks_requests! {
    /// Picks the requests that match every part that is given.
    Filter {
        /// Only those that a rule acted on.
        #[doc(hidden)]
        pub injected: bool,
    }
}

picks_requests! {
    /// Makes the next requests go wrong that match every part that is given. It needs `delay_ms`, or one of `error`,
    /// `drop_connection` and `lose_reply`, or both.
    Rule {
        /// How many requests, 1 unless given.
        #[doc(hidden)]
        pub times: Option<u32>,
        /// Answers with this error, such as `NOT_COORDINATOR`, and does not carry the request out.
        #[doc(hidden)]
        pub error: Option<String>,
        /// Closes the connection, and does not carry the request out.
        #[doc(hidden)]
        pub drop_connection: bool,
        /// Carries the request out, and closes the connection in place of the reply.
        #[doc(hidden)]
        pub lose_reply: bool,
        /// Waits this long first or, with `lose_reply`, before it closes.
        #[doc(hidden)]
        pub delay_ms: Option<u64>,
    }
}

impl Filter {
    /// Every request.
    pub fn all() -> Self {
        Self::default()
    }

    /// Only requests that a rule acted on.
    pub fn injected(self) -> Self {
        Self { injected: true, ..self }
    }
}

impl Rule {
    /// Answers with this error, such as `NOT_COORDINATOR`, and does not carry the request out.
    pub fn error(name: impl Into<String>) -> Self {
        Self { error: Some(name.into()), ..Self::default() }
    }

    /// Holds the request back, and then carries it out.
    pub fn delay(delay: Duration) -> Self {
        Self::default().after(delay)
    }

    /// Closes the connection, and does not carry the request out.
    pub fn drop_connection() -> Self {
        Self { drop_connection: true, ..Self::default() }
    }

    /// Carries the request out, and closes the connection in place of the reply.
    pub fn lose_reply() -> Self {
        Self { lose_reply: true, ..Self::default() }
    }

    /// Keeps the client waiting this long before the error comes, or the connection closes.
    pub fn after(self, delay: Duration) -> Self {
        Self { delay_ms: Some(super::millis(delay)), ..self }
    }

    /// Acts on this many requests, and not on one.
    pub fn times(self, times: u32) -> Self {
        Self { times: Some(times), ..self }
    }
}

/// The requests that a filter picked.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RequestList {
    /// In the order in which they came.
    pub requests: Vec<SeenRequest>,
    /// How many of the oldest requests, matching or not, there was no room to keep.
    pub forgotten: u64,
}

/// A request that came to the broker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct SeenRequest {
    /// When it came.
    pub at_ms: i64,
    /// The id of the node that it came to.
    pub node: i32,
    /// Kafka's name for its API, such as `OffsetCommit`.
    pub api: String,
    /// The version of that API.
    pub version: i16,
    /// Its sender's `client.id`.
    pub client_id: String,
    /// The groups that it names.
    pub groups: Vec<String>,
    /// The topics that it names.
    pub topics: Vec<String>,
    /// What a rule did to it: the error's name, `drop_connection`, `lose_reply` or `delay`.
    pub injected: Option<String>,
}
