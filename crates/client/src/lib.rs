//! A small client for any Kafka-compatible broker, in two layers.
//!
//! Internal to the `kohort` crate: its API promises nothing.
//!
//! A [`Connection`] is one socket: any request, at any version. It never retries and never chooses a version.
//! A [`Client`] is a cluster: it negotiates versions, finds leaders and coordinators, and retries until a deadline.
//! [`Producer`], [`Reader`], [`Member`] and [`Consumer`] are built on that.
//!
//! It must not know how Kohort answers, so that it treats every broker alike. It takes only Kafka's own formats and
//! assignors from Kohort's other crates.

mod admin;
mod client;
mod connection;
mod errors;
mod group;
mod link;
mod records;
mod routes;
mod security;

use kafka_protocol::protocol::StrBytes;

pub use admin::{Description, Listing, NewTopic, Offsets, Position, Resource, ResourceKind};
pub use client::{Client, Options};
pub use connection::{Connection, decode_frame, encode_frame};
pub use errors::{NoSuchTopic, Refused, Unreachable, Unsupported, check, check_with, constant, refusal};
pub use group::{Consumer, GroupProtocol, Member, Membership};
pub use records::{Codec, Consumed, Producer, Reader, Record, encode_batch, partition_for};
pub use routes::{Broker, TopicPartition, address, by_topic, topic_name};
pub use security::{Denied, Security};

/// Copies `text` into the protocol's string type or one of its wrappers, such as `TopicName`.
pub fn text<T: From<StrBytes>>(text: impl Into<String>) -> T {
    StrBytes::from_string(text.into()).into()
}

/// Callers spawn these, and one guard held across an await would forbid it.
#[allow(dead_code)]
fn futures_are_send(client: &Client, producer: &mut Producer, consumer: &mut Consumer, topic: &NewTopic) {
    fn is_send(_: impl Send) {}
    is_send((client.create_topic(topic), client.groups(), client.describe_group(""), client.sizes(&[])));
    is_send((Producer::new(client, "", true), producer.send(Vec::new())));
    is_send(consumer.poll(std::time::Duration::ZERO));
    is_send(consumer.close(""));
}
