//! KIP-848 consumer groups, in which the broker assigns.

mod admin;
mod assignors;
mod heartbeats;
mod migration;
mod offsets;
mod records;
mod static_members;
mod subscriptions;
