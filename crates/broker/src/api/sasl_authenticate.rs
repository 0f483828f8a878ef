use kafka_protocol::messages::{SaslAuthenticateRequest, SaslAuthenticateResponse};

use super::{Call, Response};
use crate::login::Session;

pub async fn handle(call: Call<'_>, request: SaslAuthenticateRequest) -> Response<SaslAuthenticateResponse> {
    Response(match &call.client.session {
        Some(session) => session.authenticate(&request.auth_bytes).await,
        None => Session::out_of_turn(),
    })
}
