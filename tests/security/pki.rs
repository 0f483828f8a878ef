//! An authority, the certificates that it signs, and an identity provider's tokens.

use std::fs;
use std::process::Command;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use kohort_tests::records::now_ms;
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING as ES256, EcdsaKeyPair, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

pub const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// A directory with `ca.crt`, and `NAME.key`, `NAME.crt` and both in `NAME.pem` for `broker` and `alice`.
pub struct Pki(TempDir);

impl Pki {
    pub fn new() -> Self {
        let pki = Self(TempDir::new().unwrap());
        pki.run(&format!("openssl req -x509 {NEW_KEY} -keyout ca.key -out ca.crt -subj /CN=authority"));
        pki.write("hosts", "subjectAltName=DNS:localhost,IP:127.0.0.1");
        pki.issue("broker", "/CN=broker", "");
        pki.issue("alice", "/O=Shop/CN=alice", "");
        pki
    }

    /// `options` are for `openssl x509`, and may overrule the usual ones.
    pub fn issue(&self, name: &str, subject: &str, options: &str) {
        self.run(&format!(
            "openssl req {NEW_KEY} -keyout {name}.key -out {name}.csr -utf8 -subj '{subject}' && \
             openssl x509 -req -in {name}.csr -CA ca.crt -CAkey ca.key -extfile hosts -out {name}.crt {options} && \
             cat {name}.key {name}.crt >new && mv new {name}.pem"
        ));
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> Vec<u8> {
        let output = Command::new("sh").args(["-ec", script]).current_dir(&self.0).output().unwrap();
        let said = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        assert!(output.status.success(), "{script}: {said:?}");
        output.stdout
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// All at once. Gives the path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        fs::write(self.path("new"), contents).unwrap();
        fs::rename(self.path("new"), self.path(name)).unwrap();
        self.path(name)
    }
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64.encode(bytes)
}

/// The claims of a good token for alice, with `changes`. A null takes a claim away.
pub fn claims(changes: Value) -> String {
    let now = now_ms() / 1000;
    let mut claims = json!({"sub": "alice", "iss": "provider", "aud": ["web", "kafka"], "iat": now, "exp": now + 3600});
    let all = claims.as_object_mut().unwrap();
    all.extend(changes.as_object().unwrap().clone());
    all.retain(|_, value| !value.is_null());
    encode(claims.to_string())
}

pub struct Issuer {
    id: &'static str,
    key: EcdsaKeyPair,
}

impl Issuer {
    pub fn new(id: &'static str) -> Self {
        let key = EcdsaKeyPair::generate_pkcs8(&ES256, &SystemRandom::new()).unwrap();
        Self { id, key: EcdsaKeyPair::from_pkcs8(&ES256, key.as_ref(), &SystemRandom::new()).unwrap() }
    }

    pub fn key_set(&self) -> String {
        let (x, y) = self.key.public_key().as_ref()[1..].split_at(32);
        json!({"keys": [{"kty": "EC", "crv": "P-256", "kid": self.id, "x": encode(x), "y": encode(y)}]}).to_string()
    }

    pub fn token(&self, changes: Value) -> String {
        let message = format!("{}.{}", encode(json!({"alg": "ES256", "kid": self.id}).to_string()), claims(changes));
        format!("{message}.{}", encode(self.key.sign(&SystemRandom::new(), message.as_bytes()).unwrap()))
    }
}
