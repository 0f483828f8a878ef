//! Topics that are ready for use when the call returns.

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
        let created = only(self.ask(&create_topics([new_topic(name, partitions, configs)])).topics);
        assert_eq!(created.error_code, NONE, "{created:?}");
        let topic = Topic { name: name.to_owned(), id: created.topic_id };
        self.await_partitions(&topic, partitions);
        topic
    }

    pub fn grow(&self, topic: &Topic, partitions: i32) {
        assert_eq!(only(self.ask(&create_partitions(&topic.name, partitions)).results).error_code, NONE);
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

    pub fn node_id(&self) -> BrokerId {
        only(self.ask(&metadata(&[])).brokers).node_id
    }

    fn await_partitions(&self, topic: &Topic, count: i32) {
        for partition in 0..count {
            until(NONE, || self.fetch(topic, partition, 0).error_code);
        }
    }
}
