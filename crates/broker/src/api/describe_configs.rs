use std::borrow::Cow;

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult, DescribeConfigsSynonym,
};
use kafka_protocol::messages::{DescribeConfigsRequest, DescribeConfigsResponse};
use kafka_protocol::protocol::StrBytes;
use kohort_settings::{Entry, Overrides, Resource};

use super::metadata::absence;
use crate::access::Operation;
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::{ErrorCode, Hangup, ListReply};

pub async fn handle(call: Call<'_>, request: DescribeConfigsRequest) -> Result<ListReply, Hangup> {
    let mut rows =
        ListReply::new::<DescribeConfigsResponse>(call.correlation_id, call.version, request.resources.len());
    for wanted in &request.resources {
        let row = DescribeConfigsResult::default().with_resource_type(wanted.resource_type);
        let row = row.with_resource_name(wanted.resource_name.clone());
        let row = match entries(&call, wanted) {
            Ok(entries) => row.with_configs(entries.into_iter().map(|entry| describe(entry, &request)).collect()),
            Err(error) => row.with_error_code(error.code).with_error_message(error.message),
        };
        rows.push(row).await?;
    }
    Ok(rows)
}

fn entries(call: &Call, wanted: &DescribeConfigsResource) -> Result<Vec<Entry>, ErrorCode> {
    let (catalog, name) = (&call.broker.catalog, wanted.resource_name.as_str());
    call.require_config(Operation::DescribeConfigs, wanted.resource_type, name)?;
    let settings = catalog.settings();
    let resource = settings.resource(wanted.resource_type, name)?;
    let overrides = match resource {
        Resource::Topic => catalog.topic(name).ok_or_else(|| absence(name))?.overrides.clone(),
        Resource::Group => catalog.group_overrides(name),
        Resource::Broker | Resource::ClusterDefault => Overrides::new(),
    };
    let names: Vec<_> = wanted.configuration_keys.iter().flatten().map(StrBytes::as_str).collect();
    Ok(settings.describe(resource, &overrides, &names))
}

fn describe(entry: Entry, request: &DescribeConfigsRequest) -> DescribeConfigsResourceResult {
    let synonyms = entry.synonyms.into_iter().filter(|_| request.include_synonyms).map(|synonym| {
        DescribeConfigsSynonym::default()
            .with_name(name(synonym.name))
            .with_value(synonym.value.map(Into::into))
            .with_source(synonym.source as i8)
    });
    DescribeConfigsResourceResult::default()
        .with_name(name(entry.name))
        .with_value(entry.value.map(Into::into))
        .with_read_only(entry.read_only)
        .with_config_source(entry.source as i8)
        .with_is_sensitive(entry.sensitive)
        .with_synonyms(synonyms.collect())
        .with_config_type(entry.kind as i8)
        .with_documentation(entry.documentation.filter(|_| request.include_documentation).map(Into::into))
}

pub fn name(name: Cow<'static, str>) -> StrBytes {
    match name {
        Cow::Borrowed(name) => name.into(),
        Cow::Owned(name) => name.into(),
    }
}

impl Request for DescribeConfigsRequest {
    const GROUPS: Namer<Self> = Some(|request, names| {
        request.resources.iter().for_each(|it| names.group_resource(it.resource_type, &it.resource_name))
    });
    const TOPICS: Namer<Self> = Some(|request, names| {
        request.resources.iter().for_each(|it| names.topic_resource(it.resource_type, &it.resource_name))
    });

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = DescribeConfigsResult::default().with_error_code(error.code).with_error_message(error.message);
        let rows = self
            .resources
            .into_iter()
            .map(|it| row.clone().with_resource_type(it.resource_type).with_resource_name(it.resource_name));
        Response(DescribeConfigsResponse::default().with_results(rows.collect()))
    }
}
