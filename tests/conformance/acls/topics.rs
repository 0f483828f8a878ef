//! What a denial of one topic looks like, and what it must not give away or change.

use delete_topics_request::DeleteTopicState;
use metadata_request::MetadataRequestTopic;

use crate::support::Op::*;
use crate::support::*;

const DENIED: i16 = TOPIC_AUTHORIZATION_FAILED;

#[test]
fn a_denied_name_gets_the_same_reply_whether_or_not_it_exists() {
    let user = Client::admin().user();
    let (hidden, absent) = (Topic::named(user.admin.topic(1).name), Topic::named(unique("topic")));
    let group = user.admin.lasting_group();
    user.set([allow(All, On::Group(&group.id))]);
    let replies = |topic: &Topic| {
        let name = topic.name.as_str();
        let replies = [
            format!("{:?}", user.ask(&metadata(&[name]).with_allow_auto_topic_creation(true)).topics),
            format!("{:?}", user.call(12, &produce(topic, [(0, Batch::of(["a"]).encode()), (5, Bytes::new())]))),
            format!("{:?}", user.call(12, &fetch(topic, &[(0, 0)]))),
            format!("{:?}", user.ask(&list_offsets(topic, 0, LATEST))),
            format!("{:?}", user.call(9, &offset_commit(&group.id, topic, &[(0, 0)]))),
            format!("{:?}", user.call(9, &offset_fetch(&group.id, topic, &[0]))),
            format!("{:?}", user.ask(&offset_delete(&group.id, topic, &[0]))),
            format!("{:?}", user.ask(&create_topics([new_topic(name, 1, &[])]))),
            format!("{:?}", user.ask(&create_partitions(name, 2))),
            format!("{:?}", user.ask(&delete_records(topic, 0, 0))),
            format!("{:?}", user.ask(&describe_configs(TOPIC, name, &[]))),
            format!("{:?}", user.ask(&change_configs(TOPIC, name, &[(SET, "retention.ms", "1")]))),
            format!("{:?}", user.call(5, &delete_topics(&[name]))),
        ];
        assert!(replies.iter().all(|reply| reply.contains("error_code: 29")), "{replies:#?}");
        replies.map(|reply| reply.replace(name, "NAME"))
    };
    assert_eq!(replies(&hidden), replies(&absent));

    user.admin.catch_up();
    assert_eq!(user.admin.metadata(&absent.name).error_code, UNKNOWN_TOPIC_OR_PARTITION);
    assert_eq!(user.admin.metadata(&hidden.name).partitions.len(), 1);
    assert_eq!(user.admin.overrides(&hidden.name), [""; 0]);
    assert_eq!(user.admin.bounds(&hidden), (0, 0));
    assert_eq!(only(user.admin.ask(&offset_fetch_all(&group.id)).groups).topics.len(), 1);
}

#[test]
fn the_other_topics_of_a_request_are_served() {
    let user = Client::admin().user();
    let (own, other) = (user.admin.topic(1), user.admin.topic(1));
    user.set([
        allow(Write, On::Topic(&own.name)),
        allow(Read, On::Topic(&own.name)),
        allow(Describe, On::Topic(&other.name)),
    ]);
    for version in [12, 13] {
        let [mut request, more] = [&other, &own].map(|topic| produce(topic, [(0, Batch::of(["a"]).encode())]));
        request.topic_data.extend(more.topic_data);
        assert_eq!(sorted(error_codes(&user.call(version, &request))), [NONE, DENIED]);
        let [mut request, more] = [&other, &own].map(|topic| fetch(topic, &[(0, 0)]));
        request.topics.extend(more.topics);
        assert_eq!(sorted(error_codes(&user.call(version, &request).responses)), [NONE, DENIED]);
    }
    assert_eq!([user.admin.bounds(&own), user.admin.bounds(&other)], [(0, 2), (0, 0)]);

    // Neither a replica's id nor a producer that takes no reply gets further.
    assert_eq!(fetched(user.call(12, &fetch(&own, &[(0, 0)]).with_replica_id(9.into()))).error_code, DENIED);
    user.send_unanswered(12, &produce(&other, [(0, Batch::of(["a"]).encode())]).with_acks(0));
    assert_eq!(user.receive_frame(), None);
    assert_eq!(user.admin.bounds(&other), (0, 0));
}

