//! A listener's end of TLS.

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rustls::ServerConfig;
use rustls::server::NoServerSessionStorage;
use rustls::sign::SingleCertAndKey;
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::names::{Rules, distinguished_name};
use super::reload::Reloading;
use super::trust::{OfClients, Trust, parse};
use super::{WRITE_BYTES, stores};
use crate::stream::ReadAhead;
use crate::{Config, Stream};

pub struct Acceptor {
    server: Reloading<ServerConfig>,
    rules: Rules,
    /// Whether nobody gets in without a certificate.
    pub requires_certificate: bool,
    pub asks_for_certificate: bool,
}

/// A handshake that failed. Its connection closes when this is dropped.
pub struct Refused {
    /// `None` if the other end just left, as a health check does.
    pub reason: Option<String>,
    _connection: Box<dyn Send + Sync>,
}

impl Acceptor {
    pub fn new(config: &Config) -> Result<Self> {
        let rules = Rules::parse(config.get("ssl.principal.mapping.rules"))?;
        let is_required = client_auth(config)?;
        let (requires_certificate, asks_for_certificate) = (is_required == Some(true), is_required.is_some());
        Ok(Self { server: Reloading::new(config, load)?, rules, requires_certificate, asks_for_certificate })
    }

    /// Gives the principal of the client's certificate, if it showed one.
    pub async fn accept(&self, socket: TcpStream) -> Result<(Stream, Option<String>), Refused> {
        let handshake = TlsAcceptor::from(self.server.current())
            .accept_with(ReadAhead::new(socket), |session| session.set_buffer_limit(Some(WRITE_BYTES)));
        let stream = handshake.into_fallible().await.map_err(|(error, socket)| Refused {
            reason: (error.kind() == io::ErrorKind::InvalidData).then(|| {
                match error.get_ref().and_then(|it| it.downcast_ref()) {
                    Some(rustls::Error::InvalidMessage(_)) => "it does not speak TLS, and the listener does".to_owned(),
                    _ => format!("its TLS handshake failed: {error}"),
                }
            }),
            _connection: Box::new(socket),
        })?;
        let leaf = stream.get_ref().1.peer_certificates().and_then(<[_]>::first);
        let Some(name) = leaf.and_then(|leaf| Some(distinguished_name(parse(leaf).ok()?.subject()))) else {
            return Ok((Stream::encrypted(stream), None));
        };
        match self.rules.apply(&name) {
            Some(user) => Ok((Stream::encrypted(stream), Some(crate::principal(&user)))),
            None => Err(Refused {
                reason: Some(format!("none of ssl.principal.mapping.rules matches {name}")),
                _connection: Box::new(stream),
            }),
        }
    }
}

/// Whether a certificate is required, or `None` if none is asked for.
fn client_auth(config: &Config) -> Result<Option<bool>> {
    match &*config.get("ssl.client.auth").unwrap_or("none").to_ascii_lowercase() {
        "required" => Ok(Some(true)),
        "requested" => Ok(Some(false)),
        "none" => Ok(None),
        _ => bail!("ssl.client.auth must be required, requested or none"),
    }
}

fn load(config: &Config) -> Result<ServerConfig> {
    let identity = stores::identity(config)?
        .context("TLS needs ssl.keystore.location, or ssl.keystore.key and ssl.keystore.certificate.chain")?;
    let builder = super::builder(config, ServerConfig::builder_with_provider)?;
    let builder = match client_auth(config)? {
        None => builder.with_no_client_auth(),
        Some(is_required) => {
            // Java would fall back on the public authorities, and let in whoever has a certificate from any of them.
            let trusted = stores::trusted(config)?
                .context("ssl.client.auth needs ssl.truststore.location or ssl.truststore.certificates")?;
            builder.with_client_cert_verifier(Arc::new(OfClients::new(Trust::new(trusted), is_required)))
        }
    };
    let mut server = builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(identity)));
    server.ignore_client_order = true;
    // A resumed session would skip the check of a certificate that has expired since.
    (server.session_storage, server.send_tls13_tickets) = (Arc::new(NoServerSessionStorage {}), 0);
    Ok(server)
}
