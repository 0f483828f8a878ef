//! Asking an identity provider for its keys or for a token. Every call blocks.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use crate::{Config, tls};

const TIMEOUT: Duration = Duration::from_secs(10);

/// A `file:`, `http:` or `https:` URL. It is never shown, since it may hold a secret.
#[derive(Clone)]
pub(crate) struct Source {
    url: String,
    /// Its trust store, if it has one, takes the place of the system's.
    trust: Config,
}

impl Source {
    pub fn new(setting: &str, url: &str, trust: Config) -> Result<Self> {
        let is_known = ["file:", "http://", "https://"].iter().any(|scheme| url.starts_with(scheme));
        ensure!(is_known, "{setting} must begin with https://, http:// or file:");
        Ok(Self { url: url.to_owned(), trust })
    }

    pub fn path(&self) -> Option<&str> {
        self.url.strip_prefix("file:").map(|path| path.strip_prefix("//").unwrap_or(path))
    }

    pub fn get(&self) -> Result<Vec<u8>> {
        match self.path() {
            Some(path) => crate::config::read_file(path),
            None => body(self.agent()?.get(&self.url).call()),
        }
    }

    pub fn post(&self, authorization: &str, form: &[(&str, &str)]) -> Result<Vec<u8>> {
        body(self.agent()?.post(&self.url).header("Authorization", authorization).send_form(form.iter().copied()))
    }

    fn agent(&self) -> Result<ureq::Agent> {
        let is_https = self.url.starts_with("https:");
        let roots = if is_https { tls::authorities(&self.trust)? } else { Vec::new() };
        let roots: Vec<_> = roots.iter().map(|root| Certificate::from_der(root).to_owned()).collect();
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(tls::provider().into())
            .root_certs(RootCerts::new_with_certs(&roots));
        let config = ureq::Agent::config_builder().tls_config(tls.build()).https_only(is_https).proxy(None);
        Ok(config.timeout_global(Some(TIMEOUT)).build().into())
    }
}

fn body(response: Result<ureq::http::Response<ureq::Body>, ureq::Error>) -> Result<Vec<u8>> {
    response.and_then(|mut response| response.body_mut().read_to_vec()).map_err(|error| match error {
        // These would quote the URL.
        ureq::Error::BadUri(_) | ureq::Error::RequireHttpsOnly(_) => {
            anyhow!("the URL is malformed, or leads off HTTPS")
        }
        error => error.into(),
    })
}
