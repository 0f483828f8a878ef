use kafka_protocol::messages::update_features_request::FeatureUpdateKey;
use kafka_protocol::messages::update_features_response::UpdatableFeatureResult;
use kafka_protocol::messages::{UpdateFeaturesRequest, UpdateFeaturesResponse};

use super::api_versions::FEATURES;
use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

/// Each feature is always at its highest level, so only a request for the level in force is granted.
pub async fn handle(call: Call<'_>, request: UpdateFeaturesRequest) -> Response<UpdateFeaturesResponse> {
    let response = UpdateFeaturesResponse::default();
    if let Some(message) = request.feature_updates.iter().find_map(fault) {
        let response = response.with_error_code(ResponseError::InvalidUpdateVersion.code());
        return Response(response.with_error_message(Some(message.into())));
    }
    let updates = request.feature_updates.into_iter().filter(|_| call.version < 2);
    let rows =
        updates.map(|update| UpdatableFeatureResult::default().with_feature(update.feature).with_error_message(None));
    Response(response.with_error_message(None).with_results(rows.collect()))
}

fn fault(update: &FeatureUpdateKey) -> Option<String> {
    let level = FEATURES.iter().find(|(name, ..)| update.feature == **name).map(|&(.., level)| level);
    let name = update.feature.chars().take(100).collect::<String>();
    let Some(level) = level else { return Some(format!("Kohort has no feature {name:?}.")) };
    (update.max_version_level != level).then(|| format!("Kohort keeps the feature {name:?} at level {level}."))
}

impl Request for UpdateFeaturesRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(UpdateFeaturesResponse::default().with_error_code(error.code).with_error_message(error.message))
    }
}
