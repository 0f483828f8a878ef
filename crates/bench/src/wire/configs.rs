//! Settings that change while a broker runs.

use anyhow::Result;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::{DescribeConfigsRequest, IncrementalAlterConfigsRequest};
use kohort_client::{Connection, text};

use super::routes::OFFSETS_TOPIC;
use super::{call, connect, until};

pub const TOPIC: i8 = 2;
const BROKER: i8 = 4;

pub async fn set(connection: &mut Connection, kind: i8, name: &str, settings: &[(&str, &str)]) -> Result<()> {
    let set =
        |&(key, value): &(&str, &str)| AlterableConfig::default().with_name(text(key)).with_value(Some(text(value)));
    let resource = AlterConfigsResource::default()
        .with_resource_type(kind)
        .with_resource_name(text(name))
        .with_configs(settings.iter().map(set).collect());
    call(connection, &IncrementalAlterConfigsRequest::default().with_resources(vec![resource])).await.map(drop)
}

/// Makes a running Kafka sync every write, and waits until each node says so of a topic that it already had.
pub async fn sync_every_write(addresses: &[String]) -> Result<()> {
    set(&mut connect(&addresses[0]).await?, BROKER, "", &[("log.flush.interval.messages", "1")]).await?;
    let topic = DescribeConfigsResource::default()
        .with_resource_type(TOPIC)
        .with_resource_name(text(OFFSETS_TOPIC))
        .with_configuration_keys(Some(vec![text("flush.messages")]));
    let describe = DescribeConfigsRequest::default().with_resources(vec![topic]);
    for address in addresses {
        let connection = &mut connect(address).await?;
        let has_changed = async || {
            let reply = call(connection, &describe).await?;
            Ok(reply.results.iter().flat_map(|topic| &topic.configs).any(|config| config.value.as_deref() == Some("1")))
        };
        until("every write is synced", has_changed).await?;
    }
    Ok(())
}
