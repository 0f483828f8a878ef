//! Requests from bytes and replies to bytes, with a bound on the memory that either may take.

mod frame;
mod list;
mod rationed;
pub mod resource_types;

pub use frame::{Chunk, Frame};
pub use kafka_protocol::ResponseError;
use kafka_protocol::protocol::StrBytes;
pub use list::{ListReply, Pauses, ReplySize};
pub use rationed::Rationed;

/// Why a connection is closed: the protocol has no other answer to a request that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Hangup(pub String);

impl Hangup {
    pub fn because(reason: impl ToString) -> Self {
        Self(reason.to_string())
    }
}

/// One of Kafka's error codes, and the message for the APIs that carry one.
#[derive(Clone, Debug)]
pub struct ErrorCode {
    pub code: i16,
    pub message: Option<StrBytes>,
}

impl ErrorCode {
    pub const NONE: Self = Self { code: 0, message: None };

    pub fn new(error: ResponseError, message: impl ToString) -> Self {
        Self { code: error.code(), message: Some(message.to_string().into()) }
    }

    pub fn kind(&self) -> ResponseError {
        ResponseError::try_from_code(self.code).unwrap_or(ResponseError::UnknownServerError)
    }

    pub fn of<T>(result: Result<T, Self>) -> Self {
        result.err().unwrap_or(Self::NONE)
    }
}

impl From<ResponseError> for ErrorCode {
    fn from(error: ResponseError) -> Self {
        Self { code: error.code(), message: None }
    }
}

impl From<kohort_settings::Refusal> for ErrorCode {
    fn from(refusal: kohort_settings::Refusal) -> Self {
        Self { code: refusal.code(), message: Some(refusal.to_string().into()) }
    }
}

impl From<kohort_log::Error> for ErrorCode {
    fn from(error: kohort_log::Error) -> Self {
        tracing::error!("cannot read: {error}");
        ResponseError::KafkaStorageError.into()
    }
}

/// A copy to keep. A decoded string is a slice of its request, and would keep all of it alive.
pub fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}
