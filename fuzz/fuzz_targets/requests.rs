//! Bytes on a connection to a broker in this process: framing, every API's request, and its handler.
#![no_main]

use std::cell::RefCell;
use std::time::Duration;

use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Encodable, Request, StrBytes};
use kohort_broker::{Options, Server};
use kohort_fuzz::{batch, frames, join, seal_batches, sow, split};
use kohort_settings::Sources;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};

/// After this many inputs the broker is replaced, so that what they leave behind stays small.
const RUNS_PER_BROKER: usize = 1_000;
/// Some requests ask to wait.
const PATIENCE: Duration = Duration::from_millis(200);

struct Broker {
    server: Server,
    runtime: Runtime,
    runs: usize,
    _dir: TempDir,
}

thread_local! {
    static BROKER: RefCell<Option<Broker>> = const { RefCell::new(None) };
}

libfuzzer_sys::fuzz_target!(init: sow("requests", seeds()), |input: &[u8]| run(input));

fn start() -> Broker {
    let (dir, runtime) = (TempDir::new().unwrap(), Builder::new_current_thread().enable_all().build().unwrap());
    let sources = Sources::new().set("listeners", "PLAINTEXT://127.0.0.1:0").data_dir(dir.path());
    let options = Options {
        settings: sources.set("group.initial.rebalance.delay.ms", "0").load().unwrap(),
        topics: vec![("t".to_owned(), 2)],
        throwaway: true,
        controller_socket: None,
        wrap_disk: |disk| disk,
        control: None,
    };
    let mut server = runtime.block_on(Server::start(options)).unwrap();
    runtime.block_on(server.ready()).unwrap();
    Broker { server, runtime, runs: 0, _dir: dir }
}

fn run(input: &[u8]) {
    let (mode, pieces) = split(input);
    let mut bytes = if mode == 0xff { pieces[0].to_vec() } else { frames(&pieces) };
    seal_batches(&mut bytes);
    let mut broker = BROKER.take().unwrap_or_else(start);
    let converse = async {
        let mut socket = TcpStream::connect(("127.0.0.1", broker.server.ports()[0])).await?;
        socket.write_all(&bytes).await?;
        socket.shutdown().await?;
        let mut replies = Vec::new();
        socket.read_to_end(&mut replies).await.map(|_| replies)
    };
    if let Ok(Ok(replies)) = broker.runtime.block_on(async { tokio::time::timeout(PATIENCE, converse).await }) {
        let mut rest = &replies[..];
        while let Some((length, body)) = rest.split_first_chunk() {
            rest = body.get(u32::from_be_bytes(*length) as usize..).expect("replies are whole");
        }
    }
    broker.runs += 1;
    if broker.runs < RUNS_PER_BROKER { BROKER.set(Some(broker)) } else { broker.runtime.block_on(broker.server.stop()) }
}

fn header(key: ApiKey, version: i16) -> Vec<u8> {
    let mut bytes = Vec::new();
    let header = RequestHeader::default().with_request_api_key(key as i16).with_request_api_version(version);
    header.encode(&mut bytes, key.request_header_version(version)).unwrap();
    bytes
}

/// The request at each version that can hold it.
fn versions<R: Request>(request: R) -> Vec<Vec<u8>> {
    let encode = |version| {
        let mut bytes = header(R::KEY.try_into().unwrap(), version);
        request.encode(&mut bytes, version).ok().map(|()| bytes)
    };
    (R::VERSIONS.min..=R::VERSIONS.max).filter_map(encode).collect()
}

/// A message with those fields, and defaults for the rest.
macro_rules! make {
    ($($kind:ident)::+ { $($field:ident: $value:expr),* }) => {{
        let mut message = $($kind)::+::default();
        $(message.$field = $value.into();)*
        message
    }};
}

