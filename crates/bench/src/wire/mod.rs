//! The requests that the rows are made of. Every broker gets the same versions, and any error in a reply is a failure.

pub mod configs;
pub mod groups;
pub mod offsets;
pub mod records;
pub mod routes;
pub mod swarm;
pub mod topics;
pub mod transactions;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::Request;
use kohort_client::{Connection, decode_frame, encode_frame, refusal};

/// How long a broker may take to start, or to get a topic or a group ready.
pub const PATIENCE: Duration = Duration::from_secs(180);
const CLIENT_ID: &str = "bench";

pub trait Api: Request {
    const VERSION: i16;

    /// Every error code in a reply, at any depth.
    fn error_codes(reply: &Self::Response) -> impl Iterator<Item = i16>;
}

macro_rules! apis {
    ($($request:ident $version:literal |$reply:ident| $codes:expr;)*) => {$(
        impl Api for $request {
            const VERSION: i16 = $version;

            fn error_codes($reply: &Self::Response) -> impl Iterator<Item = i16> {
                $codes.into_iter()
            }
        }
    )*};
}

apis! {
    AddOffsetsToTxnRequest 3 |r| [r.error_code];
    AddPartitionsToTxnRequest 3 |r| r.results_by_topic_v3_and_below.iter()
        .flat_map(|t| &t.results_by_partition).map(|p| p.partition_error_code);
    AlterConfigsRequest 2 |r| r.responses.iter().map(|it| it.error_code);
    AlterPartitionReassignmentsRequest 0 |r| [r.error_code];
    AlterUserScramCredentialsRequest 0 |r| r.results.iter().map(|it| it.error_code);
    ApiVersionsRequest 2 |r| [r.error_code];
    ConsumerGroupDescribeRequest 1 |r| r.groups.iter().map(|it| it.error_code);
    ConsumerGroupHeartbeatRequest 1 |r| [r.error_code];
    CreateAclsRequest 3 |r| r.results.iter().map(|a| a.error_code);
    CreatePartitionsRequest 3 |r| r.results.iter().map(|it| it.error_code);
    CreateTopicsRequest 5 |r| r.topics.iter().map(|t| t.error_code);
    DeleteGroupsRequest 2 |r| r.results.iter().map(|it| it.error_code);
    DeleteRecordsRequest 2 |r| r.topics.iter().flat_map(|t| &t.partitions).map(|p| p.error_code);
    DeleteTopicsRequest 4 |r| r.responses.iter().map(|t| t.error_code);
    DescribeClientQuotasRequest 1 |r| [r.error_code];
    DescribeClusterRequest 1 |r| [r.error_code];
    DescribeConfigsRequest 4 |r| r.results.iter().map(|it| it.error_code);
    DescribeGroupsRequest 5 |r| r.groups.iter().map(|g| g.error_code);
    DescribeLogDirsRequest 4 |r| [r.error_code];
    DescribeProducersRequest 0 |r| r.topics.iter().flat_map(|t| &t.partitions).map(|p| p.error_code);
    DescribeQuorumRequest 1 |r| r.topics.iter().flat_map(|t| &t.partitions).map(|p| p.error_code).chain([r.error_code]);
    DescribeTopicPartitionsRequest 0 |r| r.topics.iter().map(|it| it.error_code);
    DescribeTransactionsRequest 0 |r| r.transaction_states.iter().map(|it| it.error_code);
    DescribeUserScramCredentialsRequest 0 |r| [r.error_code];
    ElectLeadersRequest 2 |r| [r.error_code];
    EndTxnRequest 5 |r| [r.error_code];
    FetchRequest 12 |r| r.responses.iter().flat_map(|t| &t.partitions).map(|p| p.error_code).chain([r.error_code]);
    FindCoordinatorRequest 3 |r| [r.error_code];
    HeartbeatRequest 4 |r| [r.error_code];
    IncrementalAlterConfigsRequest 1 |r| r.responses.iter().map(|c| c.error_code);
    InitProducerIdRequest 5 |r| [r.error_code];
    JoinGroupRequest 7 |r| [r.error_code];
    LeaveGroupRequest 5 |r| r.members.iter().map(|it| it.error_code).chain([r.error_code]);
    ListConfigResourcesRequest 1 |r| [r.error_code];
    ListGroupsRequest 5 |r| [r.error_code];
    ListOffsetsRequest 6 |r| r.topics.iter().flat_map(|t| &t.partitions).map(|p| p.error_code);
    ListPartitionReassignmentsRequest 0 |r| [r.error_code];
    ListTransactionsRequest 1 |r| [r.error_code];
    MetadataRequest 12 |r| r.topics.iter().map(|t| t.error_code);
    OffsetCommitRequest 8 |r| r.topics.iter().flat_map(|t| &t.partitions).map(|p| p.error_code);
    OffsetDeleteRequest 0 |r| r.topics.iter().flat_map(|t| &t.partitions).map(|p| p.error_code).chain([r.error_code]);
    OffsetFetchRequest 7 |r| r.topics.iter().flat_map(|t| &t.partitions).map(|p| p.error_code).chain([r.error_code]);
    OffsetForLeaderEpochRequest 4 |r| r.topics.iter().flat_map(|t| &t.partitions).map(|p| p.error_code);
    ProduceRequest 9 |r| r.responses.iter().flat_map(|t| &t.partition_responses).map(|p| p.error_code);
    SyncGroupRequest 5 |r| [r.error_code];
    TxnOffsetCommitRequest 5 |r| r.topics.iter().flat_map(|t| &t.partitions).map(|p| p.error_code);
    UpdateFeaturesRequest 2 |r| [r.error_code];
    WriteTxnMarkersRequest 1 |r| r.markers.iter().flat_map(|m| &m.topics)
        .flat_map(|t| &t.partitions).map(|p| p.error_code);
}

