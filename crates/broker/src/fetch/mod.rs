//! Fetch: which partitions a consumer reads, the wait for their records, and the reply.

mod cache;
mod encode;
mod read;
mod readable;
mod session;
mod startup;
mod wait;

pub use cache::Sessions;
pub use encode::FetchReply;
pub use read::{ReadAhead, Unread};
pub use session::{Session, TopicKey};
pub use startup::Startup;
pub use wait::fetch;
