//! What an API's file says of its request, besides how to handle it.

use kafka_protocol::protocol::Decodable;

use super::{Namer, Respond};
use crate::wire::{ErrorCode, Hangup, Rationed};

const MAX_LOOKED_UP_BYTES: usize = 1 << 10;

pub trait Request: Decodable {
    /// Set if each partition is looked up under its topic's name, or a fetch session keeps the name. A long one would
    /// cost its length many times over, so it is not read.
    const LOOKS_UP_EACH_PARTITION: bool = false;
    /// The groups that it names, by which a test's rule can match it.
    const GROUPS: Namer<Self> = None;
    /// Likewise, the topics.
    const TOPICS: Namer<Self> = None;

    /// The reply when all of it is refused with one error, by an ACL or a test, in the shape that Kafka gives it.
    fn refusal(self, version: i16, error: ErrorCode) -> impl Respond;

    fn read(mut body: Rationed, version: i16) -> Result<Self, Hangup> {
        if Self::LOOKS_UP_EACH_PARTITION {
            body.max_slice_bytes = MAX_LOOKED_UP_BYTES;
        }
        Self::decode(&mut body, version).map_err(Hangup::because)
    }
}
