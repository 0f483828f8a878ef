//! Bare-protocol tests that pass on Kohort and on Apache Kafka alike, but for those in `differences` and `kit`.
//!
//! They may share one broker, so each makes its own topics and groups. Kafka applies a change some time after it
//! answers, so each waits until it sees the change.
//!
//! In a cluster, a test's client talks to one broker, taken at random. Its topics are assigned to that broker and its
//! groups have ids which that broker coordinates, so one socket can carry any mix of requests, as on a single node.

mod support;

mod acls;
mod api_versions;
mod applications;
mod classic_groups;
mod cluster;
mod compaction;
mod configs;
mod consumer_groups;
mod differences;
mod fetch;
mod fetch_sessions;
mod frames;
mod group_admin;
mod group_timeouts;
mod holds;
mod idempotence;
mod kit;
mod leader_epochs;
mod list_offsets;
mod metadata;
mod offset_expiry;
mod offsets;
mod offsets_topic;
mod produce;
mod replicas;
mod retention;
mod routing;
mod static_members;
mod topics;
mod transactions;
