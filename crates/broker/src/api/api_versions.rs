use kafka_protocol::messages::api_versions_response::{ApiVersion, FinalizedFeatureKey, SupportedFeatureKey};
use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};

use super::TABLE;
use crate::dispatch::{Api, Call, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

/// Name, lowest level and level in force. Web UIs tell Kafka's release by `metadata.version`: 33 is 4.4.
pub const FEATURES: &[(&str, i16, i16)] =
    &[("metadata.version", 7, 33), ("group.version", 0, 1), ("transaction.version", 0, 2)];

pub async fn handle(call: Call<'_>, request: ApiVersionsRequest) -> Response<ApiVersionsResponse> {
    if let Err(error) = check(&call, &request) {
        return Response(ApiVersionsResponse::default().with_error_code(error.code()));
    }
    if call.version >= 3 {
        call.client.startup.greet(&request.client_software_name);
        call.broker.coordinators.greet(call.client, &request.client_software_name);
    }
    // Clients before v4 fail on a feature whose lowest level is 0.
    let supported = FEATURES.iter().filter(|(_, min, _)| *min > 0 || call.version >= 4).map(|&(name, min, level)| {
        SupportedFeatureKey::default().with_name(name.into()).with_min_version(min).with_max_version(level)
    });
    let finalized = FEATURES.iter().map(|&(name, _, level)| {
        FinalizedFeatureKey::default()
            .with_name(name.into())
            .with_min_version_level(level)
            .with_max_version_level(level)
    });
    Response(
        ApiVersionsResponse::default()
            .with_api_keys(TABLE.iter().map(range).collect())
            .with_supported_features(supported.collect())
            .with_finalized_features_epoch(0)
            .with_finalized_features(finalized.collect()),
    )
}

/// For a version that the broker does not know: the range to try again in.
pub fn unsupported(api: &Api) -> Response<ApiVersionsResponse> {
    let response = ApiVersionsResponse::default().with_error_code(ResponseError::UnsupportedVersion.code());
    Response(response.with_api_keys(vec![range(api)]))
}

fn range(Api { key, versions, .. }: &Api) -> ApiVersion {
    ApiVersion::default()
        .with_api_key(*key as i16)
        .with_min_version(*versions.start())
        .with_max_version(*versions.end())
}

fn check(call: &Call, request: &ApiVersionsRequest) -> Result<(), ResponseError> {
    let is_word = |text: &str| {
        !text.is_empty()
            && text.trim_matches(['-', '.']) == text
            && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-.".contains(&byte))
    };
    if call.version >= 3 && !(is_word(&request.client_software_name) && is_word(&request.client_software_version)) {
        return Err(ResponseError::InvalidRequest);
    }
    match (&request.cluster_id, request.node_id) {
        (None, -1) => Ok(()),
        (None, _) | (_, -1) => Err(ResponseError::InvalidRequest),
        (Some(cluster), node) if *cluster == call.broker.cluster_id && node == *call.broker.node_id => Ok(()),
        _ => Err(ResponseError::RebootstrapRequired),
    }
}

impl Request for ApiVersionsRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(ApiVersionsResponse::default().with_error_code(error.code))
    }
}
