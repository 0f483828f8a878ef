//! An identity provider's public keys (RFC 7517). They are fetched when a login finds them stale.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use encoding_rs::UTF_8;
use parking_lot::Mutex;
use ring::signature::{self, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use serde::Deserialize;

use super::jwt::decode;
use crate::http::Source;

/// Tokens that name unknown keys make no more fetches than one in this time.
const MIN_INTERVAL: Duration = Duration::from_secs(1);
/// How long a login whose key is known waits for a slow provider to withdraw it.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Key {
    kid: Option<String>,
    kty: String,
    alg: Option<String>,
    r#use: Option<String>,
    crv: String,
    n: String,
    e: String,
    x: String,
    y: String,
}

impl Key {
    fn fits(&self, id: Option<&str>) -> bool {
        id.is_none() || self.kid.as_deref() == id
    }

    /// No algorithm with a shared secret is among these, and neither is `none`.
    fn verify(&self, algorithm: &str, message: &[u8], signed: &[u8]) -> Option<()> {
        let rsa = |parameters| {
            let (n, e) = (decode(&self.n)?, decode(&self.e)?);
            // Java writes a sign byte.
            RsaPublicKeyComponents { n: n.strip_prefix(&[0]).unwrap_or(&n), e: &e }
                .verify(parameters, message, signed)
                .ok()
        };
        let curve = |algorithm: &'static dyn VerificationAlgorithm, prefix: &[u8]| {
            let point = [prefix, &decode(&self.x)?, &decode(&self.y)?].concat();
            UnparsedPublicKey::new(algorithm, point).verify(message, signed).ok()
        };
        match (algorithm, &*self.kty, &*self.crv) {
            _ if self.alg.as_ref().is_some_and(|only| only != algorithm) => None,
            ("RS256", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA256),
            ("RS384", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA384),
            ("RS512", "RSA", _) => rsa(&signature::RSA_PKCS1_2048_8192_SHA512),
            ("PS256", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA256),
            ("PS384", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA384),
            ("PS512", "RSA", _) => rsa(&signature::RSA_PSS_2048_8192_SHA512),
            ("ES256", "EC", "P-256") => curve(&signature::ECDSA_P256_SHA256_FIXED, &[4]),
            ("ES384", "EC", "P-384") => curve(&signature::ECDSA_P384_SHA384_FIXED, &[4]),
            ("EdDSA" | "Ed25519", "OKP", "Ed25519") => curve(&signature::ED25519, &[]),
            _ => None,
        }
    }
}

pub(super) struct KeySet {
    source: Source,
    refresh: Duration,
    known: Mutex<Known>,
    fetching: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Known {
    keys: Arc<Vec<Key>>,
    fetched: Option<Instant>,
    tried: Option<Instant>,
}

impl KeySet {
    /// A file must be there now. A server may start later than the broker.
    pub fn new(source: Source, refresh: Duration) -> Result<Arc<Self>> {
        let is_file = source.path().is_some();
        let keys = if is_file { fetch(&source)?.into() } else { Arc::default() };
        let refresh = if is_file { Duration::ZERO } else { refresh };
        Ok(Arc::new(Self {
            source,
            refresh,
            known: Known { keys, ..Known::default() }.into(),
            fetching: Arc::default(),
        }))
    }

    pub async fn has_signed(self: &Arc<Self>, id: Option<&str>, algorithm: &str, message: &str, signed: &[u8]) -> bool {
        let is_known = self.known.lock().keys.iter().any(|key| key.fits(id));
        if !is_known {
            self.refresh(false).await;
        } else if self.is_due(true) {
            let _ = tokio::time::timeout(PATIENCE, self.refresh(true)).await;
        }
        let keys = self.known.lock().keys.clone();
        keys.iter().any(|key| key.fits(id) && key.verify(algorithm, message.as_bytes(), signed).is_some())
    }

    fn is_due(&self, is_known: bool) -> bool {
        let known = self.known.lock();
        let is_older = |then: Option<Instant>, age| then.is_none_or(|then| then.elapsed() >= age);
        is_older(known.tried, MIN_INTERVAL) && (!is_known || is_older(known.fetched, self.refresh))
    }

    /// The fetch goes on if the caller stops waiting.
    async fn refresh(self: &Arc<Self>, is_known: bool) {
        let (turn, this) = (self.fetching.clone().lock_owned().await, self.clone());
        if !self.is_due(is_known) {
            return;
        }
        let fetch = tokio::task::spawn_blocking(move || {
            let (fetched, now, _turn) = (fetch(&this.source), Some(Instant::now()), turn);
            let known = &mut *this.known.lock();
            known.tried = now;
            match fetched {
                Ok(keys) => (known.keys, known.fetched) = (keys.into(), now),
                Err(error) => tracing::warn!("{error:#}"),
            }
        });
        let _ = fetch.await;
    }
}

fn fetch(source: &Source) -> Result<Vec<Key>> {
    #[derive(Deserialize)]
    struct Set {
        keys: Vec<Key>,
    }
    let read = || {
        let set = serde_json::from_str(&UTF_8.decode(&source.get()?).0);
        let Set { mut keys } = set.ok().context("it is not a JSON Web Key Set")?;
        keys.retain(|key| key.r#use.as_ref().is_none_or(|purpose| purpose == "sig"));
        ensure!(keys.len() <= 1000, "it has over 1000 keys");
        Ok(keys)
    };
    read().context("cannot get the keys at sasl.oauthbearer.jwks.endpoint.url")
}
