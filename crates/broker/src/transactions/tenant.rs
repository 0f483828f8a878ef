//! The transaction coordinator as its host sees it.

use std::sync::{Arc, Weak};

use kohort_log::{Command, Partition};
use kohort_machine::{BadRecord, Record, Time};
use kohort_transactions::{Config, Coordinator, Decision, Loader, Output, Step};
use tokio::sync::Notify;

use super::{Host, markers};
use crate::broker::Broker;
use crate::host::{Draft, Tenant, Written};
use crate::metadata::{Catalog, TRANSACTIONS_TOPIC};

pub struct Setup {
    broker: Weak<Broker>,
    config: Config,
    /// A transaction's markers are in.
    pub(super) completed: Notify,
}

impl Setup {
    pub(super) fn new(broker: &Arc<Broker>, config: Config) -> Self {
        Self { broker: Arc::downgrade(broker), config, completed: Notify::new() }
    }
}

pub struct Ids {
    machine: Coordinator,
    output: Output,
    draft: Draft,
    /// Where the log ended at the load. Added to a write's number, it gives a serial that rises across loads.
    first_serial: u64,
}

impl Tenant for Ids {
    const TOPIC: &str = TRANSACTIONS_TOPIC;
    type Setup = Setup;
    type Loader = (Loader, u64);
    type Machine = Coordinator;
    type Step<'a> = Step<'a>;
    type Errands = (Vec<Decision>, u64);

    fn replay(_: &Host, partition: &Partition) -> kohort_log::Result<Self::Loader> {
        let mut loader = Loader::default();
        // AddPartitionsToTxn v4 may name any partition, so a marker may be here. Its key would pass for an id's.
        partition.scan(|header, record| match header.is_control() {
            true => Ok(()),
            false => loader.replay(Record { key: record.key.unwrap_or_default(), value: record.value }),
        })?;
        Ok((loader, partition.bounds().end as u64))
    }

    fn loaded(host: &Host, (loader, first_serial): Self::Loader, now: Time) -> Result<Self, BadRecord> {
        let mut output = Output::default();
        let machine = loader.loaded(host.setup.config, &mut Step { now, output: &mut output })?;
        Ok(Self { machine, output, draft: Draft::default(), first_serial })
    }

    fn step<R>(&mut self, now: Time, _: &Catalog, act: impl FnOnce(&mut Coordinator, &mut Self::Step<'_>) -> R) -> R {
        act(&mut self.machine, &mut Step { now, output: &mut self.output })
    }

    fn last_write(&self) -> u64 {
        self.output.write
    }

    fn propose(&mut self, host: &Host, written: &Arc<Written>, now: Time) {
        if self.output.is_due {
            let batch = self.draft.batch(self.output.records.iter(), now);
            written.propose(self.output.write, now, &[Command::Append { partition: host.partition, batch }]);
            self.output.clear();
            self.draft.shrink();
        }
    }

    fn take_errands(&mut self) -> Self::Errands {
        (std::mem::take(&mut self.output.decisions), self.first_serial)
    }

    fn run(host: &Arc<Host>, written: &Arc<Written>, (decisions, first_serial): Self::Errands) {
        for decision in decisions {
            let Some(broker) = host.setup.broker.upgrade() else { return };
            markers::carry_out(broker, host.clone(), written.clone(), first_serial + decision.after_write, decision);
        }
    }

    fn next_alarm(&self) -> Option<u64> {
        self.machine.next_alarm()
    }

    fn wake(machine: &mut Coordinator, step: &mut Self::Step<'_>) {
        machine.wake(step);
    }
}
