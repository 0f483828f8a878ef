use kafka_protocol::messages::{DescribeAclsRequest, DescribeAclsResponse};

use super::{Call, Response};
use crate::wire::ResponseError;

/// Kafka's answer without an authorizer, which web UIs take as the sign to hide their ACL pages.
pub async fn handle(_: Call<'_>, _: DescribeAclsRequest) -> Response<DescribeAclsResponse> {
    let response = DescribeAclsResponse::default().with_error_code(ResponseError::SecurityDisabled.code());
    Response(response.with_error_message(Some("The broker has no authorizer.".into())))
}
