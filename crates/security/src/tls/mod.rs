//! TLS on rustls and ring.

mod client;
mod names;
mod reload;
mod server;
mod stores;
mod trust;

use std::sync::Arc;

use anyhow::{Result, ensure};
pub use client::Connector;
use rustls::crypto::{CryptoProvider, ring};
use rustls::{CipherSuite, ConfigBuilder, ConfigSide, WantsVerifier, WantsVersions, version};
pub use server::{Acceptor, Refused};
pub use stores::authorities;

use crate::Config;

/// The most that one write encrypts before it goes to the socket.
pub const WRITE_BYTES: usize = 256 << 10;

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but it is small and needs only a C compiler")]
pub fn provider() -> CryptoProvider {
    ring::default_provider()
}

/// The start of either end's configuration: its versions and cipher suites.
fn builder<Side: ConfigSide>(
    config: &Config,
    start: fn(Arc<CryptoProvider>) -> ConfigBuilder<Side, WantsVersions>,
) -> Result<ConfigBuilder<Side, WantsVerifier>> {
    let name = |suite: CipherSuite| suite.as_str().unwrap_or_default().replace("TLS13_", "TLS_");
    let mut provider = provider();
    let suites = &mut provider.cipher_suites;
    // AES-128 is the fastest by a fifth.
    suites.sort_by_key(|suite| !name(suite.suite()).contains("AES_128"));
    if config.get("ssl.cipher.suites").is_some() {
        let known = std::mem::take(suites);
        let find = |wanted: &str| known.iter().find(|suite| name(suite.suite()).eq_ignore_ascii_case(wanted));
        suites.extend(config.list("ssl.cipher.suites").filter_map(find));
        let known: Vec<_> = known.iter().map(|suite| name(suite.suite())).collect();
        ensure!(!suites.is_empty(), "ssl.cipher.suites must name one of {}", known.join(", "));
    }
    let is_enabled = |name: &str| {
        let mut listed = config.list("ssl.enabled.protocols").peekable();
        listed.peek().is_none() || listed.any(|listed| listed.eq_ignore_ascii_case(name))
    };
    let versions = [("TLSv1.3", &version::TLS13), ("TLSv1.2", &version::TLS12)].into_iter();
    let versions: Vec<_> = versions.filter(|(name, _)| is_enabled(name)).map(|(_, version)| version).collect();
    let is_usable = suites.iter().any(|suite| versions.contains(&suite.version()));
    ensure!(is_usable, "ssl.enabled.protocols must name TLSv1.3 or TLSv1.2, and ssl.cipher.suites a suite for it");
    Ok(start(provider.into()).with_protocol_versions(&versions)?)
}
