use kafka_protocol::messages::{SaslHandshakeRequest, SaslHandshakeResponse};

use super::{Call, Response};
use crate::wire::ResponseError;

/// It begins to renew a login. A connection's first is taken in `login`, before any handler can be reached.
pub async fn handle(call: Call<'_>, request: SaslHandshakeRequest) -> Response<SaslHandshakeResponse> {
    Response(match &call.client.session {
        Some(session) => session.handshake(call.version, &request.mechanism).await,
        None => SaslHandshakeResponse::default().with_error_code(ResponseError::IllegalSaslState.code()),
    })
}
