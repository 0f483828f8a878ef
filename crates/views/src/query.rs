//! What may be asked for, and why there may be no answer.

use serde::{Deserialize, Serialize};

use crate::Health;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct GroupQuery {
    /// Only those whose id or one of whose topics holds this text, in any letter case.
    pub search: Option<String>,
    pub health: Option<Health>,
    /// How many to skip.
    pub offset: Option<usize>,
    /// The most to give. By default, all.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct TopicQuery {
    /// Only those whose name holds this text, in any letter case.
    pub search: Option<String>,
    /// How many to skip.
    pub offset: Option<usize>,
    /// The most to give. By default, all.
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct RecordQuery {
    /// By default, every partition.
    pub partition: Option<i32>,
    /// The most to give: 50 by default, and never more than 500.
    pub limit: Option<usize>,
}

/// Each with a sentence for people.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum NoView {
    BadQuery(String),
    Denied(String),
    NotFound(String),
    /// Asking again may help.
    Unavailable(String),
}

impl std::fmt::Display for NoView {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        let (Self::BadQuery(why) | Self::Denied(why) | Self::NotFound(why) | Self::Unavailable(why)) = self;
        formatter.write_str(why)
    }
}

impl std::error::Error for NoView {}
