//! Every API that the broker advertises, at every version: without a login, without each ACL that it needs, and with.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::ops::RangeInclusive;

use kafka_protocol::protocol::Request;
use kohort_client::Security;

use crate::support::Op::*;
use crate::support::*;

/// They come before the login, and are tested with it.
const BEFORE_LOGIN: [ApiKey; 3] = [ApiKey::ApiVersions, ApiKey::SaslHandshake, ApiKey::SaslAuthenticate];
const DENIALS: [i16; 4] = [
    TOPIC_AUTHORIZATION_FAILED,
    GROUP_AUTHORIZATION_FAILED,
    CLUSTER_AUTHORIZATION_FAILED,
    TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
];

/// A request's struct with these fields.
macro_rules! with {
    ($type:ty { $($field:ident: $value:expr),* }) => {{
        #[allow(unused_mut)]
        let mut request = <$type>::default();
        $(request.$field = $value;)*
        request
    }};
}

struct Walk {
    user: User,
    served: BTreeMap<i16, RangeInclusive<i16>>,
    walked: Vec<i16>,
}

impl Walk {
    fn api<R: Request<Response: Debug>>(&mut self, needs: &[(Op, On)], request: impl Fn(i16) -> R) {
        self.versions(0..=i16::MAX, needs, request);
    }

    fn versions<R: Request<Response: Debug>>(
        &mut self,
        wanted: RangeInclusive<i16>,
        needs: &[(Op, On)],
        request: impl Fn(i16) -> R,
    ) {
        self.walked.push(R::KEY);
        let served = self.served.get(&R::KEY).cloned().into_iter().flatten();
        let known: Vec<_> = served.filter(|it| wanted.contains(it) && versions::<R>().contains(it)).collect();
        let (api, user) = (ApiKey::try_from(R::KEY).unwrap(), &self.user);
        for &version in &known {
            let stranger = user.with_security(Security::default());
            stranger.send(version, &request(version));
            assert_eq!(stranger.receive_frame(), None, "{api:?} v{version} without a login");
        }
        let expect = |denial: Option<i16>, why: &str| {
            for &version in &known {
                let mut seen = error_codes(&user.call(version, &request(version)));
                seen.retain(|code| DENIALS.contains(code));
                seen.dedup();
                assert_eq!(seen, Vec::from_iter(denial), "{api:?} v{version} {why}");
            }
        };
        for (at, &(operation, on)) in needs.iter().enumerate() {
            let others = needs.iter().enumerate().filter(|(other, _)| *other != at);
            let others: Vec<_> = others.map(|(_, &(operation, on))| allow(operation, on)).collect();
            user.set(others);
            expect(Some(on.denial()), &format!("with no ACL on {on:?}"));
            user.add([allow(All, on), deny(operation, on)]);
            if api == ApiKey::WriteTxnMarkers {
                expect(None, "with Alter in place of ClusterAction");
                user.add([deny(Alter, on)]);
            }
            expect(Some(on.denial()), &format!("with all but {operation:?} on {on:?}"));
        }
        user.set(needs.iter().map(|&(operation, on)| allow(operation, on)));
        expect(None, "with just what it needs");
    }
}

#[test]
fn every_api_needs_a_login_and_its_acls() {
    let admin = Client::admin();
    let served = admin.call(0, &ApiVersionsRequest::default()).api_keys;
    let served = served.iter().map(|api| (api.api_key, api.min_version..=api.max_version)).collect();
    let mut walk = Walk { user: admin.user(), served, walked: BEFORE_LOGIN.map(|api| api as i16).into() };
    let (topic, group) = (admin.topic(1), admin.group().id);
    records(&mut walk, &topic);
    groups(&mut walk, &topic, &group);
    transactions(&mut walk, &topic, &group);
    cluster(&mut walk);
    configs(&mut walk, &topic, &group, &admin.node_id().to_string());
    topics(&mut walk, &topic);
    let missed = walk.served.keys().filter(|key| !walk.walked.contains(key)).map(|&key| ApiKey::try_from(key));
    assert!(is_foreign() || missed.clone().count() == 0, "these have no case here: {:?}", missed.collect::<Vec<_>>());
}

fn records(walk: &mut Walk, topic: &Topic) {
    use offset_for_leader_epoch_request::{OffsetForLeaderPartition, OffsetForLeaderTopic};
    let on = On::Topic(&topic.name);
    walk.versions(3..=i16::MAX, &[(Write, on)], |_| produce(topic, [(0, Batch::of(["a"]).encode())]));
    walk.api(&[(Read, on)], |_| fetch(topic, &[(0, 0)]));
    walk.api(&[(Describe, on)], |_| list_offsets(topic, 0, LATEST));
    walk.api(&[(Delete, on)], |_| delete_records(topic, 0, 0));
    walk.api(&[(IdempotentWrite, On::Cluster)], |_| init_producer_id());
    let epochs =
        with!(OffsetForLeaderTopic { topic: text(&topic.name), partitions: vec![OffsetForLeaderPartition::default()] });
    walk.api(&[(Describe, on)], |_| with!(OffsetForLeaderEpochRequest { topics: vec![epochs.clone()] }));
}

