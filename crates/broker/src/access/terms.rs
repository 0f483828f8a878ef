//! Kafka's words for what is done, and to what. Each has its number on the wire.

use serde::{Deserialize, Serialize};

use crate::wire::ResponseError;

/// The one name that the cluster has as a resource.
pub const CLUSTER: &str = "kafka-cluster";

macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($variant:ident = $code:literal),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[repr(i8)]
        pub enum $name { $($variant = $code),* }

        impl $name {
            pub fn from_code(code: i8) -> Option<Self> {
                match code { $($code => Some(Self::$variant),)* _ => None }
            }
        }
    };
}

coded!(Resource { Topic = 2, Group = 3, Cluster = 4, TransactionalId = 5, DelegationToken = 6, User = 7 });
coded!(Pattern { Literal = 3, Prefixed = 4 });
coded!(Permission { Deny = 2, Allow = 3 });
coded!(Operation {
    All = 2,
    Read = 3,
    Write = 4,
    Create = 5,
    Delete = 6,
    Alter = 7,
    Describe = 8,
    ClusterAction = 9,
    DescribeConfigs = 10,
    AlterConfigs = 11,
    IdempotentWrite = 12,
    CreateTokens = 13,
    DescribeTokens = 14,
    TwoPhaseCommit = 15,
});

/// A bit for each operation, as in the replies that list authorized operations.
pub type Operations = u32;

impl Operation {
    pub const fn bit(self) -> Operations {
        1 << self as u32
    }

    /// What an ACL with this operation allows or denies. Only allowing implies anything else.
    pub(super) fn covers(self, permission: Permission) -> Operations {
        match (self, permission) {
            (Self::All, _) => Operations::MAX,
            (Self::Read | Self::Write | Self::Delete | Self::Alter, Permission::Allow) => {
                self.bit() | Self::Describe.bit()
            }
            (Self::AlterConfigs, Permission::Allow) => self.bit() | Self::DescribeConfigs.bit(),
            _ => self.bit(),
        }
    }
}

impl Resource {
    /// Those that mean something on a resource of this type.
    pub fn operations(self) -> Operations {
        use Operation::*;
        let operations: &[Operation] = match self {
            Self::Topic => &[Read, Write, Create, Delete, Alter, Describe, DescribeConfigs, AlterConfigs],
            Self::Group => &[Read, Delete, Describe, DescribeConfigs, AlterConfigs],
            Self::Cluster => &[Create, Alter, Describe, ClusterAction, DescribeConfigs, AlterConfigs, IdempotentWrite],
            Self::TransactionalId => &[Write, Describe, TwoPhaseCommit],
            Self::DelegationToken => &[Describe],
            Self::User => &[CreateTokens, DescribeTokens],
        };
        operations.iter().map(|operation| operation.bit()).sum()
    }

    pub fn denial(self) -> ResponseError {
        match self {
            Self::Topic => ResponseError::TopicAuthorizationFailed,
            Self::Group => ResponseError::GroupAuthorizationFailed,
            Self::Cluster => ResponseError::ClusterAuthorizationFailed,
            Self::TransactionalId => ResponseError::TransactionalIdAuthorizationFailed,
            Self::DelegationToken | Self::User => ResponseError::DelegationTokenAuthorizationFailed,
        }
    }
}
