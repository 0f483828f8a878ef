use kafka_protocol::messages::{SaslHandshakeRequest, SaslHandshakeResponse};

use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::{ErrorCode, ResponseError};

/// It begins to renew a login. A connection's first is taken in `login`, before any handler can be reached.
pub async fn handle(call: Call<'_>, request: SaslHandshakeRequest) -> Response<SaslHandshakeResponse> {
    Response(match &call.client.session {
        Some(session) => session.handshake(call.version, &request.mechanism).await,
        None => SaslHandshakeResponse::default().with_error_code(ResponseError::IllegalSaslState.code()),
    })
}

impl Request for SaslHandshakeRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(SaslHandshakeResponse::default().with_error_code(error.code))
    }
}
