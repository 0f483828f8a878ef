use kafka_protocol::messages::{SaslAuthenticateRequest, SaslAuthenticateResponse};

use crate::dispatch::{Call, Request, Respond, Response};
use crate::login::Session;
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: SaslAuthenticateRequest) -> Response<SaslAuthenticateResponse> {
    Response(match &call.client.session {
        Some(session) => session.authenticate(&request.auth_bytes).await,
        None => Session::out_of_turn(),
    })
}

impl Request for SaslAuthenticateRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(SaslAuthenticateResponse::default().with_error_code(error.code).with_error_message(error.message))
    }
}
