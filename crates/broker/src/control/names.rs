//! The groups and topics that a request names.

use kafka_protocol::messages::*;
use kafka_protocol::protocol::Decodable;
use uuid::Uuid;

use crate::api::Call;
use crate::fetch::TopicKey;
use crate::wire::Rationed;

const GROUP_KEY: i8 = 0;
const TOPIC_RESOURCE: i8 = 2;
const GROUP_RESOURCE: i8 = 32;

#[derive(Default)]
pub struct Names {
    pub groups: Vec<String>,
    pub topics: Vec<String>,
}

struct Reader<'a> {
    call: &'a Call<'a>,
    names: Names,
}

impl Reader<'_> {
    fn group(&mut self, id: &str) {
        self.names.groups.extend((!id.is_empty()).then(|| id.to_owned()));
    }

    fn topic(&mut self, name: &str) {
        self.names.topics.extend((!name.is_empty()).then(|| name.to_owned()));
    }

    /// Later versions give an id in place of the name.
    fn topic_or_id(&mut self, name: &str, id: Uuid) {
        let known = self.call.broker.catalog.topic_by_id(id);
        self.topic(known.as_ref().map_or(name, |topic| topic.name.as_str()));
    }

    fn resource(&mut self, kind: i8, name: &str) {
        match kind {
            TOPIC_RESOURCE => self.topic(name),
            GROUP_RESOURCE => self.group(name),
            _ => {}
        }
    }

    /// A fetch in a session also reads the topics that the earlier ones named.
    fn fetch(&mut self, request: &FetchRequest) {
        request.topics.iter().for_each(|topic| self.topic_or_id(&topic.topic, topic.topic_id));
        if request.session_epoch <= 0 {
            return;
        }
        for key in self.call.broker.fetch_sessions.topics(request.session_id) {
            match key {
                TopicKey::Name(name) => self.topic(&name),
                TopicKey::Id(id) => self.topic_or_id("", id),
            }
        }
    }

    fn offset_fetch(&mut self, request: &OffsetFetchRequest) {
        self.group(&request.group_id);
        request.topics.iter().flatten().for_each(|topic| self.topic(&topic.name));
        for group in &request.groups {
            self.group(&group.group_id);
            group.topics.iter().flatten().for_each(|topic| self.topic_or_id(&topic.name, topic.topic_id));
        }
    }
}

/// Each row has an API, its request, and how to read that. The rows of a section name a group, a topic, or both.
macro_rules! readers {
    (
        |$request:ident, $names:ident|
        groups { $($group_key:ident $group_type:ident => $read_group:expr;)* }
        topics { $($topic_key:ident $topic_type:ident => $read_topic:expr;)* }
        both { $($both_key:ident $both_type:ident => $read_both:expr;)* }
    ) => {
        pub const NAME_GROUPS: &[ApiKey] = &[$(ApiKey::$group_key,)* $(ApiKey::$both_key,)*];
        pub const NAME_TOPICS: &[ApiKey] = &[$(ApiKey::$topic_key,)* $(ApiKey::$both_key,)*];

        /// A request that cannot be read names nothing, and is refused by its handler.
        fn read(api: ApiKey, mut body: Rationed, $names: &mut Reader) -> Option<()> {
            let (body, version) = (&mut body, $names.call.version);
            match api {
                $(ApiKey::$group_key => { let $request = &$group_type::decode(body, version).ok()?; $read_group })*
                $(ApiKey::$topic_key => { let $request = &$topic_type::decode(body, version).ok()?; $read_topic })*
                $(ApiKey::$both_key => { let $request = &$both_type::decode(body, version).ok()?; $read_both })*
                _ => {}
            }
            Some(())
        }
    };
}

