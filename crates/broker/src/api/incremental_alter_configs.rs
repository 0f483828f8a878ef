use kafka_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
use kohort_settings::Refusal;

use super::alter_configs::alter;
use crate::dispatch::{Call, Namer, Request, Respond, Response};
use crate::wire::ErrorCode;

pub async fn handle(
    call: Call<'_>,
    request: IncrementalAlterConfigsRequest,
) -> Response<IncrementalAlterConfigsResponse> {
    let wanted = &request.resources;
    let names: Vec<_> = wanted.iter().map(|wanted| (wanted.resource_type, wanted.resource_name.as_str())).collect();
    let errors = alter(&call, &names, request.validate_only, |at, settings, resource, current| {
        let changes = wanted[at]
            .configs
            .iter()
            .map(|config| Ok((config.name.as_str(), config.config_operation.try_into()?, config.value.as_deref())));
        settings.alter(resource, current, changes.collect::<Result<Vec<_>, Refusal>>()?)
    });
    respond(&request, errors.await)
}

/// `errors` has one for each resource.
fn respond(
    request: &IncrementalAlterConfigsRequest,
    errors: impl IntoIterator<Item = ErrorCode>,
) -> Response<IncrementalAlterConfigsResponse> {
    let rows = request.resources.iter().zip(errors).map(|(wanted, ErrorCode { code, message })| {
        let row = AlterConfigsResourceResponse::default().with_error_code(code).with_error_message(message);
        row.with_resource_type(wanted.resource_type).with_resource_name(wanted.resource_name.clone())
    });
    Response(IncrementalAlterConfigsResponse::default().with_responses(rows.collect()))
}

impl Request for IncrementalAlterConfigsRequest {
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
