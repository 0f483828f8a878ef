//! OAUTHBEARER.

use std::sync::{Arc, Mutex};

use kohort_tests::eventually;
use kohort_tests::records::now_ms;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P384_SHA384_FIXED_SIGNING as ES384, EcdsaKeyPair, Ed25519KeyPair, KeyPair};
use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::fixture::*;
use crate::pki::{claims, encode};

const PROTOCOL: &str = "SASL_PLAINTEXT";

fn unsigned() -> String {
    format!("{}.{}.", encode(r#"{"alg":"none"}"#), claims(json!({})))
}

#[tokio::test]
async fn a_token_needs_its_signature_issuer_audience_and_time() {
    let site = Site::new();
    let broker = site.broker(PROTOCOL, &format!("{AUTHORIZER}super.users=User:alice"));
    let (address, token, now) = (broker.bootstrap_servers(), |changes| site.issuer.token(changes), now_ms() / 1000);
    for (changes, is_alice) in [(json!({}), true), (json!({"aud": "kafka", "sub": "bob"}), false)] {
        let mut connection = site.connect(address, PROTOCOL, &site.bearer(&token(changes))).await.unwrap();
        assert_eq!(is_super_user(&mut connection).await, is_alice);
    }
    let good = token(json!({"sub": "bob"}));
    let [header, _, signature] = good.split('.').collect::<Vec<_>>()[..] else { panic!() };
    for bad in [
        token(json!({"exp": now - 1})),
        token(json!({"exp": null})),
        token(json!({"exp": "never"})),
        token(json!({"nbf": now + 3000})),
        token(json!({"iss": "other"})),
        token(json!({"iss": null})),
        token(json!({"aud": "web"})),
        token(json!({"aud": null})),
        token(json!({"sub": null})),
        token(json!({"iat": null})),
        Issuer::new("first").token(json!({})),
        format!("{header}.{}.{signature}", claims(json!({}))),
        format!("{header}.{}.", claims(json!({}))),
        unsigned(),
        "junk".to_owned(),
    ] {
        let denial = site.denial(address, PROTOCOL, &site.bearer(&bad)).await;
        assert!(denial.contains(r#"{"status":"invalid_token"} (SASL_AUTHENTICATION_FAILED)"#), "{denial}");
    }
}

#[tokio::test]
async fn rsa_keys_and_another_claim_for_the_name_work() {
    let site = Site::new();
    let modulus =
        site.pki.run("openssl genrsa -out rsa.key 2048; openssl rsa -in rsa.key -RSAPublicKey_out -outform DER");
    let key = json!({"kty": "RSA", "use": "sig", "n": encode(&modulus[9..265]), "e": "AQAB"});
    site.pki.write("jwks.json", json!({"keys": [key]}).to_string());
    let broker =
        site.broker(PROTOCOL, &format!("{AUTHORIZER}super.users=User:app\nsasl.oauthbearer.sub.claim.name=azp"));
    for algorithm in ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"] {
        let pss = "-sigopt rsa_padding_mode:pss -sigopt rsa_pss_saltlen:digest";
        let options = format!("-sha{} {}", &algorithm[2..], if algorithm.starts_with("PS") { pss } else { "" });
        let message = format!("{}.{}", encode(json!({"alg": algorithm}).to_string()), claims(json!({"azp": "app"})));
        let signature = site.pki.run(&format!("printf %s {message} | openssl dgst {options} -sign rsa.key"));
        let lines = site.bearer(&format!("{message}.{}", encode(signature)));
        assert!(is_super_user(&mut site.connect(broker.bootstrap_servers(), PROTOCOL, &lines).await.unwrap()).await);
    }
}

#[tokio::test]
async fn keys_on_p384_and_ed25519_work() {
    let (site, random) = (Site::new(), SystemRandom::new());
    let p384 = EcdsaKeyPair::generate_pkcs8(&ES384, &random).unwrap();
    let p384 = EcdsaKeyPair::from_pkcs8(&ES384, p384.as_ref(), &random).unwrap();
    let edwards = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
    let (x, y) = p384.public_key().as_ref()[1..].split_at(48);
    let keys = json!({"keys": [
        {"kty": "EC", "crv": "P-384", "kid": "ES384", "x": encode(x), "y": encode(y)},
        {"kty": "OKP", "crv": "Ed25519", "kid": "EdDSA", "x": encode(edwards.public_key())},
    ]});
    site.pki.write("jwks.json", keys.to_string());
    let broker = site.broker(PROTOCOL, "");
    for algorithm in ["ES384", "EdDSA"] {
        let header = encode(json!({"alg": algorithm, "kid": algorithm}).to_string());
        let message = format!("{header}.{}", claims(json!({})));
        let signature = match algorithm {
            "ES384" => p384.sign(&random, message.as_bytes()).unwrap(),
            _ => edwards.sign(message.as_bytes()),
        };
        let lines = site.bearer(&format!("{message}.{}", encode(signature)));
        site.connect(broker.bootstrap_servers(), PROTOCOL, &lines).await.unwrap();
    }
}

#[tokio::test]
async fn a_connection_ends_with_its_token() {
    let site = Site::new();
    let broker = site.broker(PROTOCOL, "");
    let mut connection = eventually("a login in time", async || {
        let lines = site.bearer(&site.issuer.token(json!({"exp": now_ms() as f64 / 1000.0 + 1.0})));
        site.connect(broker.bootstrap_servers(), PROTOCOL, &lines).await.ok()
    })
    .await;
    eventually("the token to expire", async || (!is_open(&mut connection).await).then_some(())).await;
}

#[tokio::test]
async fn unsigned_tokens_are_taken_only_when_asked_for_by_name() {
    let site = Site::new();
    let lines =
        "sasl.oauthbearer.jwks.endpoint.url=\nsasl.oauthbearer.expected.issuer=\nsasl.oauthbearer.expected.audience=\n";
    let refusal = site.try_broker(PROTOCOL, &format!("{SASL}{lines}")).err().unwrap();
    let class = refusal.rsplit(' ').next().unwrap();
    let broker = site.broker(
        PROTOCOL,
        &format!("{lines}listener.name.sasl_plaintext.oauthbearer.sasl.server.callback.handler.class={class}"),
    );
    let client = "sasl.mechanism=OAUTHBEARER\nsasl.jaas.config=M required unsecuredLoginStringClaim_sub=\"joe\";";
    site.connect(broker.bootstrap_servers(), PROTOCOL, client).await.unwrap();
}

/// Serves `/keys`, and a token to the client `app`. Gives its address.
async fn provider(issuer: Arc<Mutex<Issuer>>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((mut socket, _)) = listener.accept().await {
            let mut request = String::new();
            let is_whole = |request: &str| {
                request.ends_with(if request.starts_with("GET") { "\r\n\r\n" } else { "=client_credentials" })
            };
            while !is_whole(&request) {
                request.push(socket.read_u8().await.unwrap().into());
            }
            let (status, body) = match request.contains("Basic YXBwOmh1c2g=") {
                _ if request.starts_with("GET /keys") => (200, issuer.lock().unwrap().key_set()),
                true => (200, json!({"access_token": issuer.lock().unwrap().token(json!({}))}).to_string()),
                false => (401, String::new()),
            };
            let reply =
                format!("HTTP/1.1 {status} \r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}", body.len());
            socket.write_all(reply.as_bytes()).await.unwrap();
        }
    });
    address
}

#[tokio::test]
async fn a_providers_keys_are_followed_as_they_change() {
    let (site, issuer) = (Site::new(), Arc::new(Mutex::new(Issuer::new("old"))));
    let provider = provider(issuer.clone()).await;
    let url = format!("sasl.oauthbearer.jwks.endpoint.url=http://{provider}/keys\n");
    let [seldom, often] = ["3600000", "1"]
        .map(|ms| site.broker(PROTOCOL, &format!("{url}sasl.oauthbearer.jwks.endpoint.refresh.ms={ms}")));
    let client = |secret: &str| {
        format!(
            "sasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=http://{provider}/token\n\
             sasl.jaas.config=M required clientId=\"app\" clientSecret=\"{secret}\";"
        )
    };
    let old = site.bearer(&issuer.lock().unwrap().token(json!({})));
    site.connect(seldom.bootstrap_servers(), PROTOCOL, &client("hush")).await.unwrap();
    site.connect(often.bootstrap_servers(), PROTOCOL, &old).await.unwrap();
    assert!(site.denial(seldom.bootstrap_servers(), PROTOCOL, &client("wrong")).await.contains("401"));

    *issuer.lock().unwrap() = Issuer::new("new");
    eventually("the new key", async || site.connect(seldom.bootstrap_servers(), PROTOCOL, &client("hush")).await.ok())
        .await;
    eventually("the old key to go", async || site.connect(often.bootstrap_servers(), PROTOCOL, &old).await.err()).await;
}
