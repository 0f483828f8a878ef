use kafka_protocol::messages::create_acls_response::AclCreationResult;
use kafka_protocol::messages::{CreateAclsRequest, CreateAclsResponse};

use super::describe_acls::check_enabled;
use crate::access::Acl;
use crate::dispatch::lists::outcomes;
use crate::dispatch::{Call, Request, Respond, Response};
use crate::metadata::Change;
use crate::wire::ErrorCode;

pub async fn handle(call: Call<'_>, request: CreateAclsRequest) -> Response<CreateAclsResponse> {
    let wanted = &request.creations;
    let draft = |change: &mut Change| wanted.iter().map(|wanted| change.create_acl(Acl::new(wanted)?)).collect();
    let created = async {
        check_enabled(&call, wanted.len())?;
        call.broker.change_metadata(0, false, draft).await
    };
    let rows = outcomes(created.await, wanted.len()).into_iter().map(|outcome| {
        let ErrorCode { code, message } = ErrorCode::of(outcome);
        AclCreationResult::default().with_error_code(code).with_error_message(message)
    });
    Response(CreateAclsResponse::default().with_results(rows.collect()))
}

impl Request for CreateAclsRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = AclCreationResult::default().with_error_code(error.code).with_error_message(error.message);
        Response(CreateAclsResponse::default().with_results(vec![row; self.creations.len()]))
    }
}
