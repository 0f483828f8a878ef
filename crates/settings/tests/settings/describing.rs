//! DescribeConfigs. The expected values are Kafka 4.4's answers.

use kohort_settings::{Kind, Overrides, Resource, Settings};

use crate::{load, overrides};

/// `value/source`, then each synonym as `name=value/source`.
fn shown(settings: &Settings, resource: Resource, own: &Overrides, name: &str) -> String {
    let [entry] = &settings.describe(resource, own, &[name])[..] else { panic!("{name} is not described once") };
    let value = |value: &Option<String>| value.clone().unwrap_or("null".to_owned());
    let synonyms = entry.synonyms.iter().map(|one| format!(" {}={}/{}", one.name, value(&one.value), one.source as i8));
    format!("{}/{}{}", value(&entry.value), entry.source as i8, synonyms.collect::<String>())
}

#[test]
fn a_topic_lists_its_defaults() {
    let (settings, none) = (load(""), overrides([]));
    let topic = |name| shown(&settings, Resource::Topic, &none, name);
    assert_eq!(topic("cleanup.policy"), "delete/5 log.cleanup.policy=delete/5");
    assert_eq!(topic("max.message.bytes"), "1048588/5 message.max.bytes=1048588/5");
    assert_eq!(topic("retention.ms"), "604800000/5");
    assert_eq!(topic("flush.ms"), "9223372036854775807/5");
    assert_eq!(topic("leader.replication.throttled.replicas"), "/5");
    let all = settings.describe(Resource::Topic, &none, &[]);
    assert_eq!(all.len(), 37);
    assert!(all.iter().all(|entry| entry.value.is_some() && entry.documentation.is_some() && !entry.read_only));
    assert_eq!(settings.describe(Resource::Topic, &none, &["nope", "num.partitions"]), []);
}

#[test]
fn synonyms_come_strongest_first() {
    let (node, cluster) = (overrides([("log.retention.ms", "8")]), overrides([("log.retention.ms", "7")]));
    let settings = load("log.retention.minutes=100").with_broker_overrides(&node, &cluster);
    let chain = "log.retention.ms=8/2 log.retention.ms=7/3 log.retention.minutes=100/4 log.retention.hours=168/5";
    let own = overrides([("retention.ms", "5")]);
    assert_eq!(shown(&settings, Resource::Topic, &own, "retention.ms"), format!("5/1 retention.ms=5/1 {chain}"));
    assert_eq!(shown(&settings, Resource::Topic, &overrides([]), "retention.ms"), format!("8/2 {chain}"));
    assert_eq!(shown(&settings, Resource::Broker, &node, "log.retention.ms"), format!("8/2 {chain}"));
    assert_eq!(shown(&settings, Resource::ClusterDefault, &cluster, "log.retention.ms"), "7/3 log.retention.ms=7/3");
    assert_eq!(settings.describe(Resource::ClusterDefault, &cluster, &[]).len(), 1);
}

#[test]
fn a_chain_is_not_listed_from_its_middle() {
    let (settings, none) = (load("log.retention.minutes=100"), overrides([]));
    assert_eq!(shown(&settings, Resource::Topic, &none, "retention.ms"), "6000000/5");
    assert_eq!(shown(&settings, Resource::Broker, &none, "log.retention.ms"), "null/5");
}

#[test]
fn a_broker_echoes_what_has_no_effect_and_hides_what_it_does_not_know() {
    let unknown = overrides([("nope", "")]);
    let settings = load("num.io.threads=+3").with_broker_overrides(&unknown, &unknown);
    assert_eq!(
        shown(&settings, Resource::Broker, &unknown, "num.io.threads"),
        "3/4 num.io.threads=3/4 num.io.threads=8/5"
    );
    let entries = settings.describe(Resource::Broker, &unknown, &["nope", "num.partitions", "message.max.bytes"]);
    let flags: Vec<_> = entries.iter().map(|entry| (entry.kind, entry.read_only, entry.sensitive)).collect();
    assert_eq!(flags, [(Kind::Int, false, false), (Kind::Unknown, true, true), (Kind::Int, true, false)]);
}

#[test]
fn a_group_falls_back_to_the_broker() {
    let (settings, own) = (load(""), overrides([("consumer.session.timeout.ms", "50000")]));
    let group = |name| shown(&settings, Resource::Group, &own, name);
    let expected = "50000/8 consumer.session.timeout.ms=50000/8 group.consumer.session.timeout.ms=45000/5";
    assert_eq!(group("consumer.session.timeout.ms"), expected);
    assert_eq!(group("share.auto.offset.reset"), "latest/5 share.auto.offset.reset=latest/5");
    assert_eq!(settings.describe(Resource::Group, &own, &[]).len(), 21);
}

#[test]
fn resources_go_by_type_and_name() {
    let settings = load("node.id=7");
    let resource = |code, name| settings.resource(code, name).map_err(|refusal| refusal.code());
    assert_eq!([resource(2, "t"), resource(32, "g")], [Ok(Resource::Topic), Ok(Resource::Group)]);
    assert_eq!([resource(4, "7"), resource(4, "")], [Ok(Resource::Broker), Ok(Resource::ClusterDefault)]);
    assert_eq!([resource(4, "1"), resource(4, "x"), resource(32, ""), resource(99, "t")], [Err(42); 4]);
}
