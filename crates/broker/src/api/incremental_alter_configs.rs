use kafka_protocol::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use kafka_protocol::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
use kohort_settings::Refusal;

use super::alter_configs::alter;
use super::{Call, Response};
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
    let rows = wanted.iter().zip(errors.await).map(|(wanted, ErrorCode { code, message })| {
        let row = AlterConfigsResourceResponse::default().with_error_code(code).with_error_message(message);
        row.with_resource_type(wanted.resource_type).with_resource_name(wanted.resource_name.clone())
    });
    Response(IncrementalAlterConfigsResponse::default().with_responses(rows.collect()))
}
