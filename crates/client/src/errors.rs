//! Why a call failed, and whether trying again can help.

use std::fmt;

use anyhow::Result;
use kafka_protocol::ResponseError;

/// An error code in a reply. Find it in an [`anyhow::Error`] with [`refusal`].
#[derive(Clone, Debug)]
pub struct Refused {
    pub error: ResponseError,
    /// The broker's own words.
    pub message: Option<String>,
}

impl Refused {
    /// Kafka's name for the code, such as `NOT_COORDINATOR`.
    pub fn name(&self) -> String {
        if let ResponseError::Unknown(code) = self.error {
            return format!("error code {code}");
        }
        constant(self.error)
    }
}

/// A variant's name as Java spells the constant: `TRANSACTIONAL_ID` for `TransactionalId`.
pub fn constant(variant: impl fmt::Debug) -> String {
    let mut name = String::new();
    for letter in format!("{variant:?}").chars() {
        name.extend((letter.is_ascii_uppercase() && !name.is_empty()).then_some('_'));
        name.push(letter.to_ascii_uppercase());
    }
    name
}

impl fmt::Display for Refused {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match &self.message {
            Some(message) => write!(out, "{message} ({})", self.name()),
            None => write!(out, "the broker answered {}", self.name()),
        }
    }
}

impl std::error::Error for Refused {}

/// A broker that could not be reached, closed the connection, or did not answer in time.
#[derive(Debug, thiserror::Error)]
#[error("no answer from {address}: {cause}")]
pub struct Unreachable {
    pub address: String,
    /// Whether a broker named this address, and not the caller.
    pub is_advertised: bool,
    pub cause: String,
}

/// The broker serves no version of an API that this client can write.
#[derive(Debug, thiserror::Error)]
#[error("the broker does not serve {0}")]
pub struct Unsupported(pub String);

/// Turns an error code into an error.
pub fn check(code: i16) -> Result<()> {
    check_with(code, None)
}

pub fn check_with(code: i16, message: Option<&str>) -> Result<()> {
    let message = message.filter(|message| !message.is_empty()).map(str::to_owned);
    ResponseError::try_from_code(code).map_or(Ok(()), |error| Err(Refused { error, message }.into()))
}

/// The error code behind `error`, if a broker refused.
pub fn refusal(error: &anyhow::Error) -> Option<ResponseError> {
    error.downcast_ref::<Refused>().map(|refused| refused.error)
}

pub(crate) fn refused(error: ResponseError) -> anyhow::Error {
    Refused { error, message: None }.into()
}

/// Unlike UNKNOWN_TOPIC_OR_PARTITION from a partition's leader, to which it may just be new, this is final.
#[derive(Debug, thiserror::Error)]
#[error("there is no topic {0:?}")]
pub struct NoSuchTopic(pub String);

pub(crate) fn is_passing(error: &anyhow::Error) -> bool {
    // Kafka answers CORRUPT_MESSAGE to what it will never take, too.
    let is_retriable = |error: ResponseError| error.is_retriable() && error != ResponseError::CorruptMessage;
    error.is::<Unreachable>() || refusal(error).is_some_and(is_retriable)
}
