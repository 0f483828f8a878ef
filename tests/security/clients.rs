//! librdkafka, Java and franz-go with each mechanism and with mutual TLS, and with credentials that are no good.

use std::collections::HashMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use kohort_tests::records::now_ms;
use kohort_tests::{unique, wait_for};
use rdkafka::client::OAuthToken;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext};
use serde_json::json;

use crate::fixture::*;

const LIFETIME: Duration = Duration::from_secs(3);

/// A client's way in, and whether it leads anywhere.
struct Case {
    address: String,
    /// A SASL mechanism, or `SSL`.
    way: &'static str,
    /// alice's password or token, or the name of a key and certificate.
    secret: String,
    is_good: bool,
}

/// The brokers must outlive the cases.
fn cases(site: &Site) -> ([kohort::Broker; 2], Vec<Case>) {
    // Java and Go would not even show a certificate from an authority of another name.
    site.pki.write("foreign.pem", Pki::new().read("alice.pem"));
    site.pki.issue("expired", "/CN=alice", "-days 0");
    let expiry_ms = now_ms() + 2000;
    let lines = "kohort.topics=topic:1\nssl.client.auth=required\nconnection.failed.authentication.delay.ms=500";
    let [sasl, mutual] = ["SASL_SSL", "SSL"].map(|protocol| site.broker(protocol, lines));
    let mut ways: Vec<_> =
        MECHANISMS.into_iter().flat_map(|way| [(way, PASSWORD.into(), true), (way, "wrong".into(), false)]).collect();
    for (changes, is_good) in [(json!({}), true), (json!({"exp": 1}), false), (json!({"aud": "web"}), false)] {
        ways.push(("OAUTHBEARER", site.issuer.token(changes), is_good));
    }
    ways.extend(
        ["alice.pem", "foreign.pem", "expired.pem"].map(|name| ("SSL", site.pki.path(name), name == "alice.pem")),
    );
    ways.push(("SSL", String::new(), false));
    wait_for("the certificate to expire", || (now_ms() > expiry_ms).then_some(()));
    let address = |way| if way == "SSL" { &mutual } else { &sasl }.bootstrap_servers().to_owned();
    let cases =
        ways.into_iter().map(|(way, secret, is_good)| Case { address: address(way), way, secret, is_good }).collect();
    ([sasl, mutual], cases)
}

struct Context {
    token: String,
    is_refused: AtomicBool,
}

impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        Ok(OAuthToken { token: self.token.clone(), principal_name: "alice".into(), lifetime_ms: now_ms() + 3_600_000 })
    }

    fn error(&self, error: KafkaError, reason: &str) {
        // With TLS 1.3 the alert comes after the handshake, where librdkafka has no code of its own for it.
        let is_refusal =
            error.rdkafka_error_code() == Some(RDKafkaErrorCode::Authentication) || reason.contains("SSL alert");
        self.is_refused.fetch_or(is_refusal, Relaxed);
    }
}

impl ConsumerContext for Context {}

fn librdkafka(site: &Site, case: &Case) -> BaseConsumer<Context> {
    let mut settings = HashMap::from([("bootstrap.servers", case.address.clone()), ("group.id", unique("group"))]);
    settings.insert("ssl.ca.location", site.pki.path("ca.crt"));
    match case.way {
        "SSL" if case.secret.is_empty() => {}
        "SSL" => {
            settings.extend(["ssl.key.location", "ssl.certificate.location"].map(|name| (name, case.secret.clone())))
        }
        way => settings.extend(
            [("sasl.mechanism", way), ("sasl.username", "alice"), ("sasl.password", &case.secret)]
                .map(|(name, value)| (name, value.to_owned())),
        ),
    }
    settings.insert("security.protocol", if case.way == "SSL" { "SSL" } else { "SASL_SSL" }.into());
    let config: ClientConfig = settings.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    let consumer: BaseConsumer<_> =
        config.create_with_context(Context { token: case.secret.clone(), is_refused: false.into() }).unwrap();
    consumer.subscribe(&["topic"]).unwrap();
    consumer
}

/// Whether it has joined its group, once that or a refusal is known.
fn outcome(consumer: &BaseConsumer<Context>) -> Option<bool> {
    consumer.poll(Duration::from_millis(10));
    match consumer.context().is_refused.load(Relaxed) {
        true => Some(false),
        false => (consumer.assignment().unwrap().count() > 0).then_some(true),
    }
}

#[test]
fn librdkafka_gets_in_with_good_credentials_only() {
    let site = Site::new();
    let (_brokers, cases) = cases(&site);
    let consumers: Vec<_> = cases.iter().map(|case| librdkafka(&site, case)).collect();
    for (case, consumer) in cases.iter().zip(&consumers) {
        let what = format!("{} with {:?}", case.way, case.secret);
        assert_eq!(wait_for(&what, || outcome(consumer)), case.is_good, "{what}");
    }
}

#[test]
fn librdkafka_renews_its_login() {
    let site = Site::new();
    let broker =
        site.broker("SASL_SSL", &format!("kohort.topics=topic:1\nconnections.max.reauth.ms={}", LIFETIME.as_millis()));
    let case = Case {
        address: broker.bootstrap_servers().into(),
        way: "SCRAM-SHA-256",
        secret: PASSWORD.into(),
        is_good: true,
    };
    let consumer = librdkafka(&site, &case);
    assert!(wait_for("the group", || outcome(&consumer)));
    std::thread::sleep(LIFETIME);
    wait_for("an answer", || consumer.fetch_watermarks("topic", 0, Duration::from_secs(1)).ok());
    assert_eq!(outcome(&consumer), Some(true));
}

/// `tests/clients/README.md` says what the program does.
fn assert_outcomes(program: &str) {
    let site = Site::new();
    let (_brokers, mut cases) = cases(&site);
    let renewing = site.broker("SASL_SSL", &format!("connections.max.reauth.ms={}", LIFETIME.as_millis()));
    cases.push(Case {
        address: renewing.bootstrap_servers().into(),
        way: "SCRAM-SHA-512",
        secret: PASSWORD.into(),
        is_good: true,
    });
    let line = |(at, Case { address, way, secret, .. }): (usize, &Case)| {
        let pause_ms = if at + 1 == cases.len() { LIFETIME.as_millis() } else { 0 };
        format!("{address} {pause_ms} {way} {secret}\n")
    };
    let input = site.pki.write("cases", cases.iter().enumerate().map(line).collect::<String>());
    let mut command = Command::new(format!("{}/../target/clients/bin/{program}", env!("CARGO_MANIFEST_DIR")));
    let output = command.arg(site.pki.path("ca.crt")).stdin(std::fs::File::open(input).unwrap()).output().unwrap();
    let [said, log] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    let outcomes: Vec<_> = said.lines().map(|line| line.split(' ').next().unwrap()).collect();
    let expected: Vec<_> = cases.iter().map(|case| if case.is_good { "ok" } else { "denied" }).collect();
    assert_eq!(outcomes, expected, "{said}{log}");
}

#[test]
#[ignore = "needs tests/clients/install"]
fn java_gets_in_with_good_credentials_only() {
    assert_outcomes("java-login");
}

#[test]
#[ignore = "needs tests/clients/install"]
fn franz_go_gets_in_with_good_credentials_only() {
    assert_outcomes("franz-go-login");
}
