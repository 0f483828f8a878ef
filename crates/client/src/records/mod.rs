//! Writing and reading records.

mod batches;
mod partitioner;
mod producer;
mod reader;

pub use batches::encode_batch;
use bytes::Bytes;
pub use kohort_log::batch::Codec;
pub use partitioner::partition_for;
pub use producer::Producer;
pub use reader::Reader;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    pub key: Option<Bytes>,
    pub value: Option<Bytes>,
    pub headers: Vec<(String, Option<Bytes>)>,
}

/// A record as a partition holds it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Consumed {
    pub topic: std::sync::Arc<str>,
    pub partition: i32,
    pub offset: i64,
    pub at_ms: i64,
    /// Whether the broker set the time, and not the producer.
    pub has_log_append_time: bool,
    pub record: Record,
}
