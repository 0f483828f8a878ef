//! A client of the HTTP API.

mod tls;

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kohort_security::Config;
use kohort_security::sasl::Credentials;
use serde::de::DeserializeOwned;
use ureq::RequestBuilder;
use ureq::http::{StatusCode, Uri};
use ureq::typestate::WithoutBody;
use ureq::unversioned::resolver::DefaultResolver;
use ureq::unversioned::transport::{Connector, TcpConnector};

use super::{DEFAULT_URL, Properties};

const MAX_REPLY_BYTES: u64 = 1 << 30;

/// An answer that is not a success.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Rejected {
    pub status: u16,
    pub message: String,
}

pub struct Http {
    agent: ureq::Agent,
    /// Without a slash at its end.
    url: String,
    credentials: Option<Credentials>,
}

impl Http {
    /// `timeout` is for each request, whole.
    pub fn new(url: &str, command_config: Option<&Path>, timeout: Duration) -> Result<Self> {
        ensure!(!url.contains('@'), "a password does not belong in --url: put it in a file for --command-config");
        let url = url.trim().trim_end_matches('/');
        let url = if url.contains("://") { url.to_owned() } else { format!("http://{url}") };
        let uri: Uri = url.parse().with_context(|| format!("{url:?} is not a URL such as {DEFAULT_URL}"))?;
        let settings = Config::from_iter(Properties::read(command_config, &[])?.0);
        let (protocol, is_https) = (settings.protocol()?, uri.scheme_str() == Some("https"));
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        ensure!(
            is_https || is_local || !(protocol.has_tls && protocol.has_sasl),
            "--command-config asks for TLS, and {url} would send its password in the clear: use https://"
        );
        let tls = is_https.then(|| kohort_security::tls::Connector::new(&settings)).transpose()?;
        let connector = ().chain(TcpConnector::default()).chain(tls::Tls(tls.map(|tls| tls.config())));
        // A redirect could take the credentials elsewhere.
        let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
        let config = config.timeout_global(Some(timeout)).build();
        let credentials = protocol.has_sasl.then(|| Credentials::of_client(&settings)).transpose()?;
        Ok(Self { agent: ureq::Agent::with_parts(config, connector, DefaultResolver::default()), url, credentials })
    }

    /// `path` follows `/api/v1/`.
    pub async fn get<T: DeserializeOwned>(&self, path: &str, query: &[(&str, &str)]) -> Result<T> {
        let request = self.agent.get(format!("{}/api/v1/{path}", self.url)).query_pairs(query.iter().copied());
        let request = match &self.credentials {
            Some(credentials) => request.header("Authorization", credentials.authorization().await?),
            None => request,
        };
        let body = self.answer(request).await?;
        serde_json::from_slice(&body).with_context(|| format!("{} did not answer as this Kohort would", self.url))
    }

    /// Fails unless `/readyz` says that the broker is ready.
    pub async fn check_ready(&self) -> Result<()> {
        self.answer(self.agent.get(format!("{}/readyz", self.url))).await.map(drop)
    }

    async fn answer(&self, request: RequestBuilder<WithoutBody>) -> Result<Vec<u8>> {
        #[derive(serde::Deserialize)]
        struct Failure {
            error: String,
        }
        let answer = tokio::task::spawn_blocking(|| {
            let mut response = request.call()?;
            Ok((response.status(), response.body_mut().with_config().limit(MAX_REPLY_BYTES).read_to_vec()?))
        });
        let (url, advice) = (&self.url, "See that a Kohort runs, and that --url names its kohort.http.listener");
        let (status, body): (StatusCode, _) = answer.await?.map_err(|error: ureq::Error| match error {
            ureq::Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData => {
                anyhow!("TLS with {url} failed: {error}. --command-config says whom to trust")
            }
            error => anyhow!("no answer from {url}: {error}. {advice}"),
        })?;
        if status.is_success() {
            return Ok(body);
        }
        let message = match serde_json::from_slice::<Failure>(&body) {
            _ if status == StatusCode::UNAUTHORIZED && self.credentials.is_some() => {
                format!("{url} refused the credentials in --command-config")
            }
            _ if status == StatusCode::UNAUTHORIZED => format!("{url} wants a login. Give one with --command-config"),
            Ok(failure) => failure.error,
            Err(_) => bail!("{url} answered {status}. {advice}"),
        };
        bail!(Rejected { status: status.as_u16(), message })
    }
}
