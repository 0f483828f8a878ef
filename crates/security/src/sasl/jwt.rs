//! Checking a bearer token (RFC 7519). ring checks its signature: the JWT libraries need a provider installed for the
//! whole process, which an embedded broker must not do.

use std::sync::Arc;
use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Map, Value};

use super::Identity;
use super::jaas::Options;
use super::jwks::KeySet;
use crate::Config;
use crate::http::Source;

const JWKS_URL: &str = "sasl.oauthbearer.jwks.endpoint.url";
pub(super) const UNSECURED: &str = "OAuthBearerUnsecuredValidatorCallbackHandler";

pub(super) struct Validator {
    /// `None` takes unsigned tokens, and only those.
    keys: Option<Arc<KeySet>>,
    issuer: Option<String>,
    audiences: Vec<String>,
    user_claim: String,
    skew_ms: i64,
}

pub(super) fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD.decode(text.trim_end_matches('=')).ok()
}

impl Validator {
    pub fn new(config: &Config, options: &Options) -> Result<Self> {
        config.check_class("sasl.oauthbearer.jwt.validator.class", &["DefaultJwtValidator", "BrokerJwtValidator"])?;
        let is_unsecured =
            config.get("sasl.server.callback.handler.class").is_some_and(|class| class.ends_with(UNSECURED));
        let keys = match (config.get(JWKS_URL), is_unsecured) {
            (Some(url), false) => {
                let refresh =
                    Duration::from_millis(config.number("sasl.oauthbearer.jwks.endpoint.refresh.ms", 3_600_000)?);
                Some(KeySet::new(Source::new(JWKS_URL, url, options.iter().collect())?, refresh)?)
            }
            (None, true) => {
                tracing::warn!("OAUTHBEARER takes unsigned tokens, so anyone can log in as any user");
                None
            }
            (Some(_), true) => {
                bail!("{JWKS_URL} is for signed tokens, and {UNSECURED} for unsigned ones: leave one out")
            }
            (None, false) => bail!(
                "OAUTHBEARER needs {JWKS_URL}. To take unsigned tokens from anyone, as Kafka would, set \
                 sasl.server.callback.handler.class to {UNSECURED}"
            ),
        };
        let unsecured_claim = options.get("unsecuredValidatorPrincipalClaimName").filter(|_| is_unsecured);
        let user_claim = unsecured_claim.map(String::as_str).or(config.get("sasl.oauthbearer.sub.claim.name"));
        Ok(Self {
            keys,
            issuer: config.get("sasl.oauthbearer.expected.issuer").map(str::to_owned),
            audiences: config.list("sasl.oauthbearer.expected.audience").map(str::to_owned).collect(),
            user_claim: user_claim.unwrap_or("sub").to_owned(),
            skew_ms: 1000 * i64::from(config.number::<u32>("sasl.oauthbearer.clock.skew.seconds", 30)?),
        })
    }

    /// The error is for the log, and holds nothing of the token.
    pub async fn check(&self, token: &str) -> Result<Identity> {
        let object = |part| serde_json::from_slice::<Map<String, Value>>(&decode(part)?).ok();
        let parts = token.rsplit_once('.').and_then(|(message, signature)| {
            let (header, claims) = message.split_once('.')?;
            Some((message, object(header)?, object(claims)?, decode(signature)?))
        });
        let (message, header, claims, signature) = parts.context("its token is not a JWT")?;
        let algorithm = header.get("alg").and_then(Value::as_str).unwrap_or_default();
        ensure!(!header.contains_key("crit"), "its token has a critical extension");
        let Some(keys) = &self.keys else {
            ensure!(algorithm == "none" && signature.is_empty(), "its token is signed, and there are no keys");
            return self.check_claims(&claims);
        };
        let is_signed = keys.has_signed(header.get("kid").and_then(Value::as_str), algorithm, message, &signature);
        ensure!(is_signed.await, "its token is not signed by a key at {JWKS_URL}");
        ensure!(claims.contains_key("iat"), "its token has no iat");
        self.check_claims(&claims)
    }

    fn check_claims(&self, claims: &Map<String, Value>) -> Result<Identity> {
        let time_ms = |name| {
            let seconds =
                claims.get(name).map(|time| time.as_f64().with_context(|| format!("its token's {name} is no time")));
            seconds.transpose().map(|seconds| seconds.map(|seconds| (seconds * 1000.0) as i64))
        };
        let now_ms = UNIX_EPOCH.elapsed()?.as_millis() as i64;
        let expires_ms = time_ms("exp")?.context("its token has no exp")?;
        ensure!(expires_ms > now_ms, "its token has expired");
        ensure!(time_ms("nbf")?.is_none_or(|from| from <= now_ms + self.skew_ms), "its token is not valid yet");
        let is_issuer = |issuer: &String| claims.get("iss").is_some_and(|own| own == issuer);
        ensure!(self.issuer.as_ref().is_none_or(is_issuer), "its token is not from sasl.oauthbearer.expected.issuer");
        let is_expected = |audience: &Value| self.audiences.iter().any(|expected| audience == expected);
        // A token for some other service is no good here, even if this one has no name.
        let is_for_us = match claims.get("aud") {
            None => self.audiences.is_empty(),
            Some(Value::Array(audiences)) => audiences.iter().any(is_expected),
            Some(audience) => is_expected(audience),
        };
        ensure!(is_for_us, "its token's aud is not in sasl.oauthbearer.expected.audience");
        let user = claims.get(&self.user_claim).and_then(Value::as_str).map(str::trim).filter(|user| !user.is_empty());
        let user = user.with_context(|| format!("its token has no {}", self.user_claim))?;
        Ok(Identity { principal: crate::principal(user), expires_ms: Some(expires_ms) })
    }
}
