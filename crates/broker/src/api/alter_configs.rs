use kafka_protocol::messages::alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{AlterConfigsRequest, AlterConfigsResponse};
use kohort_settings::{Overrides, Refusal, Resource, Settings};

use crate::access::Operation;
use crate::dispatch::lists::{Repeats, outcomes};
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::metadata::{Change, Owner};
use crate::wire::{ErrorCode, ResponseError};

pub async fn handle(call: Call<'_>, request: AlterConfigsRequest) -> Response<AlterConfigsResponse> {
    let wanted = &request.resources;
    let names: Vec<_> = wanted.iter().map(|wanted| (wanted.resource_type, wanted.resource_name.as_str())).collect();
    let errors = alter(&call, &names, request.validate_only, |at, settings, resource, _| {
        settings
            .replace(resource, wanted[at].configs.iter().map(|config| (config.name.as_str(), config.value.as_deref())))
    });
    respond(&request, errors.await)
}

/// `errors` has one for each resource.
fn respond(
    request: &AlterConfigsRequest,
    errors: impl IntoIterator<Item = ErrorCode>,
) -> Response<AlterConfigsResponse> {
    let rows = request.resources.iter().zip(errors).map(|(wanted, ErrorCode { code, message })| {
        let row = AlterConfigsResourceResponse::default().with_error_code(code).with_error_message(message);
        row.with_resource_type(wanted.resource_type).with_resource_name(wanted.resource_name.clone())
    });
    Response(AlterConfigsResponse::default().with_responses(rows.collect()))
}

/// Gives each of `resources`, a type and a name, the overrides that `next` makes from its place in the list and its
/// current ones.
pub async fn alter(
    call: &Call<'_>,
    resources: &[(i8, &str)],
    validate_only: bool,
    next: impl Fn(usize, &Settings, Resource, &Overrides) -> Result<Overrides, Refusal>,
) -> Vec<ErrorCode> {
    let catalog = &call.broker.catalog;
    let repeats = Repeats::count(resources.iter());
    let alter_one = |change: &mut Change, at: usize| {
        let (settings, (kind, name)) = (catalog.settings(), resources[at]);
        repeats.check(&&resources[at])?;
        call.require_config(Operation::AlterConfigs, kind, name)?;
        let resource = settings.resource(kind, name)?;
        let owner = match resource {
            Resource::Broker => Owner::Broker(*call.broker.node_id),
            Resource::ClusterDefault => Owner::ClusterDefault,
            Resource::Group => Owner::Group(name.to_owned()),
            Resource::Topic if name.is_empty() => {
                return Err(ErrorCode::new(ResponseError::InvalidRequest, "Topics have no default resource."));
            }
            Resource::Topic => {
                let topic = catalog.topic(name).ok_or(ResponseError::UnknownTopicOrPartition)?;
                return change.configure_topic(&topic, next(at, &settings, resource, &topic.overrides)?);
            }
        };
        let overrides = next(at, &settings, resource, &change.overrides(&owner))?;
        change.configure(owner, overrides)
    };
    let draft = |change: &mut Change| (0..resources.len()).map(|at| alter_one(change, at)).collect();
    let altered = call.broker.change_metadata(0, validate_only, draft).await;
    outcomes(altered, resources.len()).into_iter().map(ErrorCode::of).collect()
}

impl Request for AlterConfigsRequest {
    const GROUPS: Namer<Self> = Some(|request, names| {
        request.resources.iter().for_each(|it| names.group_resource(it.resource_type, &it.resource_name))
    });
    const TOPICS: Namer<Self> = Some(|request, names| {
        request.resources.iter().for_each(|it| names.topic_resource(it.resource_type, &it.resource_name))
    });

    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        respond(&self, std::iter::repeat(error))
    }
}
