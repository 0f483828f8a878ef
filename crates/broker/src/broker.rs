//! What every request can reach.

use std::sync::Arc;

use kafka_protocol::messages::BrokerId;
use kafka_protocol::protocol::StrBytes;
use kohort_cluster::Shards;
use kohort_settings::Settings;
use tokio::sync::mpsc;

use crate::control::Control;
use crate::dispatch::{Strays, Timings};
use crate::fetch::{ReadAhead, Sessions};
use crate::groups::Coordinators;
use crate::metadata::{Catalog, ProducerIds};
use crate::shards::leadership::Leadership;
use crate::transactions::Transactions;
use crate::{Error, inspect, wire};

pub struct Broker {
    pub node_id: BrokerId,
    pub cluster_id: StrBytes,
    pub shards: Arc<Shards>,
    pub catalog: Arc<Catalog>,
    pub leadership: Leadership,
    pub coordinators: Coordinators,
    pub transactions: Transactions,
    pub producer_ids: ProducerIds,
    pub fetch_sessions: Sessions,
    pub read_ahead: ReadAhead,
    pub timings: Timings,
    pub views: inspect::Memory,
    pub strays: Strays,
    /// Only for tests.
    pub control: Option<Arc<Control>>,
    failures: mpsc::Sender<Error>,
}

impl Broker {
    pub fn new(
        shards: Arc<Shards>,
        settings: &Settings,
        control: Option<Arc<Control>>,
        failures: mpsc::Sender<Error>,
    ) -> Arc<Self> {
        Arc::new(Self {
            node_id: shards.node_id.into(),
            cluster_id: wire::text(shards.store.identity().public_id()),
            catalog: Catalog::new(shards.clone(), settings),
            leadership: Leadership::new(&shards),
            coordinators: Coordinators::new(settings),
            transactions: Transactions::new(&shards),
            producer_ids: ProducerIds::default(),
            fetch_sessions: Sessions::new(settings),
            read_ahead: ReadAhead::default(),
            timings: Timings::default(),
            views: inspect::Memory::default(),
            strays: Strays::default(),
            shards,
            control,
            failures,
        })
    }

    /// Stops the broker over a fault that it cannot serve past.
    pub fn fail(&self, error: impl Into<Error>) {
        // The first fault is the one that is reported.
        let _ = self.failures.try_send(error.into());
    }
}
