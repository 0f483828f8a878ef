use std::collections::BTreeMap;

use kafka_protocol::messages::describe_user_scram_credentials_response::{
    CredentialInfo, DescribeUserScramCredentialsResult,
};
use kafka_protocol::messages::{DescribeUserScramCredentialsRequest, DescribeUserScramCredentialsResponse};
use kafka_protocol::protocol::StrBytes;
use kohort_security::sasl::scram::Hash;

use crate::dispatch::{Call, Request, Respond, Response};
use crate::wire::ErrorCode;
use crate::wire::ResponseError::{DuplicateResource, ResourceNotFound};

pub async fn handle(
    call: Call<'_>,
    request: DescribeUserScramCredentialsRequest,
) -> Response<DescribeUserScramCredentialsResponse> {
    let users = &call.broker.catalog.scram_users;
    let mut is_repeated = BTreeMap::<StrBytes, bool>::new();
    for user in request.users.unwrap_or_default() {
        is_repeated.entry(user.name).and_modify(|is_repeated| *is_repeated = true).or_default();
    }
    if is_repeated.is_empty() {
        is_repeated.extend(users.names().into_iter().map(|name| (name.into(), false)));
    }
    let describe = |(name, is_repeated): (StrBytes, bool)| {
        let info = |hash| {
            let iterations = users.get(&name, hash)?.iterations as i32;
            Some(CredentialInfo::default().with_mechanism(hash as i8).with_iterations(iterations))
        };
        let infos: Vec<_> = Hash::ALL.into_iter().filter_map(info).collect();
        let result = DescribeUserScramCredentialsResult::default().with_user(name.clone());
        let (error, message) = match infos.is_empty() {
            _ if is_repeated => {
                (DuplicateResource, "Cannot describe SCRAM credentials for the same user twice in a single request")
            }
            true => (ResourceNotFound, "Attempt to describe a user credential that does not exist"),
            false => return result.with_credential_infos(infos),
        };
        result.with_error_code(error.code()).with_error_message(Some(format!("{message}: {name}").into()))
    };
    Response(
        DescribeUserScramCredentialsResponse::default().with_results(is_repeated.into_iter().map(describe).collect()),
    )
}

impl Request for DescribeUserScramCredentialsRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let row = DescribeUserScramCredentialsResult::default()
            .with_error_code(error.code)
            .with_error_message(error.message.clone());
        let rows = self.users.into_iter().flatten().map(|user| row.clone().with_user(user.name));
        Response(
            DescribeUserScramCredentialsResponse::default()
                .with_results(rows.collect())
                .with_error_code(error.code)
                .with_error_message(error.message),
        )
    }
}
