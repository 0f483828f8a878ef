//! The console, the API and metrics, once a listener needs authentication.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kohort_client::Security;
use kohort_tests::cluster::{Cluster, Roles};
use kohort_tests::process::BrokerProcess;
use kohort_tests::wait_for;
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::fixture::*;
use crate::scram_users::{alter, upsertion};
use crate::starts::serve;

const GUARDED: [&str; 6] =
    ["/", "/metrics", "/api/v1/groups", "/api/v1/openapi.json", "/missing", "/healthz/../metrics"];

struct Web {
    site: Site,
    broker: BrokerProcess,
    url: String,
}

impl Web {
    fn start(protocol: &str, lines: &str) -> Self {
        let site = Site::new();
        let broker = BrokerProcess::start(&mut serve(&site, &format!("listeners={protocol}://127.0.0.1:0\n{lines}")));
        let log = site.pki.read("log");
        let url = log.split_once("the console is at ").unwrap().1.split_whitespace().next().unwrap().to_owned();
        Self { site, broker, url }
    }

    fn tls(&self, lines: &str) -> Security {
        self.site.security("SSL", lines).unwrap()
    }

    /// The whole reply, which is empty if the connection failed.
    async fn get(&self, security: &Security, path: &str, authorization: &str) -> String {
        let address = self.url.split_once("://").unwrap().1;
        let Ok(connection) = security.secure(TcpStream::connect(address).await.unwrap(), address, "").await else {
            return String::new();
        };
        let header =
            if authorization.is_empty() { String::new() } else { format!("Authorization: {authorization}\r\n") };
        let (mut stream, mut reply) = (connection.into_stream(), String::new());
        let _ = stream.write_all(format!("GET {path} HTTP/1.0\r\n{header}\r\n").as_bytes()).await;
        let _ = stream.read_to_string(&mut reply).await;
        reply
    }

    async fn status(&self, security: &Security, path: &str, authorization: &str) -> u16 {
        self.get(security, path, authorization).await.split(' ').nth(1).map_or(0, |status| status.parse().unwrap())
    }

    async fn assert_only_health_is_open(&self, security: &Security, authorization: &str, refusal: u16) {
        for path in GUARDED {
            assert_eq!(self.status(security, path, authorization).await, refusal, "{path} with {authorization:?}");
        }
        for path in ["/healthz", "/readyz"] {
            assert_eq!(self.status(security, path, authorization).await, 200, "{path}");
        }
    }
}

fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

#[tokio::test]
async fn sasl_users_log_in_over_tls_alone() {
    let web = Web::start("SASL_SSL", &format!("{TLS}{SASL}{AUTHORIZER}super.users=User:alice;User:carol"));
    let (tls, alice) = (web.tls(""), basic("alice", PASSWORD));
    assert!(web.url.starts_with("https://"));
    web.assert_only_health_is_open(&Security::default(), &alice, 403).await;
    let expired = format!("Bearer {}", web.site.issuer.token(json!({"exp": 1})));
    for authorization in ["", &basic("alice", "wrong"), &basic("alice", ""), "Basic !", "Digest x", &expired] {
        web.assert_only_health_is_open(&tls, authorization, 401).await;
    }
    // On a listener with SASL, a certificate names nobody.
    web.assert_only_health_is_open(&web.tls("ssl.keystore.location=@alice.pem"), "", 401).await;
    let challenge = web.get(&tls, "/", "").await;
    assert!(challenge.contains("www-authenticate: Basic realm") && challenge.contains("www-authenticate: Bearer"));
    for authorization in [&alice, &format!("bearer {}", web.site.issuer.token(json!({})))] {
        assert_eq!(web.status(&tls, "/api/v1/cluster", authorization).await, 200);
    }
    assert_eq!(web.status(&tls, "/", &basic("bob", "hush-b")).await, 200);
    assert_eq!(web.status(&tls, "/api/v1/groups/any", &basic("bob", "hush-b")).await, 403);

    let mut admin =
        web.site.connect(web.broker.bootstrap(), "SASL_SSL", &login("PLAIN", "alice", PASSWORD)).await.unwrap();
    for (password, earlier) in [("one", "none"), ("two", "one")] {
        assert_eq!(alter(&mut admin, vec![upsertion("carol", password)], &[]).await, [0]);
        for (tried, status) in [(earlier, 401), (password, 200), (password, 200), (earlier, 401)] {
            assert_eq!(web.status(&tls, "/metrics", &basic("carol", tried)).await, status);
        }
    }
}

