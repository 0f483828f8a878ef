//! All that clients can learn of what is stored, as JSON. Fixtures hold this: add to it, and rename or remove nothing.

use std::collections::BTreeMap;

use kohort_tests::http::view;
use kohort_tests::wait_for;
use serde_json::{Value, json};

use super::site::Site;
use super::{ERAS, PAST};
use crate::support::*;

/// By subject, such as `topic journal-events`.
pub type Seen = BTreeMap<String, Value>;

/// A time in the middle of the records of `…-events`.
pub const SOUGHT_MS: i64 = super::write::RECORD_MS + 5;

fn shown(bytes: &[u8]) -> String {
    bytes.escape_ascii().to_string()
}

/// Whether `now` is `then`, but for fields that it has added.
fn keeps(then: &Value, now: &Value) -> bool {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| keeps(then, now)))
        }
        (Value::Array(then), Value::Array(now)) => {
            then.len() == now.len() && then.iter().zip(now).all(|(then, now)| keeps(then, now))
        }
        _ => then == now,
    }
}

/// A producer with no batch in its epoch shows when its last marker came. The writer of format 1's fixtures moved that
/// time whenever a restart sent the marker again. The markers' own timestamps are still compared.
fn without_marker_times(subject: &Value) -> Value {
    const LAST_SEQUENCE: usize = 2;
    const LAST_TIMESTAMP: usize = 3;
    let mut subject = subject.clone();
    let producers = subject.get_mut("producers").and_then(Value::as_array_mut).into_iter().flatten();
    producers.filter(|producer| producer[LAST_SEQUENCE] == -1).for_each(|it| it[LAST_TIMESTAMP] = Value::Null);
    subject
}

pub fn assert_kept(then: &Seen, now: &Seen) {
    for (subject, then) in then {
        let now = now.get(subject).unwrap_or(&Value::Null);
        let (then, now) = (&without_marker_times(then), &without_marker_times(now));
        assert!(keeps(then, now), "{subject} was\n{then}\nand is\n{now}");
    }
}

impl Site {
    pub fn assert_shows(&self, expected: &Seen) {
        assert_kept(expected, &self.observe_all_of(expected));
    }

    /// Looks until there are just the subjects of `known`, since the lists miss a coordinator that is moving.
    pub fn observe_all_of(&self, known: &Seen) -> Seen {
        let mut seen = Seen::new();
        until(Vec::<String>::new(), || {
            seen = self.observe();
            let is_odd = |subject: &&String| known.contains_key(*subject) != seen.contains_key(*subject);
            known.keys().chain(seen.keys()).filter(is_odd).cloned().collect::<Vec<_>>()
        });
        seen
    }

    pub fn observe(&self) -> Seen {
        let mut seen = Seen::new();
        let topics = self.ask(&metadata(&[]).with_topics(None)).topics;
        for found in topics.iter().filter(|found| !found.name.as_ref().unwrap().starts_with(PAST)) {
            let topic = Topic { name: found.name.as_ref().unwrap().to_string(), id: found.topic_id };
            let (configs, count) = (self.configs(TOPIC, &topic.name, FROM_TOPIC), found.partitions.len() as i32);
            let facts = json!({ "id": topic.id.to_string(), "partitions": count, "configs": configs });
            seen.insert(format!("topic {}", topic.name), facts);
            for index in (0..count).filter(|_| !found.is_internal) {
                seen.insert(format!("partition {}-{index}", topic.name), self.partition(&topic, index));
            }
        }
        let groups = self.ask_each(5, &ListGroupsRequest::default()).into_iter().flat_map(|reply| reply.groups);
        for group in groups.filter(|group| !group.group_id.starts_with(PAST)) {
            let id = group.group_id.as_str();
            let members =
                if &*group.group_type == "consumer" { self.consumer_group(id) } else { self.classic_group(id) };
            let (offsets, configs) = (self.offsets(id), self.configs(GROUP, id, FROM_GROUP));
            let facts =
                json!({ "group": members, "offsets": offsets, "configs": configs, "history": self.history(id) });
            seen.insert(format!("group {id}"), facts);
        }
        for id in ERAS.map(|era| format!("{era}-deleted")) {
            seen.insert(format!("history {id}"), self.history(&id));
        }
        let listed = self.ask_each(1, &ListTransactionsRequest::default()).into_iter();
        for id in listed.flat_map(|reply| reply.transaction_states).map(|listed| listed.transactional_id) {
            if !id.starts_with(PAST) {
                seen.insert(format!("transaction {}", id.as_str()), self.transactional_id(&id));
            }
        }
        self.observe_access(&mut seen);
        seen.insert("broker configs".into(), json!([self.configs(BROKER, "1", 2), self.configs(BROKER, "", 3)]));
        seen
    }

    /// Those that come from `source`.
    fn configs(&self, kind: i8, name: &str, source: i8) -> Value {
        let configs = only(self.ask(&describe_configs(kind, name, &[])).results).configs;
        let own = configs.into_iter().filter(|config| config.config_source == source);
        json!(sorted(own.map(|config| format!("{}={}", config.name, config.value.unwrap()))))
    }

