//! Every API, command and page on one small topic and group. None of it should notice the rest of the world.

use anyhow::{Result, ensure};
use kafka_protocol::messages::*;
use kohort_client::text;

use super::group_apis;
use super::topic_apis::{self, PARTITIONS_EACH, TIMEOUT_MS, Topics};
use super::world::{Form, World};
use crate::wire::groups::{self, Member};
use crate::wire::{self, swarm};

const ONE: &str = "of one";
/// The rows `logins` and `acls` time these, on brokers that are set up for them.
const TIMED_ELSEWHERE: [ApiKey; 5] =
    [ApiKey::SaslHandshake, ApiKey::SaslAuthenticate, ApiKey::CreateAcls, ApiKey::DescribeAcls, ApiKey::DeleteAcls];

pub async fn run(world: &mut World<'_, '_>) -> Result<()> {
    world.form = Form::One;
    for round in 0..world.bench.options.runs + 2 {
        let (name, topics) = (format!("single-{round}"), Topics(vec![format!("single-{round}")]));
        world.call(ONE, &topics.create()).await?;
        topic_apis::records(world, ONE, &topics).await?;
        topic_apis::placement(world, ONE, &topics).await?;
        topic_apis::configs(world, ONE, &topics).await?;
        topic_apis::transaction(world, ONE, &topics).await?;
        rest_of_topic(world, &topics).await?;
        group_apis::offsets(world, ONE, &name, &topics).await?;
        members(world, &name).await?;
        if round == 0 {
            surfaces(world, &name).await?;
        }
        group_apis::delete_offsets(world, ONE, &name, &topics).await?;
        world.call(ONE, &DeleteGroupsRequest::default().with_groups_names(vec![text(&name)])).await?;
        world.call(ONE, &topics.delete()).await?;
        cluster(world).await?;
    }
    world.form = Form::All;
    world.read("of all", &ListGroupsRequest::default()).await?;
    let advertised = wire::call(&mut world.admin, &ApiVersionsRequest::default()).await?.api_keys;
    for key in advertised.iter().map(|api| api.api_key) {
        let is_timed = world.asked.contains(&key) || TIMED_ELSEWHERE.iter().any(|other| *other as i16 == key);
        ensure!(is_timed, "API {key} is advertised, and has no probe");
    }
    Ok(())
}

async fn rest_of_topic(world: &mut World<'_, '_>, topics: &Topics) -> Result<()> {
    let rows = topics.names(|name| describe_topic_partitions_request::TopicRequest::default().with_name(name));
    world.read(ONE, &DescribeTopicPartitionsRequest::default().with_topics(rows)).await?;
    let page = DescribeTopicPartitionsRequest::default().with_response_partition_limit(PARTITIONS_EACH);
    world.read("of one page", &page).await?;
    let topic = create_partitions_request::CreatePartitionsTopic::default().with_assignments(None);
    let rows = topics.names(|name| topic.clone().with_name(name).with_count(PARTITIONS_EACH + 1));
    world.call(ONE, &CreatePartitionsRequest::default().with_topics(rows).with_timeout_ms(TIMEOUT_MS)).await.map(drop)
}

/// A member of each protocol comes and goes. The group and the topic have the same name.
async fn members(world: &mut World<'_, '_>, name: &str) -> Result<()> {
    world.read(ONE, &FindCoordinatorRequest::default().with_key(text(name))).await?;
    let mut member = Member::take_id(&mut world.admin, name.to_owned(), name).await?;
    member.generation = world.call(ONE, &member.join(name, 0)?).await?.generation_id;
    world.call(ONE, &member.sync([(&member, groups::assignment(name, 0..PARTITIONS_EACH)?)])).await?;
    world.read(ONE, &member.heartbeat()).await?;
    world.read(ONE, &DescribeGroupsRequest::default().with_groups(vec![text(name)])).await?;
    world.call(ONE, &group_apis::leave(name, &member.id)).await?;

    let mut member = swarm::Member::new(name, [name], None);
    world.call(ONE, &member.request).await?;
    world.read(ONE, &ConsumerGroupDescribeRequest::default().with_group_ids(vec![text(name)])).await?;
    member.leave(&mut world.admin).await
}

async fn cluster(world: &mut World<'_, '_>) -> Result<()> {
    const BROKER_RESOURCE: i8 = 4;
    const SCRAM_SHA_256: i8 = 1;
    world.read(ONE, &ApiVersionsRequest::default()).await?;
    world.read(ONE, &DescribeClusterRequest::default()).await?;
    world.read(ONE, &wire::routes::describe_quorum()).await?;
    world.read(ONE, &DescribeClientQuotasRequest::default()).await?;
    world.read(ONE, &ListTransactionsRequest::default()).await?;
    world.read(ONE, &ListConfigResourcesRequest::default().with_resource_types(vec![BROKER_RESOURCE])).await?;
    let feature = update_features_request::FeatureUpdateKey::default().with_feature(text("group.version"));
    let update = UpdateFeaturesRequest::default().with_feature_updates(vec![feature.with_max_version_level(1)]);
    world.read(ONE, &update.with_validate_only(true)).await?;
    let user = alter_user_scram_credentials_request::ScramCredentialUpsertion::default()
        .with_name(text("single"))
        .with_mechanism(SCRAM_SHA_256)
        .with_iterations(4096)
        .with_salt(wire::records::random_bytes(16))
        .with_salted_password(wire::records::random_bytes(32));
    world.call(ONE, &AlterUserScramCredentialsRequest::default().with_upsertions(vec![user])).await?;
    world.read(ONE, &DescribeUserScramCredentialsRequest::default().with_users(None)).await.map(drop)
}

async fn surfaces(world: &mut World<'_, '_>, name: &str) -> Result<()> {
    world.look_at_topic(name).await?;
    world.look_at_group(name).await?;
    for path in ["/", "/healthz", "/readyz", "/api/v1/cluster", "/api/v1/topics?limit=1"] {
        world.get(path, "").await?;
    }
    for words in [
        "wait",
        "group reset {} --to-latest --execute",
        "kafka kafka-configs --bootstrap-server {broker} --describe --entity-type topics --entity-name {}",
    ] {
        world.look(words, name).await?;
    }
    for words in [
        "topic create {}",
        "group reset {} --topic {} --to-latest --execute",
        "group evict {} --all",
        "group delete {}",
        "topic delete {}",
    ] {
        world.change(words, "passing").await?;
    }
    Ok(())
}