#[tokio::test]
async fn a_certificate_is_a_login_where_the_listener_takes_it_for_one() {
    let web =
        Web::start("SSL", &format!("{TLS}{AUTHORIZER}ssl.client.auth=required\nsuper.users=User:CN=alice,O=Shop"));
    web.assert_only_health_is_open(&web.tls(""), "", 401).await;
    let foreign = Pki::new();
    for (path, status) in [("@alice.pem", 404), ("@broker.pem", 403), (&foreign.path("alice.pem"), 0)] {
        assert_eq!(
            web.status(&web.tls(&format!("ssl.keystore.location={path}")), "/api/v1/groups/any", "").await,
            status
        );
    }
}

#[tokio::test]
async fn sasl_without_a_certificate_leaves_only_the_health_checks() {
    let web = Web::start("SASL_PLAINTEXT", SASL);
    web.assert_only_health_is_open(&Security::default(), &basic("alice", PASSWORD), 403).await;
    assert!(web.get(&Security::default(), "/", "").await.contains("ssl.keystore.location"));

    let web = Web::start("SASL_PLAINTEXT", &format!("{SASL}listener.name.http.ssl.keystore.location=@broker.pem"));
    assert_eq!(web.status(&web.tls(""), "/metrics", &basic("alice", PASSWORD)).await, 200);
}

#[tokio::test]
async fn a_password_is_not_enough_where_a_certificate_is_required_too() {
    for (listener, refusal) in [("sasl_ssl", 401), ("http", 0)] {
        let web = Web::start("SASL_SSL", &format!("{TLS}{SASL}listener.name.{listener}.ssl.client.auth=required"));
        let (certified, alice) = (web.tls("ssl.keystore.location=@alice.pem"), basic("alice", PASSWORD));
        assert_eq!(web.status(&web.tls(""), "/metrics", &alice).await, refusal, "{listener}");
        assert_eq!(web.status(&certified, "/metrics", "").await, 401, "{listener}");
        assert_eq!(web.status(&certified, "/metrics", &alice).await, 200, "{listener}");
    }
}

#[test]
fn a_controller_with_an_open_listener_is_no_way_around_the_brokers() {
    let site = Site::new();
    let login = format!("{SASL}listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT");
    let acls = format!("{AUTHORIZER}super.users=User:ANONYMOUS");
    for (brokers_lines, wanted, words) in [("", 200, ""), (&login, 403, "need a login"), (&acls, 403, "an authorizer")]
    {
        let mut cluster = Cluster::new(BINARY, &[Roles::Controller, Roles::Broker]);
        cluster.set("kohort.shards", "1").set("kohort.cluster", "true").start(&[1]);
        let url = cluster.process(1).url().to_owned();
        let ask = |path: &str| kohort_tests::http::get(&format!("{url}{path}"), &[]);
        assert_eq!(ask("/api/v1/topics").0, 503, "no broker has said what it needs");
        site.settings(brokers_lines).iter().for_each(|(name, value)| _ = cluster.set(name, value));
        cluster.start(&[2]);
        // A change waits only for the brokers to know of it, so the controller may not have the offsets topic yet.
        let too_soon = |status| status == 503 || (status, wanted) == (404, 200);
        for path in ["/api/v1/topics", "/api/v1/topics/__consumer_offsets/records", "/api/v1/groups", "/metrics"] {
            let (status, body) = wait_for("the broker's word", || Some(ask(path)).filter(|reply| !too_soon(reply.0)));
            assert!(status == wanted && body.contains(words), "{path}: {status} {body}");
        }
        cluster.kill(2);
        assert_eq!([ask("/metrics").0, ask("/healthz").0], [wanted, 200]);
    }
}
