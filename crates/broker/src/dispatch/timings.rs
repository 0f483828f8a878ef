//! How long each API's requests take, from their start until their reply is ready.

use std::sync::OnceLock;
use std::time::Duration;

use kafka_protocol::messages::ApiKey;
use kohort_log::Latencies;

use super::Api;
use crate::api::TABLE;

/// By API key. One that is never called costs a pointer.
pub struct Timings(Vec<OnceLock<Box<Latencies>>>);

impl Default for Timings {
    fn default() -> Self {
        Self((0..=TABLE.iter().map(|api| api.key as i16).max().unwrap_or(0)).map(|_| OnceLock::new()).collect())
    }
}

impl Timings {
    pub fn record(&self, api: &Api, took: Duration) {
        self.0[api.key as usize].get_or_init(Box::default).record(took);
    }

    pub fn iter(&self) -> impl Iterator<Item = (ApiKey, &Latencies)> {
        TABLE.iter().filter_map(|api| Some((api.key, &**self.0[api.key as usize].get()?)))
    }
}
