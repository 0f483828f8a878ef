use kafka_protocol::messages::describe_client_quotas_request::ComponentData;
use kafka_protocol::messages::{DescribeClientQuotasRequest, DescribeClientQuotasResponse};

use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

const ENTITY_TYPES: [&str; 3] = ["user", "client-id", "ip"];
const EXACT: i8 = 0;
const ANY: i8 = 2;

/// Kohort has no quotas, so every valid filter selects none. Kafka's `configs` tool asks when it describes users.
pub async fn handle(_: Call<'_>, request: DescribeClientQuotasRequest) -> Response<DescribeClientQuotasResponse> {
    let ErrorCode { code, message } = ErrorCode::of(check(&request.components));
    let response = DescribeClientQuotasResponse::default().with_entries((code == 0).then(Vec::new));
    Response(response.with_error_code(code).with_error_message(message))
}

fn check(components: &[ComponentData]) -> Result<(), ErrorCode> {
    let invalid = |message| Err(ErrorCode::new(ResponseError::InvalidRequest, message));
    for (at, ComponentData { entity_type, match_type, _match: name, .. }) in components.iter().enumerate() {
        if entity_type.is_empty() || components[..at].iter().any(|earlier| earlier.entity_type == *entity_type) {
            return invalid("Each component must have an entity type of its own.");
        }
        if !ENTITY_TYPES.contains(&entity_type.as_str()) {
            return Err(ErrorCode::new(
                ResponseError::UnsupportedVersion,
                "The entity types are user, client-id and ip.",
            ));
        }
        if !(EXACT..=ANY).contains(match_type) || (*match_type == EXACT) != name.is_some() {
            return invalid("An exact match must have a name, and a match of the default or of any must not.");
        }
    }
    match components.len() > 1 && components.iter().any(|component| component.entity_type == *"ip") {
        true => invalid("The entity type ip cannot be combined with another."),
        false => Ok(()),
    }
}

impl Request for DescribeClientQuotasRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(
            DescribeClientQuotasResponse::default()
                .with_entries(None)
                .with_error_code(error.code)
                .with_error_message(error.message),
        )
    }
}