#[rustfmt::skip]
fn seeds() -> Vec<Vec<u8>> {
    let text = StrBytes::from_static_str;
    let (t, g) = (|| TopicName(text("t")), || text("g"));
    let produced = make!(produce_request::PartitionProduceData { records: bytes::Bytes::from(batch(Some(0))) });
    let fetched = make!(fetch_request::FetchPartition { partition_max_bytes: 1_000 });
    let listed = make!(list_offsets_request::ListOffsetsPartition { timestamp: 5 });
    let offset = make!(offset_commit_request::OffsetCommitRequestPartition { committed_offset: 1 });
    let trimmed = make!(delete_records_request::DeleteRecordsPartition { offset: 1 });
    let subscription = bytes::Bytes::from_static(b"\0\0\0\0\0\x01\0\x01t\0\0\0\0");
    let protocol = make!(join_group_request::JoinGroupRequestProtocol { name: text("range"), metadata: subscription });
    let config = make!(incremental_alter_configs_request::AlterableConfig { name: text("retention.ms"), value: text("1") });
    let filled = [
        versions(make!(ProduceRequest { acks: -1i16, topic_data: [make!(produce_request::TopicProduceData { name: t(), partition_data: [produced] })] })),
        versions(make!(FetchRequest { topics: [make!(fetch_request::FetchTopic { topic: t(), partitions: [fetched] })] })),
        versions(make!(ListOffsetsRequest { topics: [make!(list_offsets_request::ListOffsetsTopic { name: t(), partitions: [listed] })] })),
        versions(make!(MetadataRequest { topics: vec![make!(metadata_request::MetadataRequestTopic { name: t() })] })),
        versions(make!(OffsetCommitRequest { group_id: g(), topics: [make!(offset_commit_request::OffsetCommitRequestTopic { name: t(), partitions: [offset] })] })),
        versions(make!(OffsetFetchRequest { groups: [make!(offset_fetch_request::OffsetFetchRequestGroup { group_id: g() })] })),
        versions(make!(JoinGroupRequest { group_id: g(), session_timeout_ms: 6_000, protocol_type: text("consumer"), protocols: [protocol] })),
        versions(make!(ConsumerGroupHeartbeatRequest { group_id: g(), member_id: text("m"), rebalance_timeout_ms: 1, subscribed_topic_names: vec![t()], topic_partitions: Vec::new() })),
        versions(make!(DescribeGroupsRequest { groups: [GroupId(g())] })),
        versions(make!(CreateTopicsRequest { topics: [make!(create_topics_request::CreatableTopic { name: text("u"), num_partitions: 1, replication_factor: 1i16 })] })),
        versions(make!(DeleteRecordsRequest { topics: [make!(delete_records_request::DeleteRecordsTopic { name: t(), partitions: [trimmed] })] })),
        versions(make!(IncrementalAlterConfigsRequest { resources: [make!(incremental_alter_configs_request::AlterConfigsResource { resource_type: 2i8, resource_name: text("t"), configs: [config] })] })),
        versions(make!(InitProducerIdRequest { transactional_id: TransactionalId(g()), transaction_timeout_ms: 1_000 })),
        versions(make!(AddPartitionsToTxnRequest { v3_and_below_transactional_id: g(), v3_and_below_topics: [make!(add_partitions_to_txn_request::AddPartitionsToTxnTopic { name: t(), partitions: [0] })] })),
    ];
    let firsts: Vec<_> = filled.iter().map(|versions| versions[0].clone()).collect();
    let mut seeds = vec![join(0, &firsts), join(0xff, &[frames(&[&firsts[0], &firsts[1]])])];
    seeds.extend(filled.into_iter().flatten().map(|request| join(0, &[request])));
    // For every other API, bodies that read as empty, or as lists of one.
    for key in ApiKey::iter() {
        for version in [key.valid_versions().min, key.valid_versions().max] {
            for start in [&b""[..], b"\0\0\0\x01\0\x01t", b"\x02\x02t\x02", b"\x02g\x01\x01"] {
                seeds.push(join(0, &[[&header(key, version), start, &[0; 48]].concat()]));
            }
        }
    }
    seeds
}