#[test]
fn lists_leave_out_what_may_not_be_described() {
    let user = Client::admin().user();
    let (own, _other) = (user.admin.topic(1), user.admin.topic(1));
    user.set([allow(Describe, On::Topic(&own.name))]);
    // Another test lets everyone describe a name, but creates no topic of it.
    let listed = only(user.ask(&metadata(&[]).with_topics(None)).topics);
    let paged = only(user.ask(&DescribeTopicPartitionsRequest::default()).topics);
    assert_eq!([listed.topic_id, paged.topic_id], [own.id; 2]);
}

#[test]
fn an_id_does_not_give_away_its_name() {
    let user = Client::admin().user();
    let topic = user.admin.topic(1);
    let by_id = MetadataRequestTopic::default().with_name(None).with_topic_id(topic.id);
    let row = only(user.ask(&metadata(&[]).with_topics(Some(vec![by_id]))).topics);
    assert_eq!((row.error_code, row.name, row.topic_id), (DENIED, None, topic.id));
    assert_eq!(user.metadata(&topic.name).topic_id, Uuid::nil());

    let request =
        delete_topics(&[]).with_topics(vec![DeleteTopicState::default().with_name(None).with_topic_id(topic.id)]);
    let reply = user.ask(&request);
    assert!(error_codes(&reply) == [DENIED] && !format!("{reply:?}").contains(&topic.name), "{reply:?}");
    user.set([allow(Describe, On::Topic(&topic.name))]);
    let row = only(user.ask(&request).responses);
    assert_eq!((row.error_code, row.name), (DENIED, Some(text(&topic.name))));
}

#[test]
fn creating_needs_create_on_the_topic_or_the_cluster() {
    let user = Client::admin().user();
    let auto_create =
        |name: &str| only(user.ask(&metadata(&[name]).with_allow_auto_topic_creation(true)).topics).error_code;
    let [first, second, third] = &[(); 3].map(|()| unique("topic"));
    user.set([allow(Describe, On::Topic("*")), allow(Create, On::Topic(first))]);
    assert_eq!([auto_create(second), user.metadata(second).error_code], [DENIED, UNKNOWN_TOPIC_OR_PARTITION]);
    until(NONE, || auto_create(first));
    user.add([allow(Create, On::Cluster)]);
    until(NONE, || auto_create(second));

    // Its configs are for those who may describe them.
    let created = only(user.ask(&create_topics([new_topic(third, 1, &[])])).topics);
    assert_eq!((created.error_code, created.topic_config_error_code), (NONE, DENIED));
    assert_eq!(created.configs.unwrap_or_default(), []);
}

#[test]
fn a_fetch_session_follows_the_acls_and_the_caller() {
    let user = Client::admin().user();
    let (topic, intruder) = (user.admin.topic(1), user.admin.user());
    user.set([allow(Read, On::Topic(&topic.name))]);
    let id = user.ask(&fetch(&topic, &[(0, 0)]).with_session_epoch(0)).session_id;
    let poll =
        |client: &Client, epoch| client.ask(&FetchRequest::default().with_session_id(id).with_session_epoch(epoch));
    assert_eq!(poll(&user, 1).responses, []);
    user.set([]);
    assert_eq!(fetched(poll(&user, 2)).error_code, DENIED);
    user.admin.write(&topic, 0, &Batch::of(["a"]));
    assert_eq!(fetched(poll(&user, 3)).error_code, DENIED);
    user.set([allow(Read, On::Topic(&topic.name))]);
    assert_eq!(values(&fetched(poll(&user, 4))), ["a"]);
    assert_eq!(fetched(poll(&intruder, 5)).error_code, DENIED);
}