pub async fn connect(address: &str) -> Result<Connection> {
    Connection::open(address, CLIENT_ID).await
}

pub fn encode<R: Api>(request: &R) -> Result<Bytes> {
    encode_frame(R::VERSION, 0, Some(CLIENT_ID), request)
}

pub fn decode<R: Api>(frame: Bytes) -> Result<R::Response> {
    checked::<R>(decode_frame::<R>(R::VERSION, frame)?.1)
}

pub async fn call<R: Api>(connection: &mut Connection, request: &R) -> Result<R::Response> {
    checked::<R>(connection.call(R::VERSION, request).await?)
}

pub fn checked<R: Api>(reply: R::Response) -> Result<R::Response> {
    let error = R::error_codes(&reply).find_map(ResponseError::try_from_code);
    error.map_or(Ok(reply), Err).with_context(|| format!("{} was refused", name::<R>()))
}

pub fn name<R: Api>() -> &'static str {
    std::any::type_name::<R>().rsplit(':').next().unwrap_or_default().trim_end_matches("Request")
}

pub fn is_retriable(error: &anyhow::Error) -> bool {
    refusal(error).or(error.downcast_ref().copied()).is_some_and(|code| code.is_retriable())
}

/// Repeats `attempt` while the broker says that it is not ready. For setting up and for starts, never for steady load.
pub async fn when_ready<T>(mut attempt: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match attempt().await {
            Err(error) if is_retriable(&error) && started.elapsed() < PATIENCE => back_off(started).await,
            outcome => return outcome,
        }
    }
}

pub async fn until(what: &str, mut condition: impl AsyncFnMut() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !condition().await? {
        anyhow::ensure!(started.elapsed() < PATIENCE, "gave up waiting until {what}");
        back_off(started).await;
    }
    Ok(())
}

/// Pauses for a fiftieth of the wait so far: a start of 3 ms is timed closely, and one of 3 s is not slowed by polling.
pub async fn back_off(since: Instant) {
    let pause = (since.elapsed() / 50).min(Duration::from_millis(100));
    // Tokio's timers round up to a millisecond.
    if pause < Duration::from_millis(1) {
        std::thread::sleep(pause);
    } else {
        tokio::time::sleep(pause).await;
    }
}

/// A name that no earlier run has used on the same broker.
pub fn unique_name() -> String {
    format!("bench-{:08x}", fastrand::u32(..))
}
