//! The records of `__transaction_state`, in Kafka's format, and rebuilding a coordinator from them.

use std::collections::BTreeMap;
use std::sync::Arc;

use kohort_machine::codec::{OWN_TAG, Reader, Writer};
use kohort_machine::{BadRecord, Record, Records};

use crate::{Config, Coordinator, Producer, Protocol, State, Step, Transaction};

const KEY_VERSION: i16 = 0;
const VALUE_VERSION: i16 = 1;

// The value's tagged fields.
const PREVIOUS_PRODUCER_ID: usize = 0;
const NEXT_PRODUCER_ID: usize = 1;
const CLIENT_TRANSACTION_VERSION: usize = 2;
const NEXT_PRODUCER_EPOCH: usize = 3;
/// Ours, and empty. Kafka keeps this in memory alone, and so fences a producer whose InitProducerId spans a failover.
const ASKED_FOR_EPOCH: usize = OWN_TAG;

fn key(id: &str) -> impl FnOnce(&mut Writer) {
    move |out| _ = out.i16(KEY_VERSION).string(id)
}

pub(crate) fn erase(records: &mut Records, id: &str) {
    records.push(key(id), |_| {});
}

pub(crate) fn put(records: &mut Records, id: &str, transaction: &Transaction) {
    let Transaction { producer, state, partitions, .. } = transaction;
    records.push(key(id), |out| {
        out.flexible = true;
        out.i16(VALUE_VERSION).i64(producer.id).i16(producer.epoch).i32(transaction.timeout_ms).raw(&[*state as u8]);
        match state {
            // A null list.
            State::Empty => out.varint(0),
            _ => out.array(partitions.iter(), |out, (topic, partitions)| {
                out.string(topic).array(partitions.iter(), |out, &partition| _ = out.i32(partition)).no_tags();
            }),
        };
        let [previous, next] = [transaction.previous_id, transaction.next_id].map(|id| id.map(i64::to_be_bytes));
        out.i64(transaction.updated_wall_ms).i64(transaction.started_wall_ms).tags(&[
            (PREVIOUS_PRODUCER_ID, previous.as_ref().map(|id| &id[..])),
            (NEXT_PRODUCER_ID, next.as_ref().map(|id| &id[..])),
            (CLIENT_TRANSACTION_VERSION, (transaction.protocol == Protocol::V2).then_some(&[0, 2])),
            (NEXT_PRODUCER_EPOCH, next.and(Some(&[0, 0]))),
            (ASKED_FOR_EPOCH, (*state == State::Empty && transaction.may_lag).then_some(&[])),
        ]);
    });
}

fn read(value: &[u8]) -> Result<Transaction, BadRecord> {
    let mut value = Reader::new(value, false);
    value.flexible = value.version(VALUE_VERSION)? == VALUE_VERSION;
    let mut transaction = Transaction::new(Producer { id: value.i64()?, epoch: value.i16()? }, value.i32()?);
    let [state] = value.fixed()?;
    transaction.state = *State::ALL.get(usize::from(state)).ok_or(BadRecord("has an unknown transaction state"))?;
    let topics = value.array(|topic| {
        let entry = (topic.string()?.to_owned(), topic.array(Reader::i32)?.into_iter().collect());
        topic.tag_zero().map(|_| entry)
    })?;
    transaction.partitions.extend(topics);
    (transaction.updated_wall_ms, transaction.started_wall_ms) = (value.i64()?, value.i64()?);
    value.tags(|tag, mut field| {
        match tag {
            PREVIOUS_PRODUCER_ID => transaction.previous_id = Some(field.i64()?),
            NEXT_PRODUCER_ID => transaction.next_id = Some(field.i64()?),
            CLIENT_TRANSACTION_VERSION if field.i16()? >= 2 => transaction.protocol = Protocol::V2,
            ASKED_FOR_EPOCH => transaction.may_lag = true,
            _ => {}
        }
        Ok(())
    })?;
    transaction.may_lag |= transaction.protocol == Protocol::V2 && transaction.state.is_commit().is_some();
    Ok(transaction)
}

/// Takes a partition's records in log order and ends as its [`Coordinator`]. Only each key's last value counts.
#[derive(Default)]
pub struct Loader {
    /// Decoded at the end, since most are superseded before then.
    values: BTreeMap<Arc<str>, Vec<u8>>,
}

impl Loader {
    pub fn replay(&mut self, record: Record) -> Result<(), BadRecord> {
        let mut key = Reader::new(record.key, false);
        key.version(KEY_VERSION)?;
        let id = key.string()?;
        match (record.value, self.values.get_mut(id)) {
            (Some(value), Some(last)) => value.clone_into(last),
            (Some(value), None) => _ = self.values.insert(id.into(), value.to_vec()),
            (None, _) => _ = self.values.remove(id),
        }
        Ok(())
    }

    /// Ends the replay. This is a step: it gives the decisions whose markers may be missing.
    pub fn loaded(self, config: Config, step: &mut Step) -> Result<Coordinator, BadRecord> {
        let transactions: Result<Vec<_>, _> =
            self.values.into_iter().map(|(id, value)| Ok((id, read(&value)?))).collect();
        Ok(Coordinator::new(config, step, transactions?.into_iter()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_version_of_a_key_or_value_is_an_error() {
        let mut records = Records::default();
        put(&mut records, "id", &Transaction::new(Producer { id: 1, epoch: 0 }, 1000));
        let Record { key, value } = records.iter().next().unwrap();
        let later = |bytes: &[u8]| [&[0, bytes[1] + 1], &bytes[2..]].concat();
        assert!(Loader::default().replay(Record { key, value }).is_ok() && read(value.unwrap()).is_ok());
        assert!(Loader::default().replay(Record { key: &later(key), value }).is_err());
        assert!(read(&later(value.unwrap())).is_err());
    }
}
