use std::sync::Arc;

use kafka_protocol::messages::list_offsets_request::ListOffsetsPartition;
use kafka_protocol::messages::list_offsets_response::{ListOffsetsPartitionResponse, ListOffsetsTopicResponse};
use kafka_protocol::messages::{ListOffsetsRequest, ListOffsetsResponse};
use kohort_log::{Found, Partition};

use crate::access::{Operation, Resource};
use crate::dispatch::lists::{Repeats, distinct};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::metadata::Topic;
use crate::shards::leadership::Leader;
use crate::wire::{ErrorCode, ResponseError};

// Timestamps that stand for something else.
const LATEST: i64 = -1;
const EARLIEST: i64 = -2;
const MAX_TIMESTAMP: i64 = -3;
const EARLIEST_LOCAL: i64 = -4;
const LATEST_TIERED: i64 = -5;
const EARLIEST_PENDING_UPLOAD: i64 = -6;

pub async fn handle(call: Call<'_>, request: ListOffsetsRequest) -> Response<ListOffsetsResponse> {
    call.client.startup.note_listing();
    let topics = &request.topics;
    let repeats = Repeats::count(topics.iter().flat_map(|t| t.partitions.iter().map(|p| (&t.name, p.partition_index))));
    let (mut response, mut searches) = (ListOffsetsResponse::default(), Vec::new());
    for wanted in topics {
        let topic = call.broker.catalog.topic(&wanted.name);
        let allowed = call.require(Operation::Describe, Resource::Topic, &wanted.name);
        let mut rows = Vec::with_capacity(wanted.partitions.len());
        for partition in distinct(wanted.partitions.iter().collect(), |partition| partition.partition_index) {
            let row = ListOffsetsPartitionResponse::default().with_partition_index(partition.partition_index);
            let found = match allowed.clone().and(repeats.check(&(&wanted.name, partition.partition_index))) {
                Ok(()) => find(&call, topic.as_deref(), partition, request.isolation_level == 1).await,
                Err(error) => Err(error),
            };
            match found {
                Ok(Place::Known(found)) => rows.push(fill(row, call.version, Ok(found))),
                Ok(Place::Sought(search)) => {
                    searches.push((response.topics.len(), rows.len(), search));
                    rows.push(row);
                }
                Err(error) => rows.push(fill(row, call.version, Err(error))),
            }
        }
        response.topics.push(ListOffsetsTopicResponse::default().with_name(wanted.name.clone()).with_partitions(rows));
    }
    drop(repeats);
    if searches.is_empty() {
        return Response(response);
    }
    let (version, error) = (call.version, ErrorCode::from(ResponseError::KafkaStorageError));
    // One trip to another thread serves them all.
    let searched = tokio::task::spawn_blocking(move || {
        for (topic, at, search) in searches {
            let row = &mut response.topics[topic].partitions[at];
            *row = fill(std::mem::take(row), version, search.run());
        }
        response
    });
    Response(searched.await.unwrap_or_else(|_| refuse(request, &error)))
}

enum Place {
    Known(Option<Found>),
    Sought(Search),
}

/// For a record by its time, which may wait for the disk.
struct Search {
    partition: Arc<Partition>,
    timestamp: i64,
    stable_offset: Option<i64>,
}

impl Search {
    fn run(self) -> Result<Option<Found>, ErrorCode> {
        let found = match self.timestamp {
            MAX_TIMESTAMP => self.partition.find_max_timestamp()?,
            timestamp => self.partition.find_timestamp(timestamp)?,
        };
        Ok(found.filter(|found| self.stable_offset.is_none_or(|stable| found.offset < stable)))
    }
}

fn fill(
    row: ListOffsetsPartitionResponse,
    version: i16,
    found: Result<Option<Found>, ErrorCode>,
) -> ListOffsetsPartitionResponse {
    match found {
        Ok(Some(Found { offset, timestamp, leader_epoch })) => row
            .with_offset(offset)
            .with_timestamp(timestamp)
            .with_leader_epoch(if version >= 4 { leader_epoch } else { -1 }),
        Ok(None) => row,
        Err(error) => row.with_error_code(error.code),
    }
}

async fn find(
    call: &Call<'_>,
    topic: Option<&Topic>,
    wanted: &ListOffsetsPartition,
    is_read_committed: bool,
) -> Result<Place, ErrorCode> {
    let first_version = match wanted.timestamp {
        EARLIEST.. => 0,
        MAX_TIMESTAMP => 7,
        EARLIEST_LOCAL => 8,
        LATEST_TIERED => 9,
        EARLIEST_PENDING_UPLOAD => 11,
        _ => i16::MAX,
    };
    if call.version < first_version {
        return Err(ResponseError::UnsupportedVersion.into());
    }
    let Leader { partition, reign } =
        call.broker.leader(topic, wanted.partition_index, wanted.current_leader_epoch).await?;
    let epoch = reign.term;
    let bounds = partition.bounds();
    let stable_offset = is_read_committed.then(|| partition.stable_offset());
    let timeless = |offset, leader_epoch| Ok(Place::Known(Some(Found { offset, timestamp: -1, leader_epoch })));
    match wanted.timestamp {
        LATEST => timeless(stable_offset.unwrap_or(bounds.end), epoch),
        EARLIEST | EARLIEST_LOCAL => timeless(bounds.start, partition.epoch_at(bounds.start).unwrap_or(epoch)),
        LATEST_TIERED | EARLIEST_PENDING_UPLOAD => Ok(Place::Known(None)),
        _ if bounds.start == bounds.end => Ok(Place::Known(None)),
        timestamp => Ok(Place::Sought(Search { partition, timestamp, stable_offset })),
    }
}

fn refuse(request: ListOffsetsRequest, error: &ErrorCode) -> ListOffsetsResponse {
    let row = ListOffsetsPartitionResponse::default().with_error_code(error.code);
    let topics = request.topics.into_iter().map(|topic| {
        let rows = topic.partitions.iter().map(|partition| row.clone().with_partition_index(partition.partition_index));
        ListOffsetsTopicResponse::default().with_partitions(rows.collect()).with_name(topic.name)
    });
    ListOffsetsResponse::default().with_topics(topics.collect())
}

impl Request for ListOffsetsRequest {
    const LOOKS_UP_EACH_PARTITION: bool = true;
    const TOPICS: Namer<Self> = Some(|request, names| request.topics.iter().for_each(|topic| names.topic(&topic.name)));

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(refuse(self, &error))
    }
}
