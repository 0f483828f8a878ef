//! Unmodified librdkafka, through the rdkafka crate, against Kohort or Apache Kafka.

mod admin;
mod assignors;
mod command_line;
mod consumer_protocol;
#[path = "../../examples/rdkafka/billing.rs"]
mod example;
mod failover;
mod fixture;
mod history;
mod holds;
mod member;
mod records;
mod static_members;
mod subscriptions;
mod takeover;
mod transactions;
mod views;
