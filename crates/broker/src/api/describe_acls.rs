use std::sync::Arc;

use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::describe_acls_response::{AclDescription, DescribeAclsResource};
use kafka_protocol::messages::{DescribeAclsRequest, DescribeAclsResponse};

use crate::access::{Acl, Filter};
use crate::dispatch::{Call, Request, Respond, Response};
use crate::metadata::MAX_CHANGED_ACLS;
use crate::wire::{ErrorCode, ResponseError, text};

pub async fn handle(call: Call<'_>, request: DescribeAclsRequest) -> Response<DescribeAclsResponse> {
    let filter = DeleteAclsFilter::default()
        .with_resource_type_filter(request.resource_type_filter)
        .with_resource_name_filter(request.resource_name_filter)
        .with_pattern_type_filter(request.pattern_type_filter)
        .with_principal_filter(request.principal_filter)
        .with_host_filter(request.host_filter)
        .with_operation(request.operation)
        .with_permission_type(request.permission_type);
    let response = DescribeAclsResponse::default();
    Response(match check_enabled(&call, 1).and_then(|()| Filter::new(&filter)) {
        Ok(filter) => {
            let acls = call.broker.catalog.authorizer.acls().select(&filter);
            let patterns = acls.chunk_by(|a, b| (a.resource, &a.name, a.pattern) == (b.resource, &b.name, b.pattern));
            response.with_resources(patterns.map(describe).collect())
        }
        Err(error) => response.with_error_code(error.code).with_error_message(error.message),
    })
}

/// For a request with this many ACLs or filters. Web UIs take SECURITY_DISABLED as the sign to hide their ACL pages.
pub fn check_enabled(call: &Call, items: usize) -> Result<(), ErrorCode> {
    if !call.broker.catalog.authorizer.is_on {
        Err(ErrorCode::new(ResponseError::SecurityDisabled, "The broker has no authorizer: set authorizer.class.name."))
    } else if items > MAX_CHANGED_ACLS {
        let message = format!("A request may hold {MAX_CHANGED_ACLS} ACLs or filters.");
        Err(ErrorCode::new(ResponseError::PolicyViolation, message))
    } else {
        Ok(())
    }
}

/// `acls` are those of one pattern.
fn describe(acls: &[Arc<Acl>]) -> DescribeAclsResource {
    let entries = acls.iter().map(|acl| {
        AclDescription::default()
            .with_principal(text(&acl.principal))
            .with_host(text(&acl.host))
            .with_operation(acl.operation as i8)
            .with_permission_type(acl.permission as i8)
    });
    DescribeAclsResource::default()
        .with_resource_type(acls[0].resource as i8)
        .with_resource_name(text(&acls[0].name))
        .with_pattern_type(acls[0].pattern as i8)
        .with_acls(entries.collect())
}

impl Request for DescribeAclsRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        Response(DescribeAclsResponse::default().with_error_code(error.code).with_error_message(error.message))
    }
}
