//! Topics that are ready for use when the call returns, with every partition led by the client's broker.

use metadata_response::MetadataResponseTopic;

use super::*;

impl Client {
    pub fn topic(&self, partitions: i32) -> Topic {
        self.create(&unique("topic"), partitions, &[])
    }

    pub fn topic_with(&self, configs: &[(&str, &str)]) -> Topic {
        self.create(&unique("topic"), 1, configs)
    }

    pub fn create(&self, name: &str, partitions: i32, configs: &[(&str, &str)]) -> Topic {
        let (mut topic, replicas) = (new_topic(name, partitions, configs), self.replicas());
        if replicas.len() > 1 {
            topic = assign(topic, &(0..partitions).map(|index| (index, &replicas[..])).collect::<Vec<_>>());
        }
        let created = only(self.ask(&create_topics([topic])).topics);
        assert_eq!(created.error_code, NONE, "{created:?}");
        let topic = Topic { name: name.to_owned(), id: created.topic_id };
        self.await_partitions(&topic, partitions);
        topic
    }

    pub fn grow(&self, topic: &Topic, partitions: i32) {
        let (added, replicas) = (partitions as usize - self.metadata(&topic.name).partitions.len(), self.replicas());
        let request = create_assigned_partitions(&topic.name, partitions, &vec![&replicas[..]; added]);
        assert_eq!(only(self.ask(&request).results).error_code, NONE);
        self.await_partitions(topic, partitions);
    }

    pub fn delete(&self, topic: &Topic) {
        assert_eq!(only(self.call(5, &delete_topics(&[&topic.name])).responses).error_code, NONE);
        until(UNKNOWN_TOPIC_OR_PARTITION, || self.metadata(&topic.name).error_code);
    }

    pub fn metadata(&self, name: &str) -> MetadataResponseTopic {
        only(self.ask(&metadata(&[name])).topics)
    }

    /// Returns once the broker shows every change to topics and configs that it has acknowledged.
    pub fn catch_up(&self) {
        self.topic(1);
    }

    /// A new socket to the leader of a partition that the broker placed, once it serves.
    pub fn on_leader(&self, topic: &Topic, partition: i32) -> Self {
        let leader = || {
            let partitions = self.metadata(&topic.name).partitions;
            partitions.iter().find(|found| found.partition_index == partition).map(|found| found.leader_id)
        };
        until(true, || leader().is_some_and(|id| id.0 >= 0));
        let client = self.on(leader().unwrap());
        until(NONE, || listed(client.ask(&list_offsets(topic, partition, LATEST))).error_code);
        client
    }

    fn await_partitions(&self, topic: &Topic, count: i32) {
        for partition in 0..count {
            until(NONE, || self.fetch(topic, partition, 0).error_code);
        }
    }
}