fn groups(walk: &mut Walk, topic: &Topic, id: &str) {
    let (on, on_topic, stranger) = (On::Group(id), On::Topic(&topic.name), || text("stranger"));
    walk.versions(0..=3, &[(Describe, on)], |_| with!(FindCoordinatorRequest { key: text(id) }));
    walk.versions(4..=i16::MAX, &[(Describe, on)], |_| find_coordinators(&[id]));
    walk.api(&[(Read, on)], |_| with!(JoinGroupRequest { group_id: text(id), member_id: stranger() }));
    walk.api(&[(Read, on)], |_| with!(HeartbeatRequest { group_id: text(id), member_id: stranger() }));
    walk.api(&[(Read, on)], |_| with!(LeaveGroupRequest { group_id: text(id) }));
    walk.api(&[(Read, on)], |_| {
        with!(SyncGroupRequest { group_id: text(id), protocol_type: Some(text("a")), protocol_name: Some(text("a")) })
    });
    walk.api(&[(Read, on), (Describe, on_topic)], |_| {
        with!(ConsumerGroupHeartbeatRequest { group_id: text(id), subscribed_topic_names: names(&[topic]) })
    });
    walk.api(&[(Read, on), (Read, on_topic)], |_| offset_commit(id, topic, &[(0, 0)]));
    let old =
        with!(offset_fetch_request::OffsetFetchRequestTopic { name: text(&topic.name), partition_indexes: vec![0] });
    walk.versions(0..=7, &[(Describe, on), (Describe, on_topic)], |_| {
        with!(OffsetFetchRequest { group_id: text(id), topics: Some(vec![old.clone()]) })
    });
    walk.versions(8..=i16::MAX, &[(Describe, on), (Describe, on_topic)], |_| offset_fetch(id, topic, &[0]));
    walk.api(&[(Describe, on)], |_| describe_groups(&[id]));
    walk.api(&[(Describe, on)], |_| describe_consumer_groups(&[id]));
    walk.api(&[], |_| ListGroupsRequest::default());
    walk.api(&[(Delete, on), (Read, on_topic)], |_| offset_delete(id, topic, &[0]));
    walk.api(&[(Delete, on)], |_| delete_groups(&[id]));
}

fn transactions(walk: &mut Walk, topic: &Topic, group: &str) {
    use add_partitions_to_txn_request::{AddPartitionsToTxnTopic, AddPartitionsToTxnTransaction};
    use txn_offset_commit_request::{TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic};
    let id = &unique("transaction");
    let (on, on_topic, on_group) = (On::Transaction(id), On::Topic(&topic.name), On::Group(group));
    walk.versions(4..=i16::MAX, &[(Describe, on)], |_| find_coordinators(&[id]).with_key_type(1));
    walk.api(&[(Write, on)], |_| with!(InitProducerIdRequest { transactional_id: Some(text(id)) }));
    walk.api(&[(Write, on)], |_| with!(EndTxnRequest { transactional_id: text(id) }));
    walk.api(&[(Write, on), (Read, on_group)], |_| {
        with!(AddOffsetsToTxnRequest { transactional_id: text(id), group_id: text(group) })
    });
    let added = vec![with!(AddPartitionsToTxnTopic { name: text(&topic.name), partitions: vec![0] })];
    walk.versions(0..=3, &[(Write, on), (Write, on_topic)], |_| {
        with!(AddPartitionsToTxnRequest { v3_and_below_transactional_id: text(id), v3_and_below_topics: added.clone() })
    });
    let of_broker = with!(AddPartitionsToTxnTransaction { transactional_id: text(id), topics: added.clone() });
    walk.versions(4..=i16::MAX, &[(ClusterAction, On::Cluster)], |_| {
        with!(AddPartitionsToTxnRequest { transactions: vec![of_broker.clone()] })
    });
    let partitions = vec![TxnOffsetCommitRequestPartition::default()];
    let offsets =
        with!(TxnOffsetCommitRequestTopic { name: text(&topic.name), topic_id: topic.id, partitions: partitions });
    walk.api(&[(Write, on), (Read, on_group), (Read, on_topic)], |_| {
        with!(TxnOffsetCommitRequest {
            transactional_id: text(id),
            group_id: text(group),
            topics: vec![offsets.clone()]
        })
    });
    let batch = Batch { flags: 0x10, ..Batch::of(["a"]).sequenced(1 << 40, 0, 0) }.encode();
    walk.versions(3..=i16::MAX, &[(Write, on), (Write, on_topic)], |_| {
        produce(topic, [(9, batch.clone())]).with_transactional_id(Some(text(id)))
    });
    walk.api(&[(Describe, on)], |_| with!(DescribeTransactionsRequest { transactional_ids: vec![text(id)] }));
    walk.api(&[], |_| ListTransactionsRequest::default());
    let written =
        with!(describe_producers_request::TopicRequest { name: text(&topic.name), partition_indexes: vec![0] });
    walk.api(&[(Read, on_topic)], |_| with!(DescribeProducersRequest { topics: vec![written.clone()] }));
    let marked = with!(write_txn_markers_request::WritableTxnMarkerTopic {
        name: text(&topic.name),
        partition_indexes: vec![9]
    });
    let marker = with!(write_txn_markers_request::WritableTxnMarker { topics: vec![marked] });
    walk.api(&[(ClusterAction, On::Cluster)], |_| with!(WriteTxnMarkersRequest { markers: vec![marker.clone()] }));
}

