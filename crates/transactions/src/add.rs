//! Adding partitions to a transaction, which begins with the first.

use crate::{Cause, Coordinator, Outcome, Producer, Protocol, Refusal, State, Step, Transaction};

impl Coordinator {
    /// `partitions` must exist.
    pub fn add<'a>(
        &mut self,
        step: &mut Step,
        id: &str,
        producer: Producer,
        protocol: Protocol,
        partitions: impl Iterator<Item = (&'a str, i32)>,
    ) -> Outcome<()> {
        let has_changed = self.writable(id, producer).map(|transaction| {
            let mut has_changed = transaction.state != State::Ongoing;
            if has_changed {
                (transaction.state, transaction.started_wall_ms) = (State::Ongoing, step.now.wall_ms);
                (transaction.protocol, transaction.may_lag) = (protocol, false);
            }
            for (topic, partition) in partitions {
                if !transaction.includes(topic, partition) {
                    has_changed |= transaction.partitions.entry(topic.to_owned()).or_default().insert(partition);
                }
            }
            has_changed
        });
        if has_changed == Ok(true) {
            self.record(step, id, Cause::Asked);
        }
        self.outcome(id, has_changed.map(drop))
    }

    /// Whether each of `partitions` is in the producer's open transaction.
    pub fn verify<'a>(
        &mut self,
        id: &str,
        producer: Producer,
        partitions: impl Iterator<Item = (&'a str, i32)>,
    ) -> Outcome<Vec<bool>> {
        let included = self
            .writable(id, producer)
            .map(|transaction| partitions.map(|(topic, partition)| transaction.includes(topic, partition)).collect());
        self.outcome(id, included)
    }

    fn writable(&mut self, id: &str, producer: Producer) -> Result<&mut Transaction, Refusal> {
        let transaction = self.named(id)?;
        if transaction.next_id != Some(producer.id) {
            transaction.check(producer)?;
        }
        if transaction.state.is_ending() { Err(Refusal::Ending) } else { Ok(transaction) }
    }
}
