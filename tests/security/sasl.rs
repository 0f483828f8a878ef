//! Logins, request by request. The codes and messages are those that Kafka 4.4 gives.

use std::time::{Duration, Instant};

use kafka_protocol::messages::*;
use kohort_client::{Connection, text};
use kohort_tests::eventually;

use crate::fixture::*;

const ALICE: &str = "\0alice\0hush-ü";

async fn open(broker: &kohort::Broker) -> Connection {
    Connection::open(broker.bootstrap_servers(), "test").await.unwrap()
}

async fn handshake(connection: &mut Connection, version: i16, mechanism: &str) -> SaslHandshakeResponse {
    connection.call(version, &SaslHandshakeRequest::default().with_mechanism(text(mechanism))).await.unwrap()
}

async fn say(connection: &mut Connection, message: &str) -> SaslAuthenticateResponse {
    connection.call(2, &SaslAuthenticateRequest::default().with_auth_bytes(message.to_owned().into())).await.unwrap()
}

async fn log_in(connection: &mut Connection, message: &str) -> SaslAuthenticateResponse {
    assert_eq!(handshake(connection, 1, "PLAIN").await.error_code, 0);
    say(connection, message).await
}

async fn assert_closes(connection: &mut Connection) {
    let reply = tokio::time::timeout(kohort_tests::PATIENCE, connection.receive_frame()).await;
    assert!(reply.expect("the connection stayed open").is_err());
}

#[tokio::test]
async fn each_mechanism_gives_the_users_principal_and_refuses_a_wrong_password() {
    let site = Site::new();
    for protocol in ["SASL_PLAINTEXT", "SASL_SSL"] {
        // A certificate is asked for on a listener with SASL only under the listener's own name.
        let broker = site.broker(protocol, &format!("{AUTHORIZER}super.users=User:alice\nssl.client.auth=required"));
        let address = broker.bootstrap_servers();
        for mechanism in MECHANISMS {
            let mut alice = site.connect(address, protocol, &login(mechanism, "alice", PASSWORD)).await.unwrap();
            assert!(is_super_user(&mut alice).await);
            for (user, password) in [("alice", "hush-b"), ("nobody", PASSWORD)] {
                let denial = site.denial(address, protocol, &login(mechanism, user, password)).await;
                assert!(denial.contains("SASL_AUTHENTICATION_FAILED") && !denial.contains("hush"), "{denial}");
            }
        }
        assert!(
            !is_super_user(&mut site.connect(address, protocol, &login("PLAIN", "bob", "hush-b")).await.unwrap()).await
        );
    }
}

#[tokio::test]
async fn a_failed_login_is_answered_late_and_then_closed() {
    let site = Site::new();
    let broker = site.broker("SASL_PLAINTEXT", "connection.failed.authentication.delay.ms=50");
    let other_name = "Authentication failed: Client requested an authorization id that is different from username";
    let untold = "Authentication failed during authentication due to invalid credentials with SASL mechanism";
    for (mechanism, message, answer) in [
        ("PLAIN", "\0alice\0wrong", "Authentication failed: Invalid username or password"),
        ("PLAIN", "\0\0wrong", "Authentication failed: username not specified"),
        ("PLAIN", "\0alice\0", "Authentication failed: password not specified"),
        ("PLAIN", "alice", "Invalid SASL/PLAIN response: expected 3 tokens, got 1"),
        ("PLAIN", "bob\0alice\0hush-ü", other_name),
        ("SCRAM-SHA-256", "n,a=bob,n=alice,r=1", other_name),
        ("SCRAM-SHA-256", "n,,n=nobody,r=1", &format!("{untold} SCRAM-SHA-256")),
        ("SCRAM-SHA-512", "n,,n=alice,r=1,tokenauth=true", &format!("{untold} SCRAM-SHA-512")),
        ("OAUTHBEARER", "junk", &format!("{untold} OAUTHBEARER")),
    ] {
        let mut connection = open(&broker).await;
        assert_eq!(handshake(&mut connection, 1, mechanism).await.error_code, 0);
        let began = Instant::now();
        let reply = say(&mut connection, message).await;
        assert!(began.elapsed() >= Duration::from_millis(50));
        assert_eq!((reply.error_code, reply.error_message.as_deref()), (58, Some(answer)));
        assert_closes(&mut connection).await;
    }
    let mut connection = open(&broker).await;
    let reply = handshake(&mut connection, 1, "GSSAPI").await;
    assert_eq!((reply.error_code, reply.mechanisms.len()), (33, 4));
    assert_closes(&mut connection).await;
}

