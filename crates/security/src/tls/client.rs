//! A client's end of TLS.

use std::io;
use std::sync::Arc;

use anyhow::Result;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use rustls::sign::SingleCertAndKey;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::names::{Rules, distinguished_name};
use super::reload::Reloading;
use super::trust::{OfServers, Trust, parse};
use super::{WRITE_BYTES, stores};
use crate::stream::ReadAhead;
use crate::{Config, Stream};

pub struct Connector(Reloading<ClientConfig>);

impl Connector {
    pub fn new(config: &Config) -> Result<Self> {
        Reloading::new(config, load).map(Self)
    }

    /// `address` is the `host:port` that `socket` leads to.
    pub async fn connect(&self, socket: TcpStream, address: &str) -> io::Result<Stream> {
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
        let host = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let handshake = TlsConnector::from(self.config())
            .connect_with(host, ReadAhead::new(socket), |session| session.set_buffer_limit(Some(WRITE_BYTES)));
        Ok(Stream::encrypted(handshake.await?))
    }

    /// For another library's connections.
    pub fn config(&self) -> Arc<ClientConfig> {
        self.0.current()
    }

    /// The principal that a listener with the same settings would take this client for.
    pub fn own_principal(config: &Config) -> Result<Option<String>> {
        let Some(identity) = stores::identity(config)? else { return Ok(None) };
        let name = distinguished_name(parse(identity.end_entity_cert()?)?.subject());
        Ok(Rules::parse(config.get("ssl.principal.mapping.rules"))?.apply(&name).as_deref().map(crate::principal))
    }
}

fn load(config: &Config) -> Result<ClientConfig> {
    let checks_issuer = !config.is("enable.ssl.certificate.verification", "false");
    let identification = config.get_even_empty("ssl.endpoint.identification.algorithm").unwrap_or("https");
    let checks_name = checks_issuer && !identification.is_empty() && !identification.eq_ignore_ascii_case("none");
    let verifier = OfServers { trust: Trust::new(stores::authorities(config)?), checks_issuer, checks_name };
    let builder = super::builder(config, ClientConfig::builder_with_provider)?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match stores::identity(config)? {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    })
}