    fn partition(&self, topic: &Topic, index: i32) -> Value {
        let record = |record: &Record| {
            let headers = record.headers.iter().map(|(key, value)| (shown(key), value.as_deref().map(shown)));
            let (key, value) = (record.key.as_deref().map(shown), record.value.as_deref().map(shown));
            json!([record.offset, record.timestamp_ms, key, value, headers.collect::<Vec<_>>()])
        };
        let batch = |batch: Batch| {
            json!({
                "offsets": [batch.base_offset, batch.next_offset()],
                "leader_epoch": batch.leader_epoch,
                "attributes": batch.flags | batch.codec.id(),
                "producer": [batch.producer_id, batch.producer_epoch, batch.base_sequence],
                "records": batch.records.iter().map(record).collect::<Vec<_>>(),
            })
        };
        let find = |time, isolation| {
            let found = listed(self.ask(&list_offsets(topic, index, time).with_isolation_level(isolation)));
            found.offset
        };
        let producers = self.producers(topic, index).into_iter().map(|it| {
            json!([
                it.producer_id.0,
                it.producer_epoch,
                it.last_sequence,
                it.last_timestamp,
                it.current_txn_start_offset
            ])
        });
        json!({
            "start": find(EARLIEST, 0),
            "stable": find(LATEST, 1),
            "end": find(LATEST, 0),
            "by_time": [find(SOUGHT_MS, 0), find(MAX_TIMESTAMP, 0)],
            "epoch_by_time": listed(self.ask(&list_offsets(topic, index, SOUGHT_MS))).leader_epoch,
            "batches": self.read(topic, index, 0).iter().flat_map(batches).map(batch).collect::<Vec<_>>(),
            "read_committed": self.read_committed(topic, index),
            "producers": producers.collect::<Vec<_>>(),
        })
    }

    fn classic_group(&self, id: &str) -> Value {
        let mut group = only(self.ask(&describe_groups(&[id])).groups);
        group.members.sort_by(|one, other| one.member_id.cmp(&other.member_id));
        let members = group.members.iter().map(|member| {
            json!({
                "ids": [&*member.member_id, member.group_instance_id.as_deref(), &*member.client_id, &*member.client_host],
                "metadata": shown(&member.member_metadata),
                "assignment": shown(&member.member_assignment),
            })
        });
        let protocol = [&*group.protocol_type, &*group.protocol_data];
        json!({ "state": &*group.group_state, "protocol": protocol, "members": members.collect::<Vec<_>>() })
    }

    fn consumer_group(&self, id: &str) -> Value {
        let mut group = only(self.ask(&describe_consumer_groups(&[id])).groups);
        group.members.sort_by(|one, other| one.member_id.cmp(&other.member_id));
        let partitions = |assignment: &consumer_group_describe_response::Assignment| {
            let topics = assignment.topic_partitions.iter();
            sorted(topics.map(|topic| (topic.topic_name.to_string(), sorted(topic.partitions.clone()))))
        };
        let members = group.members.iter().map(|member| {
            json!({
                "ids": [&*member.member_id, member.instance_id.as_deref(), &*member.client_id, &*member.client_host],
                "type": member.member_type,
                "rack": member.rack_id.as_deref(),
                "epoch": member.member_epoch,
                "topics": sorted(member.subscribed_topic_names.iter().map(|name| name.as_str())),
                "regex": member.subscribed_topic_regex.as_deref(),
                "assigned": partitions(&member.assignment),
                "target": partitions(&member.target_assignment),
            })
        });
        json!({
            "state": &*group.group_state,
            "epochs": [group.group_epoch, group.assignment_epoch],
            "assignor": &*group.assignor_name,
            "members": members.collect::<Vec<_>>(),
        })
    }

    fn offsets(&self, id: &str) -> Value {
        let topics = only(self.call(9, &offset_fetch_all(id), NONE).groups).topics;
        json!(sorted(topics.iter().flat_map(|topic| {
            topic.partitions.iter().map(|it| {
                let metadata = it.metadata.as_deref();
                (topic.name.as_str(), it.partition_index, it.committed_offset, it.committed_leader_epoch, metadata)
            })
        })))
    }

    /// A rebalance that is under way shows only its start, since its times run on.
    fn history(&self, id: &str) -> Value {
        let history: Value = wait_for("a history", || view(self.process().url(), &format!("groups/{id}/history")));
        let event = |event: &Value| match event["kind"] == "rebalance" && event["duration_ms"].is_null() {
            true => json!({ "at_ms": event["at_ms"], "cause": event["cause"], "member": event["member"] }),
            false => event.clone(),
        };
        history["events"].as_array().unwrap().iter().map(event).collect()
    }

    fn transactional_id(&self, id: &str) -> Value {
        let found = self.transaction(id);
        json!({
            "state": &*found.transaction_state,
            "producer": [found.producer_id.0, found.producer_epoch],
            "start_ms": found.transaction_start_time_ms,
            "timeout_ms": found.transaction_timeout_ms,
            "partitions": sorted(found.topics.iter().map(|topic| (topic.topic.as_str(), sorted(topic.partitions.clone())))),
        })
    }

    fn observe_access(&self, seen: &mut Seen) {
        let resources = self.ask(&describe_acls(&any_acl())).resources;
        let acls = resources.iter().flat_map(|on| {
            on.acls.iter().map(|acl| {
                let resource = (on.resource_type, on.pattern_type, &*on.resource_name);
                (resource, &*acl.principal, &*acl.host, acl.operation, acl.permission_type)
            })
        });
        seen.insert("acls".into(), json!(sorted(acls)));
        let users = self.ask(&DescribeUserScramCredentialsRequest::default().with_users(None)).results;
        let credentials = users
            .iter()
            .flat_map(|user| user.credential_infos.iter().map(|info| (&*user.user, info.mechanism, info.iterations)));
        seen.insert("users".into(), json!(sorted(credentials)));
    }
}
