//! What nodes and operators send each other. Messages are only decoded: acting on one could dial an address in it.
#![no_main]
#![allow(dead_code, unused_imports, reason = "the cluster's private modules are included whole")]

#[path = "../../crates/cluster/src"]
mod cluster {
    pub mod admin;
    pub mod journal;
    pub mod node;
    pub mod peers;
    pub mod raft;
    pub mod reign;
    pub mod shards;
    pub mod view;
}

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use cluster::{admin, journal, node, peers, raft, reign, shards, view};
use kohort_cluster::{Error, REPLICAS, wall_ms};
use kohort_fuzz::{frames, join, sow, split};
use kohort_log::{Identity, LogEntry, LogId, Payload, ShardId, encode, read_message, write_message};
use kohort_security::Stream;
use node::{Cluster, ClusterOptions, Gateway, is_clustered};
use peers::{Claim, Data, Guard, MAGIC_BYTE, Opening, Reply, Request, Rights, Route, Status};
use raft::{Member, NodeId, Offer, RaftReply, RaftRequest, Vote};
use reign::Reign;
use serde::Serialize;
use serde::de::DeserializeOwned;
use shards::{Call, Shards, Unreachable};
use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::{Builder, Runtime};
use view::{Endpoint, NodeState, NodeView, Profile, ShardView, View};

fn copying<T>(_bytes: usize, work: impl FnOnce() -> T) -> T {
    work()
}

static PORT: LazyLock<(Runtime, TcpListener)> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
    (runtime, listener)
});

libfuzzer_sys::fuzz_target!(init: sow("peers", seeds()), |input: &[u8]| run(input));

fn seeds() -> Vec<Vec<u8>> {
    let (node, id, shard) = (NodeId { id: 1, directory: 2 }, LogId { term: 3, index: 4 }, ShardId(1));
    let (route, vote) = (Route { cluster: 5, to: node }, Vote { term: 3, node, is_committed: true });
    let endpoint = Endpoint { listener: "A".into(), host: "a".into(), port: 1 };
    let status = Box::new(Status {
        node,
        serial: 1,
        profile: Profile { endpoints: vec![endpoint], ..Profile::default() },
        data: Data::Member(Identity { cluster_id: "c".into(), data_shards: 2 }),
        has_joined: true,
        controller: Some((1, "a:1".into())),
        is_serving: true,
        is_stopping: false,
        cannot_write: false,
        claims: vec![Claim { shard, view: ShardView::default(), members: vec![node] }],
        leaderless: vec![(shard, Some(id), 3)],
        reaches_controller: true,
    });
    let members = encode(&(vec![BTreeSet::from([node])], BTreeMap::from([(node, Member::default())])));
    let entries = [Payload::Membership, Payload::Proposals, Payload::Blank];
    let entries = entries.map(|payload| LogEntry { id, payload, bytes: members.clone().into() }).into();
    let raft = [
        RaftRequest::Append { vote, previous: Some(id), entries, committed: Some(id) },
        RaftRequest::Vote { is_trial: true, vote, last: Some(id), handed_by: Some(vote) },
        RaftRequest::Transfer { from: vote, to: node, last: Some(id) },
    ];
    let others = [Request::Status(status.clone()), Request::Order { route, order: admin::Order::AddNode(2) }];
    let requests = raft.map(|request| Request::Raft { route, shard, request }).into_iter().chain(others);
    let requests: Vec<_> = requests.map(|request| encode(&(1u64, request))).collect();
    let replies = [
        Reply::Status(status),
        Reply::Raft(RaftReply::Conflict { at: id, hint: Some(vec![id]) }),
        Reply::Order(admin::Outcome::Refounded(vec![1])),
    ];
    let mut seeds = vec![join(0, &requests), join(1, &[frames(&[&requests[0], &requests[3]])])];
    seeds.extend(requests.into_iter().map(|request| join(2, &[request])));
    seeds.extend(replies.map(|reply| join(3, &[encode(&(1u64, reply))])));
    let (mut offer, mut outcome) = (vec![4], vec![5]);
    write_message(&mut offer, &(route, shard, vote)).unwrap();
    write_message(&mut outcome, &admin::Outcome::Later("why".into())).unwrap();
    seeds.extend([offer, outcome]);
    seeds
}

fn run(input: &[u8]) {
    let (mode, pieces) = split(input);
    match mode % 6 {
        0 => send(&frames(&pieces)),
        1 => send(pieces[0]),
        2 => round_trip::<Request>(pieces[0]).into_iter().for_each(open),
        3 => _ = round_trip::<Reply>(pieces[0]),
        4 => _ = (read_message::<Offer>(&mut { pieces[0] }), read_message::<admin::Order>(&mut { pieces[0] })),
        _ => _ = read_message::<admin::Outcome>(&mut { pieces[0] }),
    }
}

fn round_trip<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let message: (u64, T) = raft::decode(bytes).ok()?;
    let written = encode(&message);
    assert_eq!(encode(&raft::decode::<(u64, T)>(&written).unwrap()), written);
    Some(message.1)
}

fn open(request: Request) {
    if let Request::Raft { request: RaftRequest::Append { entries, .. }, .. } = request {
        entries.into_iter().flat_map(raft::raft_entry).map(raft::plain_entry).for_each(drop);
    }
}

fn send(bytes: &[u8]) {
    let (runtime, listener) = &*PORT;
    runtime.block_on(async {
        let mut sender = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let (receiver, _) = listener.accept().await.unwrap();
        let serve = peers::serve(Stream::Plain(receiver), |request| {
            open(request);
            async { Reply::Refused }
        });
        let send = async { sender.write_all(bytes).await.and(sender.shutdown().await) };
        let _ = tokio::join!(serve, send);
    });
}
