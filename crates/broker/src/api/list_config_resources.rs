use kafka_protocol::messages::list_config_resources_response::ConfigResource;
use kafka_protocol::messages::{ListConfigResourcesRequest, ListConfigResourcesResponse};
use kafka_protocol::protocol::StrBytes;

use crate::dispatch::lists::distinct;
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::resource_types::{BROKER, BROKER_LOGGER, CLIENT_METRICS, GROUP, TOPIC};
use crate::wire::{ErrorCode, ResponseError};

pub async fn handle(call: Call<'_>, request: ListConfigResourcesRequest) -> Response<ListConfigResourcesResponse> {
    let (catalog, mut response) = (&call.broker.catalog, ListConfigResourcesResponse::default());
    let kinds = match call.version {
        0 => vec![CLIENT_METRICS],
        _ if request.resource_types.is_empty() => vec![TOPIC, BROKER, GROUP],
        _ => distinct(request.resource_types, |kind| *kind),
    };
    for kind in kinds {
        let names: Vec<StrBytes> = match kind {
            TOPIC => catalog.topics().iter().map(|topic| topic.name.0.clone()).collect(),
            BROKER => call.layout().brokers().map(|broker| broker.id.to_string().into()).collect(),
            GROUP => catalog.configured_groups().into_iter().map(Into::into).collect(),
            BROKER_LOGGER | CLIENT_METRICS => Vec::new(),
            _ => {
                let unsupported = ResponseError::UnsupportedVersion.code();
                return Response(ListConfigResourcesResponse::default().with_error_code(unsupported));
            }
        };
        let resource = |name| ConfigResource::default().with_resource_type(kind).with_resource_name(name);
        response.config_resources.extend(names.into_iter().map(resource));
    }
    Response(response)
}

impl Request for ListConfigResourcesRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(ListConfigResourcesResponse::default().with_error_code(error.code))
    }
}
