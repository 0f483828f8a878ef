//! Where a client gets its bearer tokens, under Java's settings or librdkafka's.

use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use encoding_rs::UTF_8;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::jaas::Options;
use crate::Config;
use crate::http::Source;

const URL: &str = "sasl.oauthbearer.token.endpoint.url";
/// Connections that are opened together share a token.
const REUSE: Duration = Duration::from_secs(1);

pub(super) enum Tokens {
    File(Source),
    /// OAuth's grant for client credentials.
    Provider {
        source: Source,
        authorization: String,
        scope: Option<String>,
        last: Mutex<Option<(Instant, String)>>,
    },
    Unsigned {
        user: String,
    },
}

impl Tokens {
    pub fn new(config: &Config, options: &Options) -> Result<Self> {
        let find = |settings: &[&str], option: &str| {
            let setting = settings.iter().find_map(|name| config.get(&format!("sasl.oauthbearer.{name}")));
            setting.or(options.get(option).map(String::as_str)).map(str::to_owned)
        };
        let Some(url) = config.get(URL) else {
            let mut pairs = config.get("sasl.oauthbearer.config").unwrap_or_default().split_whitespace();
            let user = pairs.find_map(|pair| pair.strip_prefix("principal=")).map(str::to_owned);
            let user = user.or_else(|| find(&[], "unsecuredLoginStringClaim_sub"));
            return Ok(Self::Unsigned { user: user.with_context(|| format!("OAUTHBEARER needs {URL}"))? });
        };
        let renamed = config.get("https.ca.location").map(|path| ("ssl.ca.location", path));
        let source = Source::new(URL, url, options.iter().collect::<Config>().with(renamed))?;
        if source.path().is_some() {
            return Ok(Self::File(source));
        }
        let id = find(&["client.credentials.client.id", "client.id"], "clientId");
        let secret = find(&["client.credentials.client.secret", "client.secret"], "clientSecret");
        let (id, secret) = id
            .zip(secret)
            .with_context(|| format!("{URL} needs sasl.oauthbearer.client.credentials.client.id and .client.secret"))?;
        let authorization = basic(&id, &secret);
        Ok(Self::Provider { source, authorization, scope: find(&["scope"], "scope"), last: Mutex::default() })
    }

    pub async fn next(&self) -> Result<String> {
        match self {
            Self::Unsigned { user } => {
                let now = UNIX_EPOCH.elapsed()?.as_secs();
                let parts = [json!({"alg": "none"}), json!({"sub": user, "iat": now, "exp": now + 3600})];
                Ok(parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()) + ".").concat())
            }
            Self::File(source) => {
                let bytes = source.get().with_context(|| format!("cannot read the token at {URL}"))?;
                Ok(UTF_8.decode(&bytes).0.trim().to_owned())
            }
            Self::Provider { source, authorization, scope, last } => {
                let mut last = last.lock().await;
                if let Some((_, token)) = last.as_ref().filter(|(at, _)| at.elapsed() < REUSE) {
                    return Ok(token.clone());
                }
                let (source, authorization, scope) = (source.clone(), authorization.clone(), scope.clone());
                let asked = tokio::task::spawn_blocking(move || ask(&source, &authorization, scope.as_deref()));
                let token = asked.await?.with_context(|| format!("cannot get a token from {URL}"))?;
                Ok(last.insert((Instant::now(), token)).1.clone())
            }
        }
    }
}

pub(super) fn basic(user: &str, password: &str) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")))
}

fn ask(source: &Source, authorization: &str, scope: Option<&str>) -> Result<String> {
    let mut form = vec![("grant_type", "client_credentials")];
    form.extend(scope.map(|scope| ("scope", scope)));
    let reply: Value = serde_json::from_slice(&source.post(authorization, &form)?).unwrap_or_default();
    Ok(reply["access_token"].as_str().context("its reply has no access_token")?.to_owned())
}