readers! {
    |r, names|
    groups {
        FindCoordinator FindCoordinatorRequest =>
            r.coordinator_keys.iter().chain([&r.key]).filter(|_| r.key_type == GROUP_KEY).for_each(|id| names.group(id));
        JoinGroup JoinGroupRequest => names.group(&r.group_id);
        SyncGroup SyncGroupRequest => names.group(&r.group_id);
        Heartbeat HeartbeatRequest => names.group(&r.group_id);
        LeaveGroup LeaveGroupRequest => names.group(&r.group_id);
        ConsumerGroupHeartbeat ConsumerGroupHeartbeatRequest => names.group(&r.group_id);
        DescribeGroups DescribeGroupsRequest => r.groups.iter().for_each(|id| names.group(id));
        ConsumerGroupDescribe ConsumerGroupDescribeRequest => r.group_ids.iter().for_each(|id| names.group(id));
        DeleteGroups DeleteGroupsRequest => r.groups_names.iter().for_each(|id| names.group(id));
        AddOffsetsToTxn AddOffsetsToTxnRequest => names.group(&r.group_id);
    }
    topics {
        Produce ProduceRequest => r.topic_data.iter().for_each(|t| names.topic_or_id(&t.name, t.topic_id));
        Fetch FetchRequest => names.fetch(r);
        Metadata MetadataRequest => r.topics.iter().flatten()
            .for_each(|t| names.topic_or_id(t.name.as_ref().map_or("", |name| name), t.topic_id));
        ListOffsets ListOffsetsRequest => r.topics.iter().for_each(|t| names.topic(&t.name));
        OffsetForLeaderEpoch OffsetForLeaderEpochRequest => r.topics.iter().for_each(|t| names.topic(&t.topic));
        CreateTopics CreateTopicsRequest => r.topics.iter().for_each(|t| names.topic(&t.name));
        CreatePartitions CreatePartitionsRequest => r.topics.iter().for_each(|t| names.topic(&t.name));
        DeleteRecords DeleteRecordsRequest => r.topics.iter().for_each(|t| names.topic(&t.name));
        DeleteTopics DeleteTopicsRequest => {
            r.topic_names.iter().for_each(|name| names.topic(name));
            r.topics.iter().for_each(|t| names.topic_or_id(t.name.as_ref().map_or("", |name| name), t.topic_id))
        };
        DescribeTopicPartitions DescribeTopicPartitionsRequest => r.topics.iter().for_each(|t| names.topic(&t.name));
        DescribeProducers DescribeProducersRequest => r.topics.iter().for_each(|t| names.topic(&t.name));
        AddPartitionsToTxn AddPartitionsToTxnRequest => r.v3_and_below_topics.iter().for_each(|t| names.topic(&t.name));
    }
    both {
        OffsetCommit OffsetCommitRequest => {
            names.group(&r.group_id);
            r.topics.iter().for_each(|t| names.topic_or_id(&t.name, t.topic_id))
        };
        TxnOffsetCommit TxnOffsetCommitRequest => {
            names.group(&r.group_id);
            r.topics.iter().for_each(|t| names.topic_or_id(&t.name, t.topic_id))
        };
        OffsetFetch OffsetFetchRequest => names.offset_fetch(r);
        OffsetDelete OffsetDeleteRequest => {
            names.group(&r.group_id);
            r.topics.iter().for_each(|t| names.topic(&t.name))
        };
        DescribeConfigs DescribeConfigsRequest =>
            r.resources.iter().for_each(|own| names.resource(own.resource_type, &own.resource_name));
        AlterConfigs AlterConfigsRequest =>
            r.resources.iter().for_each(|own| names.resource(own.resource_type, &own.resource_name));
        IncrementalAlterConfigs IncrementalAlterConfigsRequest =>
            r.resources.iter().for_each(|own| names.resource(own.resource_type, &own.resource_name));
    }
}

impl Names {
    /// Each name once, in order.
    pub fn of(api: ApiKey, call: &Call, body: Rationed) -> Self {
        let mut reader = Reader { call, names: Self::default() };
        read(api, body, &mut reader);
        for names in [&mut reader.names.groups, &mut reader.names.topics] {
            names.sort_unstable();
            names.dedup();
            names.shrink_to_fit();
        }
        reader.names
    }
}
