//! An idempotent producer that never gives a record up.

use std::thread;
use std::time::Duration;

use kohort_tests::PATIENCE;
use rdkafka::message::DeliveryResult;
use rdkafka::producer::{BaseRecord, Producer, ProducerContext, ThreadedProducer};
use rdkafka::{ClientContext, Message};

use super::{Client, LEDGER, PARTITIONS, config};
use crate::history::{Event, History, Placed, Value};

const INTERVAL: Duration = Duration::from_millis(25);
/// Enough that a long run rolls journal files and sends snapshots in several pieces.
const VALUE_BYTES: usize = 200;

pub fn produce(bootstrap: &str, id: u32, history: History) -> Client {
    let mut config = config(bootstrap);
    config.set("enable.idempotence", "true").set("message.timeout.ms", "0").set("linger.ms", "0");
    Client::start(move |goes_on| {
        let producer: ThreadedProducer<_> = config.create_with_context(Deliveries(history.clone())).unwrap();
        for sequence in (0..).take_while(|_| goes_on()) {
            let value = format!("{:VALUE_BYTES$}", format!("{id} {sequence}"));
            let record = BaseRecord::<(), _>::to(LEDGER).partition(sequence % PARTITIONS).payload(&value);
            if let Err((error, _)) = producer.send(record) {
                return history.note(Event::Failed(format!("producer {id}: {error}")));
            }
            thread::sleep(INTERVAL);
        }
        if let Err(error) = producer.flush(PATIENCE / 2) {
            history.note(Event::Failed(format!("producer {id} still has records: {error}")));
        }
    })
}

struct Deliveries(History);

impl ClientContext for Deliveries {}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        self.0.note(match result {
            Ok(message) => Event::Acknowledged(placed(message)),
            Err((error, message)) => Event::Failed(format!("{:?}: {error}", placed(message))),
        });
    }
}

pub(super) fn placed(message: &impl Message) -> Placed {
    Placed { partition: message.partition(), offset: message.offset(), value: Value::parse(message.payload().unwrap()) }
}