fn cluster(walk: &mut Walk) {
    use alter_user_scram_credentials_request::ScramCredentialDeletion;
    let [describe, alter, describe_configs] =
        [Describe, Alter, DescribeConfigs].map(|operation| [(operation, On::Cluster)]);
    let none = any_acl().with_principal_filter(Some(text("User:nobody")));
    walk.api(&[], |_| DescribeClusterRequest::default());
    walk.api(&describe, |_| describe_acls(&none));
    walk.api(&alter, |_| with!(CreateAclsRequest { creations: vec![allow(Read, On::Topic(""))] }));
    walk.api(&alter, |_| with!(DeleteAclsRequest { filters: vec![none.clone()] }));
    walk.api(&describe, |_| DescribeQuorumRequest::default());
    // Earlier versions have no field for the error.
    walk.versions(3..=i16::MAX, &describe, |_| DescribeLogDirsRequest::default());
    let elected = with!(elect_leaders_request::TopicPartitions { topic: text("none"), partitions: vec![0] });
    walk.api(&alter, |_| with!(ElectLeadersRequest { topic_partitions: Some(vec![elected.clone()]) }));
    walk.api(&alter, |_| AlterPartitionReassignmentsRequest::default());
    walk.api(&describe, |_| ListPartitionReassignmentsRequest::default());
    walk.api(&describe_configs, |_| ListConfigResourcesRequest::default());
    walk.api(&describe_configs, |_| DescribeClientQuotasRequest::default());
    walk.api(&alter, |_| UpdateFeaturesRequest::default());
    walk.api(&describe, |_| DescribeUserScramCredentialsRequest::default());
    let deletion = with!(ScramCredentialDeletion { name: text("nobody"), mechanism: 1 });
    walk.api(&alter, |_| with!(AlterUserScramCredentialsRequest { deletions: vec![deletion.clone()] }));
}

fn configs(walk: &mut Walk, topic: &Topic, group: &str, node: &str) {
    let topic = topic.name.as_str();
    for (kind, name, on) in
        [(TOPIC, topic, On::Topic(topic)), (GROUP, group, On::Group(group)), (BROKER, node, On::Cluster)]
    {
        walk.api(&[(DescribeConfigs, on)], |_| describe_configs(kind, name, &["none"]));
        walk.api(&[(AlterConfigs, on)], |_| change_configs(kind, name, &[]).with_validate_only(true));
        let resource =
            with!(alter_configs_request::AlterConfigsResource { resource_type: kind, resource_name: text(name) });
        walk.api(&[(AlterConfigs, on)], |_| {
            with!(AlterConfigsRequest { resources: vec![resource.clone()], validate_only: true })
        });
    }
}

fn topics(walk: &mut Walk, topic: &Topic) {
    let (name, on) = (topic.name.as_str(), On::Topic(&topic.name));
    walk.api(&[(Describe, on)], |_| metadata(&[name]).with_allow_auto_topic_creation(true));
    let paged = with!(describe_topic_partitions_request::TopicRequest { name: text(name) });
    walk.api(&[(Describe, on)], |_| with!(DescribeTopicPartitionsRequest { topics: vec![paged.clone()] }));
    walk.api(&[(Create, on)], |_| create_topics([new_topic(name, 1, &[])]));
    walk.api(&[(Alter, on)], |_| create_partitions(name, 1));
    let by_id = with!(delete_topics_request::DeleteTopicState { name: None, topic_id: topic.id });
    walk.api(&[(Delete, on)], |version| match version {
        ..6 => delete_topics(&[name]),
        _ => delete_topics(&[]).with_topics(vec![by_id.clone()]),
    });
}
