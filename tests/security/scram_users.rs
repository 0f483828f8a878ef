//! The admin APIs for SCRAM's users. The codes are those that Kafka 4.4 gives.

use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::describe_user_scram_credentials_request::UserName;
use kafka_protocol::messages::{AlterUserScramCredentialsRequest, DescribeUserScramCredentialsRequest};
use kohort_client::{Connection, text};
use kohort_security::sasl::scram::Hash;

use crate::fixture::*;

const PROTOCOL: &str = "SASL_PLAINTEXT";

pub fn upsertion(name: &str, password: &str) -> ScramCredentialUpsertion {
    let upsertion = ScramCredentialUpsertion::default().with_name(text(name)).with_mechanism(1).with_iterations(5000);
    upsertion.with_salt("salt".into()).with_salted_password(Hash::Sha256.salt(password, b"salt", 5000).into())
}

/// The error of each user, in order of name.
pub async fn alter(
    connection: &mut Connection,
    upsertions: Vec<ScramCredentialUpsertion>,
    deletions: &[&str],
) -> Vec<i16> {
    let deletion = |name: &&str| ScramCredentialDeletion::default().with_name(text(*name)).with_mechanism(1);
    let request = AlterUserScramCredentialsRequest::default().with_upsertions(upsertions);
    let reply = connection.call(0, &request.with_deletions(deletions.iter().map(deletion).collect())).await.unwrap();
    reply.results.iter().map(|result| result.error_code).collect()
}

async fn describe(connection: &mut Connection, names: &[&str]) -> Vec<String> {
    let users = names.iter().map(|name| UserName::default().with_name(text(*name))).collect();
    let reply = connection.call(0, &DescribeUserScramCredentialsRequest::default().with_users(Some(users))).await;
    let results = reply.unwrap().results.into_iter().map(|result| {
        let infos: Vec<_> = result.credential_infos.iter().map(|info| (info.mechanism, info.iterations)).collect();
        format!("{} {} {infos:?}", result.user, result.error_code)
    });
    results.collect()
}

#[tokio::test]
async fn changes_outlive_a_crash_and_the_first_users_do_not_come_back() {
    let site = Site::new();
    let broker = site.broker(PROTOCOL, "");
    let (address, admin) = (broker.bootstrap_servers(), login("PLAIN", "bob", "hush-b"));
    let mut connection = site.connect(address, PROTOCOL, &admin).await.unwrap();
    assert_eq!(describe(&mut connection, &[]).await, ["alice 0 [(1, 4096), (2, 4096)]"]);
    assert_eq!(alter(&mut connection, vec![upsertion("a=b,c", "one")], &["alice"]).await, [0, 0]);
    for _ in 0..2 {
        site.connect(address, PROTOCOL, &login("SCRAM-SHA-256", "a=b,c", "one")).await.unwrap();
        site.denial(address, PROTOCOL, &login("SCRAM-SHA-512", "a=b,c", "one")).await;
        site.denial(address, PROTOCOL, &login("SCRAM-SHA-256", "alice", PASSWORD)).await;
        broker.crash().and_then(|()| broker.restart()).unwrap();
    }
    let mut connection = site.connect(address, PROTOCOL, &admin).await.unwrap();
    assert_eq!(describe(&mut connection, &[]).await, ["a=b,c 0 [(1, 5000)]", "alice 0 [(2, 4096)]"]);
}

#[tokio::test]
async fn each_user_has_an_error_of_its_own() {
    let site = Site::new();
    let broker = site.broker("PLAINTEXT", "");
    let mut connection = site.connect(broker.bootstrap_servers(), "PLAINTEXT", "").await.unwrap();
    let good = upsertion("good", "x");
    let named = |name: &str| good.clone().with_name(text(name));
    let upsertions = vec![
        named(""),
        named("a"),
        named("a").with_mechanism(2),
        named("b").with_iterations(4095),
        named("c").with_iterations(16385),
        named("d").with_mechanism(5),
        named("e").with_salt(vec![0; 2000].into()),
        named("good"),
    ];
    assert_eq!(alter(&mut connection, upsertions, &["z"]).await, [93, 92, 93, 93, 33, 93, 0, 91]);
    assert_eq!(describe(&mut connection, &["a", "good", "r", "r"]).await, ["a 91 []", "good 0 [(1, 5000)]", "r 92 []"]);
}
