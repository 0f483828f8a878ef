//! One case each, told as the requests sent and the answers expected. Unless a test says otherwise, Apache Kafka 4.4
//! answers the same.

mod admin;
mod classic;
mod consumer;
mod expiry;
mod formats;
mod history;
mod holds;
mod limits;
mod memory;
mod migration;
mod offsets;
mod recovery;
mod rig;
mod statics;
mod subscriptions;

mod prelude {
    pub use kafka_protocol::ResponseError::*;

    pub use super::rig::*;
    pub use crate::requests::*;
}