#[tokio::test]
async fn no_other_api_is_answered_before_a_login_or_in_the_middle_of_one() {
    let site = Site::new();
    let broker = site.broker("SASL_PLAINTEXT", "connections.max.reauth.ms=600000");
    let advertised = open(&broker).await.call(0, &ApiVersionsRequest::default()).await.unwrap().api_keys;
    let is_for_login =
        |key| [ApiKey::SaslHandshake, ApiKey::SaslAuthenticate, ApiKey::ApiVersions].map(|it| it as i16).contains(&key);
    assert!(advertised.len() > 40);
    for api in advertised.iter().filter(|api| !is_for_login(api.api_key)) {
        // Zeros are a request with nothing in it, in most APIs.
        let header = [api.api_key.to_be_bytes(), api.min_version.to_be_bytes()].concat();
        let frame = [&[0, 0, 0, 104], &header[..], &[0; 100]].concat();
        for steps in 0..3 {
            let mut connection = open(&broker).await;
            if steps == 2 {
                assert_eq!(log_in(&mut connection, ALICE).await.error_code, 0);
            }
            if steps > 0 {
                assert_eq!(handshake(&mut connection, 1, "PLAIN").await.error_code, 0);
            }
            connection.send_bytes(&frame).await.unwrap();
            assert_closes(&mut connection).await;
        }
    }
}

#[tokio::test]
async fn after_handshake_v0_the_messages_are_bare() {
    let site = Site::new();
    let broker = site.broker("SASL_PLAINTEXT", "");
    for (message, is_right) in [(ALICE, true), ("\0alice\0wrong", false)] {
        let mut connection = open(&broker).await;
        assert_eq!(handshake(&mut connection, 0, "PLAIN").await.error_code, 0);
        connection.send_bytes(&[&(message.len() as u32).to_be_bytes(), message.as_bytes()].concat()).await.unwrap();
        assert_eq!(connection.receive_frame().await.ok(), is_right.then(Default::default));
        assert_eq!(is_open(&mut connection).await, is_right);
    }
}

#[tokio::test]
async fn a_login_has_a_small_frame_and_a_deadline() {
    let site = Site::new();
    let broker = site.broker("SASL_PLAINTEXT", "kohort.login.timeout.ms=600000");
    let mut connection = open(&broker).await;
    connection.send_bytes(&32769u32.to_be_bytes()).await.unwrap();
    assert_closes(&mut connection).await;
    for protocol in ["SASL_PLAINTEXT", "SSL"] {
        assert_closes(&mut open(&site.broker(protocol, "kohort.login.timeout.ms=50")).await).await;
    }
}

#[tokio::test]
async fn sasl_outside_a_login_is_an_illegal_state_and_no_more() {
    let site = Site::new();
    for protocol in ["PLAINTEXT", "SASL_PLAINTEXT"] {
        let broker = site.broker(protocol, "");
        let mut connection = open(&broker).await;
        if protocol != "PLAINTEXT" {
            assert_eq!(log_in(&mut connection, ALICE).await.session_lifetime_ms, 0);
        }
        assert_eq!(handshake(&mut connection, 1, "PLAIN").await.error_code, 34);
        assert_eq!(say(&mut connection, ALICE).await.error_code, 34);
        assert!(is_open(&mut connection).await);
    }
}

#[tokio::test]
async fn a_login_that_is_not_renewed_ends() {
    let site = Site::new();
    let broker = site.broker("SASL_PLAINTEXT", "listener.name.sasl_plaintext.plain.connections.max.reauth.ms=200");
    let mut connection = open(&broker).await;
    assert_eq!(log_in(&mut connection, ALICE).await.session_lifetime_ms, 200);
    eventually("the login to end", async || (!is_open(&mut connection).await).then_some(())).await;
}

#[tokio::test]
async fn only_the_same_user_renews_a_login() {
    let site = Site::new();
    let broker = site.broker("SASL_PLAINTEXT", "connections.max.reauth.ms=600000");
    for (message, answer) in [
        (ALICE, ""),
        ("\0alice\0wrong", "Authentication failed: Invalid username or password"),
        ("\0bob\0hush-b", "Cannot change principals during re-authentication from User.alice: User.bob"),
    ] {
        let mut connection = open(&broker).await;
        log_in(&mut connection, ALICE).await;
        assert_eq!(log_in(&mut connection, message).await.error_message.as_deref(), Some(answer));
        assert_eq!(is_open(&mut connection).await, answer.is_empty());
    }
}

#[tokio::test]
async fn the_client_renews_a_login_that_has_run_out() {
    let site = Site::new();
    let broker = site.broker("SASL_SSL", "connections.max.reauth.ms=3000");
    let lines = login("SCRAM-SHA-512", "alice", PASSWORD);
    let mut connection = site.connect(broker.bootstrap_servers(), "SASL_SSL", &lines).await.unwrap();
    tokio::time::sleep(Duration::from_millis(3100)).await;
    assert!(is_open(&mut connection).await);
}
