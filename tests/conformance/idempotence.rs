//! Idempotent producers: ids, sequences, epochs and retries.

use crate::support::*;

struct Producer {
    client: Client,
    topic: Topic,
    id: i64,
}

impl Producer {
    fn start() -> Self {
        let client = Client::start();
        Self { topic: client.topic(2), id: client.producer_id(), client }
    }

    fn batch(&self, epoch: i16, sequence: i32, count: usize) -> Batch {
        Batch::of(vec!["a"; count]).sequenced(self.id, epoch, sequence)
    }

    /// Sends `count` records to partition 0, and returns their offset or the error.
    fn send(&self, epoch: i16, sequence: i32, count: usize) -> Result<i64, i16> {
        let reply = self.client.offer(&self.topic, self.batch(epoch, sequence, count).encode());
        if reply.error_code == NONE { Ok(reply.base_offset) } else { Err(reply.error_code) }
    }

    fn end(&self) -> i64 {
        self.client.bounds(&self.topic).1
    }
}

#[test]
fn every_version_gives_a_new_id_at_epoch_0() {
    let client = Client::start();
    let mut ids = vec![client.producer_id()];
    let again = init_producer_id().with_producer_id(ids[0].into()).with_producer_epoch(0);
    for (version, request) in versions::<InitProducerIdRequest>().map(|v| (v, init_producer_id())).chain([(5, again)]) {
        let reply = client.call(version, &request);
        assert_eq!((reply.error_code, reply.producer_epoch), (NONE, 0));
        assert!(reply.producer_id.0 >= 0 && !ids.contains(&reply.producer_id), "{reply:?} after {ids:?}");
        ids.push(reply.producer_id.0);
    }
}

#[test]
fn an_id_without_an_epoch_or_an_empty_transactional_id_is_invalid() {
    let client = Client::start();
    for request in [
        init_producer_id().with_producer_id(5.into()),
        init_producer_id().with_producer_epoch(0),
        init_producer_id().with_transactional_id(Some(text(""))),
    ] {
        let reply = client.ask(&request);
        assert_eq!((reply.error_code, reply.producer_id.0, reply.producer_epoch), (INVALID_REQUEST, -1, -1));
    }
}

#[test]
fn a_retry_of_any_of_the_last_five_batches_gets_its_first_offset() {
    let producer = Producer::start();
    producer.client.write(&producer.topic, 0, &Batch::of(["from another"]));
    for sequence in [0, 2, 4, 6, 8, 10, 10, 2, 6, 4, 8] {
        assert_eq!(producer.send(0, sequence, 2), Ok(i64::from(sequence) + 1));
    }
    assert_eq!(producer.send(0, 0, 2), Err(OUT_OF_ORDER_SEQUENCE_NUMBER));
    assert_eq!(producer.end(), 13);
}

#[test]
fn a_gap_or_an_overlap_is_out_of_order_and_changes_nothing() {
    let producer = Producer::start();
    assert_eq!(producer.send(0, 0, 3), Ok(0));
    for (sequence, count) in [(4, 1), (0, 2), (1, 2), (0, 4), (2, 2)] {
        assert_eq!(producer.send(0, sequence, count), Err(OUT_OF_ORDER_SEQUENCE_NUMBER), "{count} from {sequence}");
    }
    assert_eq!(producer.send(0, 3, 1), Ok(3));
}

#[test]
fn a_new_epoch_starts_at_0_and_fences_the_old() {
    let producer = Producer::start();
    assert_eq!(producer.send(0, 0, 2), Ok(0));
    assert_eq!(producer.send(3, 2, 1), Err(OUT_OF_ORDER_SEQUENCE_NUMBER));
    assert_eq!(producer.send(3, 0, 2), Ok(2));
    assert_eq!(producer.send(0, 2, 1), Err(INVALID_PRODUCER_EPOCH));
    assert_eq!(producer.send(0, 0, 2), Err(INVALID_PRODUCER_EPOCH));
    assert_eq!(producer.send(3, 0, 2), Ok(2));
}

#[test]
fn a_new_producer_may_start_anywhere_and_sequences_wrap() {
    for (start, next) in [(i32::MAX - 2, 0), (i32::MAX - 1, 1)] {
        let producer = Producer::start();
        producer.client.write(&producer.topic, 0, &Batch::of(["from another"]));
        assert_eq!(producer.send(0, start, 3), Ok(1));
        assert_eq!(producer.send(0, next + 1, 1), Err(OUT_OF_ORDER_SEQUENCE_NUMBER));
        assert_eq!(producer.send(0, next, 1), Ok(4));
        assert_eq!(producer.send(0, start, 3), Ok(1));
    }
}

#[test]
fn sequences_are_kept_for_each_producer_and_partition() {
    let producer = Producer::start();
    let Producer { client, topic, .. } = &producer;
    assert_eq!(producer.send(0, 0, 2), Ok(0));
    assert_eq!(client.write(topic, 1, &producer.batch(0, 0, 1)), 0);
    assert_eq!(client.write(topic, 1, &producer.batch(0, 1, 1)), 1);
    assert_eq!(client.write(topic, 0, &Batch::of(["a", "a"]).sequenced(client.producer_id(), 0, 0)), 2);
    assert_eq!(producer.send(0, 2, 1), Ok(4));
}

#[test]
fn a_refused_batch_uses_up_no_sequence() {
    let producer = Producer::start();
    assert_eq!(producer.send(0, 0, 1), Ok(0));
    let future = Batch::new([Record::new("a").at(now_ms() + 2 * HOUR_MS)]).sequenced(producer.id, 0, 1);
    assert_eq!(producer.client.offer(&producer.topic, future.encode()).error_code, INVALID_TIMESTAMP);
    assert_eq!(producer.send(0, 2, 1), Err(OUT_OF_ORDER_SEQUENCE_NUMBER));
    assert_eq!(producer.send(0, 1, 1), Ok(1));
}

#[test]
fn retries_that_race_on_several_sockets_are_written_once() {
    let producer = Producer::start();
    let sockets = [(); 3].map(|()| producer.client.another());
    for sequence in 0..5 {
        let request = produce(&producer.topic, [(0, producer.batch(0, sequence, 1).encode())]);
        sockets.iter().for_each(|socket| socket.send(13, &request));
    }
    for socket in &sockets {
        assert_eq!([(); 5].map(|()| produced(socket.receive::<ProduceRequest>()).base_offset), [0, 1, 2, 3, 4]);
    }
    assert_eq!(producer.end(), 5);
}

#[test]
fn a_producer_is_remembered_after_its_records_are_deleted() {
    let producer = Producer::start();
    assert_eq!(producer.send(0, 0, 2), Ok(0));
    assert_eq!(producer.client.trim(&producer.topic, 2), (NONE, 2));
    assert_eq!(producer.send(0, 0, 2), Ok(0));
    assert_eq!(producer.send(0, 5, 1), Err(OUT_OF_ORDER_SEQUENCE_NUMBER));
    assert_eq!(producer.send(0, 2, 1), Ok(2));
}

/// A producer that outlives its topic goes on counting in the new one. Refusing it would be fatal to librdkafka.
#[test]
fn a_producer_may_start_anywhere_on_a_partition_never_written() {
    let client = Client::start();
    let (topic, producer) = (client.topic(1), client.producer_id());
    let error = |sequence| client.offer(&topic, Batch::of(["a"]).sequenced(producer, 0, sequence).encode()).error_code;
    assert_eq!([7, 0, 8].map(error), [NONE, OUT_OF_ORDER_SEQUENCE_NUMBER, NONE]);
}
