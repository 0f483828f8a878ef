use kafka_protocol::messages::delete_acls_response::{DeleteAclsFilterResult, DeleteAclsMatchingAcl};
use kafka_protocol::messages::{DeleteAclsRequest, DeleteAclsResponse};

use super::describe_acls::check_enabled;
use crate::access::{Acl, Filter};
use crate::dispatch::lists::outcomes;
use crate::dispatch::{Call, Request, Respond, Response};
use crate::metadata::Change;
use crate::wire::{ErrorCode, text};

pub async fn handle(call: Call<'_>, request: DeleteAclsRequest) -> Response<DeleteAclsResponse> {
    let filters = &request.filters;
    let draft = |change: &mut Change| filters.iter().map(|filter| change.delete_acls(&Filter::new(filter)?)).collect();
    let deleted = async {
        check_enabled(&call, filters.len())?;
        call.broker.change_metadata(0, false, draft).await
    };
    let rows = outcomes(deleted.await, filters.len()).into_iter().map(|outcome| {
        let row = DeleteAclsFilterResult::default();
        match outcome {
            Ok(acls) => row.with_error_message(None).with_matching_acls(acls.iter().map(|acl| describe(acl)).collect()),
            Err(error) => row.with_error_code(error.code).with_error_message(error.message),
        }
    });
    Response(DeleteAclsResponse::default().with_filter_results(rows.collect()))
}

fn describe(acl: &Acl) -> DeleteAclsMatchingAcl {
    DeleteAclsMatchingAcl::default()
        .with_error_message(None)
        .with_resource_type(acl.resource as i8)
        .with_resource_name(text(&acl.name))
        .with_pattern_type(acl.pattern as i8)
        .with_principal(text(&acl.principal))
        .with_host(text(&acl.host))
        .with_operation(acl.operation as i8)
        .with_permission_type(acl.permission as i8)
}

impl Request for DeleteAclsRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = DeleteAclsFilterResult::default().with_error_code(error.code).with_error_message(error.message);
        Response(DeleteAclsResponse::default().with_filter_results(vec![row; self.filters.len()]))
    }
}
