use std::collections::{BTreeMap, BTreeSet};

use kafka_protocol::messages::alter_user_scram_credentials_request::ScramCredentialUpsertion;
use kafka_protocol::messages::alter_user_scram_credentials_response::AlterUserScramCredentialsResult;
use kafka_protocol::messages::{AlterUserScramCredentialsRequest, AlterUserScramCredentialsResponse};
use kafka_protocol::protocol::StrBytes;
use kohort_security::sasl::scram::{Credential, Hash, ITERATIONS};

use crate::dispatch::{Call, Request, Respond, Response};
use crate::metadata::Change;
use crate::wire::ErrorCode;
use crate::wire::ResponseError::{
    DuplicateResource, PolicyViolation, UnacceptableCredential, UnsupportedSaslMechanism,
};

const MAX_CHANGES: usize = 10_000;
/// Of a name, a salt or a salted password.
const MAX_FIELD_BYTES: usize = 1 << 10;

/// `None` deletes the credential.
type Wish = Result<(Hash, Option<Credential>), ErrorCode>;

pub async fn handle(
    call: Call<'_>,
    request: AlterUserScramCredentialsRequest,
) -> Response<AlterUserScramCredentialsResponse> {
    let is_too_many = request.deletions.len() + request.upsertions.len() > MAX_CHANGES;
    let deletions = request.deletions.iter().map(|deletion| (&deletion.name, deletion.mechanism, None));
    let upsertions = request.upsertions.iter().map(|upsertion| (&upsertion.name, upsertion.mechanism, Some(upsertion)));
    let mut wishes = BTreeMap::<&StrBytes, Wish>::new();
    for (name, mechanism, upsertion) in deletions.chain(upsertions) {
        let wish = match wishes.get(name) {
            _ if is_too_many => Err(PolicyViolation.into()),
            None => check(name, mechanism, upsertion),
            Some(Ok(_)) => {
                Err(ErrorCode::new(DuplicateResource, "A user credential cannot be altered twice in the same request"))
            }
            Some(Err(_)) => continue,
        };
        wishes.insert(name, wish);
    }
    let draft = |change: &mut Change| -> Vec<_> {
        let grant = |(name, wish): (&&StrBytes, &Wish)| {
            ErrorCode::of(wish.clone().and_then(|(hash, credential)| change.set_scram_user(name, hash, credential)))
        };
        wishes.iter().map(grant).collect()
    };
    let outcomes = call.broker.change_metadata(0, false, draft).await.unwrap_or_else(|error| vec![error; wishes.len()]);
    respond(wishes.into_keys().zip(outcomes))
}

fn respond<'a>(
    outcomes: impl Iterator<Item = (&'a StrBytes, ErrorCode)>,
) -> Response<AlterUserScramCredentialsResponse> {
    let results = outcomes.map(|(name, ErrorCode { code, message })| {
        AlterUserScramCredentialsResult::default()
            .with_user(name.clone())
            .with_error_code(code)
            .with_error_message(message)
    });
    Response(AlterUserScramCredentialsResponse::default().with_results(results.collect()))
}

fn check(name: &str, mechanism: i8, upsertion: Option<&ScramCredentialUpsertion>) -> Wish {
    let unacceptable = |message: &str| Err(ErrorCode::new(UnacceptableCredential, message));
    if name.is_empty() {
        return unacceptable("Username must not be empty");
    }
    let Some(hash) = Hash::ALL.into_iter().find(|hash| *hash as i8 == mechanism) else {
        return Err(ErrorCode::new(UnsupportedSaslMechanism, "Unknown SCRAM mechanism"));
    };
    let Some(ScramCredentialUpsertion { salt, salted_password, iterations, .. }) = upsertion else {
        return Ok((hash, None));
    };
    match u32::try_from(*iterations).unwrap_or(0) {
        count if count < *ITERATIONS.start() => unacceptable("Too few iterations"),
        count if count > *ITERATIONS.end() => unacceptable("Too many iterations"),
        _ if salted_password.is_empty() => unacceptable("The salted password must not be empty"),
        _ if name.len().max(salt.len()).max(salted_password.len()) > MAX_FIELD_BYTES => {
            unacceptable(&format!("A name, a salt and a salted password may each have {MAX_FIELD_BYTES} bytes"))
        }
        count => Ok((hash, Some(Credential::from_salted(hash, salted_password, salt, count)))),
    }
}

impl Request for AlterUserScramCredentialsRequest {
    fn refusal(self, _: i16, error: ErrorCode) -> impl Respond {
        let deleted = self.deletions.iter().map(|deletion| &deletion.name);
        let users: BTreeSet<_> = deleted.chain(self.upsertions.iter().map(|upsertion| &upsertion.name)).collect();
        respond(users.into_iter().map(|name| (name, error.clone())))
    }
}
