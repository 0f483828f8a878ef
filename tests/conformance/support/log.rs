//! Writing and reading one partition.

use fetch_response::PartitionData;
use list_offsets_response::ListOffsetsPartitionResponse;
use produce_response::PartitionProduceResponse;

use super::*;

/// The one partition of a reply.
pub fn produced(reply: ProduceResponse) -> PartitionProduceResponse {
    only(only(reply.responses).partition_responses)
}

pub fn fetched(reply: FetchResponse) -> PartitionData {
    assert_eq!(reply.error_code, NONE);
    only(only(reply.responses).partitions)
}

pub fn listed(reply: ListOffsetsResponse) -> ListOffsetsPartitionResponse {
    only(only(reply.topics).partitions)
}

pub fn records(partition: &PartitionData) -> Vec<Record> {
    batches(partition).into_iter().flat_map(|batch| batch.records).collect()
}

pub fn values(partition: &PartitionData) -> Vec<String> {
    records(partition).iter().map(Record::text).collect()
}

/// Makes a fetch wait for a byte for longer than any test lasts.
pub fn patient(request: FetchRequest) -> FetchRequest {
    request.with_min_bytes(1).with_max_wait_ms(LONG_MS)
}

impl Client {
    /// Offers bytes to partition 0.
    pub fn offer(&self, topic: &Topic, batch: Bytes) -> PartitionProduceResponse {
        produced(self.ask(&produce(topic, [(0, batch)])))
    }

    /// Writes a batch that must be accepted, and returns its base offset.
    #[track_caller]
    pub fn write(&self, topic: &Topic, partition: i32, batch: &Batch) -> i64 {
        let reply = produced(self.ask(&produce(topic, [(partition, batch.encode())])));
        assert_eq!(reply.error_code, NONE, "{reply:?}");
        reply.base_offset
    }

    pub fn fetch(&self, topic: &Topic, partition: i32, offset: i64) -> PartitionData {
        fetched(self.ask(&fetch(topic, &[(partition, offset)])))
    }

    /// Every batch from `offset` to the high watermark. One fetch may stop at the end of a segment.
    pub fn read(&self, topic: &Topic, partition: i32, mut offset: i64) -> Vec<Batch> {
        let mut all = Vec::new();
        loop {
            let reply = self.fetch(topic, partition, offset);
            assert_eq!(reply.error_code, NONE);
            let more = batches(&reply);
            let Some(last) = more.last() else { return all };
            assert!(last.next_offset() > offset, "a fetch at {offset} does not move the consumer on");
            offset = last.next_offset();
            all.extend(more);
        }
    }

    /// The log start offset and the high watermark of partition 0.
    pub fn bounds(&self, topic: &Topic) -> (i64, i64) {
        [EARLIEST, LATEST].map(|which| listed(self.ask(&list_offsets(topic, 0, which))).offset).into()
    }

    /// Deletes the records of partition 0 below `offset`, and returns the error and the low watermark.
    pub fn trim(&self, topic: &Topic, offset: i64) -> (i16, i64) {
        let reply = only(only(self.ask(&delete_records(topic, 0, offset)).topics).partitions);
        (reply.error_code, reply.low_watermark)
    }

    pub fn producer_id(&self) -> i64 {
        // Kafka asks for its first block of ids only when a producer does.
        let mut reply = InitProducerIdResponse::default();
        until(NONE, || {
            reply = self.ask(&init_producer_id());
            reply.error_code
        });
        reply.producer_id.0
    }
}
