//! Reading and changing configs.

use anyhow::{Context, Result};
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResourceResult;
use kafka_protocol::messages::incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig};
use kafka_protocol::messages::{DescribeConfigsRequest, IncrementalAlterConfigsRequest};
use kafka_protocol::protocol::Request;

use super::topics::check_topic;
use crate::{Client, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceKind {
    Topic = 2,
    Broker = 4,
    Group = 32,
}

/// A broker's name is its id, or empty for the default of all brokers.
#[derive(Clone, Copy, Debug)]
pub struct Resource<'a>(pub ResourceKind, pub &'a str);

impl Client {
    /// Every config, with its source and synonyms, in order of name.
    pub async fn configs(&self, resource: Resource<'_>) -> Result<Vec<DescribeConfigsResourceResult>> {
        let entry = DescribeConfigsResource::default()
            .with_resource_type(resource.0 as i8)
            .with_resource_name(text(resource.1))
            .with_configuration_keys(None);
        let request = DescribeConfigsRequest::default().with_resources(vec![entry]).with_include_synonyms(true);
        self.retry(|| async {
            let mut found = self.call_owner(resource, &request).await?.results.pop().context("the reply is empty")?;
            check_topic(resource.1, found.error_code, found.error_message.as_deref())?;
            found.configs.sort_by(|one, other| one.name.cmp(&other.name));
            Ok(found.configs)
        })
        .await
    }

    /// Sets each config that has a value, and deletes each that has none.
    pub async fn alter_configs(&self, resource: Resource<'_>, changes: &[(String, Option<String>)]) -> Result<()> {
        let change = |(name, value): &(String, Option<String>)| {
            let config = AlterableConfig::default().with_name(text(name)).with_value(value.as_ref().map(text));
            config.with_config_operation(value.is_none().into())
        };
        let entry = AlterConfigsResource::default()
            .with_resource_type(resource.0 as i8)
            .with_resource_name(text(resource.1))
            .with_configs(changes.iter().map(change).collect());
        let request = IncrementalAlterConfigsRequest::default().with_resources(vec![entry]);
        self.retry(|| async {
            let found = self.call_owner(resource, &request).await?.responses.pop().context("the reply is empty")?;
            check_topic(resource.1, found.error_code, found.error_message.as_deref())
        })
        .await
    }

    /// One broker's configs are that broker's to answer for.
    async fn call_owner<R: Request>(&self, Resource(kind, name): Resource<'_>, request: &R) -> Result<R::Response> {
        if kind != ResourceKind::Broker || name.is_empty() {
            return self.call_any(request).await;
        }
        let brokers = self.try_brokers().await?;
        let broker = brokers.iter().find(|broker| broker.id.to_string() == name);
        let broker = broker.with_context(|| format!("no broker with the id {name:?} is running"))?;
        // What a lone broker advertises may be the very thing that is to be put right.
        if brokers.len() == 1 { self.call_any(request).await } else { self.call_at(&broker.address, request).await }
    }
}
