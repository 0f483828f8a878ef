//! The requests that list and change SCRAM users.

use anyhow::{Context, Result, bail, ensure};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::{AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest};
use kohort_client::{Client, check_with, text};
use kohort_security::sasl::Mechanism;
use kohort_security::sasl::scram::{Hash, ITERATIONS};

use crate::cli::output::say;

/// A broker takes one change to a user in each request. None is sent unless all are well formed.
pub async fn alter(client: &Client, user: &str, changes: &[(String, Option<String>)]) -> Result<()> {
    let requests = changes.iter().map(|(name, value)| request(user, name, value.as_deref()));
    for request in requests.collect::<Result<Vec<_>>>()? {
        client
            .call(&request, |reply| {
                reply
                    .results
                    .iter()
                    .try_for_each(|result| check_with(result.error_code, result.error_message.as_deref()))
            })
            .await?;
    }
    Ok(())
}

fn request(user: &str, name: &str, value: Option<&str>) -> Result<AlterUserScramCredentialsRequest> {
    let Some(hash) = Hash::ALL.into_iter().find(|hash| Mechanism::Scram(*hash).name() == name) else {
        bail!("a user has only SCRAM-SHA-256 and SCRAM-SHA-512 here, and no quotas");
    };
    let request = AlterUserScramCredentialsRequest::default();
    let Some(value) = value else {
        let deletion = ScramCredentialDeletion::default().with_name(text(user)).with_mechanism(hash as i8);
        return Ok(request.with_deletions(vec![deletion]));
    };
    let malformed = || format!("write it as {name}=[password=SECRET] or {name}=[iterations=8192,password=SECRET]");
    let (iterations, rest) = match value.strip_prefix("iterations=").and_then(|rest| rest.split_once(',')) {
        Some((number, rest)) => (number.trim().parse().ok().with_context(malformed)?, rest),
        None => (*ITERATIONS.start(), value),
    };
    let password = rest.trim_start().strip_prefix("password=").filter(|it| !it.is_empty()).with_context(malformed)?;
    ensure!(ITERATIONS.contains(&iterations), "iterations must be from {} to {}", ITERATIONS.start(), ITERATIONS.end());
    let salt = [uuid::Uuid::new_v4(), uuid::Uuid::new_v4()].map(uuid::Uuid::into_bytes).concat();
    let upsertion = ScramCredentialUpsertion::default()
        .with_name(text(user))
        .with_mechanism(hash as i8)
        .with_iterations(iterations as i32)
        .with_salted_password(hash.salt(password, &salt, iterations).into())
        .with_salt(salt.into());
    Ok(request.with_upsertions(vec![upsertion]))
}

pub struct User {
    pub name: String,
    /// Each mechanism, with its iterations.
    credentials: Vec<(&'static str, i32)>,
}

impl User {
    pub fn mechanisms(&self) -> impl Iterator<Item = &'static str> {
        self.credentials.iter().map(|(mechanism, _)| *mechanism)
    }
}

/// Prints what `kafka-configs` does.
pub async fn describe(client: &Client, user: Option<&str>) -> Result<()> {
    for User { name, credentials } in list(client, user).await? {
        let each = credentials.iter().map(|(mechanism, iterations)| format!("{mechanism}=iterations={iterations}"));
        say(&format!("SCRAM credential configs for user-principal '{name}' are {}", Vec::from_iter(each).join(", ")))?;
    }
    Ok(())
}

/// All the users, or the one of this name if there is one.
pub async fn list(client: &Client, user: Option<&str>) -> Result<Vec<User>> {
    let users = user.map(|name| vec![UserName::default().with_name(text(name))]);
    let reply = client
        .call(&DescribeUserScramCredentialsRequest::default().with_users(users), |reply| {
            check_with(reply.error_code, reply.error_message.as_deref()).map(|()| reply)
        })
        .await?;
    let mut found = Vec::new();
    for result in reply.results.iter().filter(|result| result.error_code != ResponseError::ResourceNotFound.code()) {
        check_with(result.error_code, result.error_message.as_deref())?;
        let credentials = result.credential_infos.iter().map(|credential| {
            let known = Hash::ALL.into_iter().find(|hash| *hash as i8 == credential.mechanism);
            (known.map_or("UNKNOWN", |hash| Mechanism::Scram(hash).name()), credential.iterations)
        });
        found.push(User { name: result.user.to_string(), credentials: credentials.collect() });
    }
    Ok(found)
}
