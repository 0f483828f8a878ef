//! TLS and logging in, as a client's properties ask for them.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use kafka_protocol::messages::{SaslAuthenticateRequest, SaslHandshakeRequest};
use kohort_security::sasl::Credentials;
use kohort_security::tls::Connector;
use kohort_security::{Config, Stream};
use tokio::net::TcpStream;

use crate::{Connection, check_with, text};

/// The default is plain text, with no login. It is cheap to clone.
#[derive(Clone, Default)]
pub struct Security {
    tls: Option<Arc<Connector>>,
    credentials: Option<Arc<Credentials>>,
}

/// One end refused the other's certificate or credentials, so trying again would not help.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Denied(pub String);

impl Security {
    /// From a Java or librdkafka client's properties file, as `--command-config` names one.
    pub fn from_file(path: &Path) -> Result<Self> {
        Self::from_properties(kohort_settings::read_properties(path)?).with_context(|| path.display().to_string())
    }

    /// The last value of a name wins. Names that have no bearing on security are ignored.
    pub fn from_properties(properties: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Result<Self> {
        let config: Config = properties.into_iter().collect();
        let protocol = config.protocol()?;
        let tls = protocol.has_tls.then(|| Connector::new(&config)).transpose()?;
        Ok(Self::new(tls, protocol.has_sasl.then(|| Credentials::of_client(&config)).transpose()?))
    }

    pub fn new(tls: Option<Connector>, credentials: Option<Credentials>) -> Self {
        Self { tls: tls.map(Arc::new), credentials: credentials.map(Arc::new) }
    }

    pub fn tls(&self) -> Option<&Connector> {
        self.tls.as_deref()
    }

    pub fn credentials(&self) -> Option<&Credentials> {
        self.credentials.as_deref()
    }

    /// Shakes hands and logs in on a socket that leads to `address`.
    pub async fn secure(&self, socket: TcpStream, address: &str, client_id: &str) -> Result<Connection> {
        let stream = match &self.tls {
            Some(tls) => tls.connect(socket, address).await.map_err(tls_failure)?,
            None => Stream::Plain(socket),
        };
        let mut connection = Connection::on(stream, client_id);
        if let Some(credentials) = &self.credentials {
            connection.log_in(credentials.clone()).await?;
        }
        Ok(connection)
    }
}

/// With TLS 1.3, a client hears that its certificate was refused only when it reads.
pub(crate) fn tls_failure(error: io::Error) -> anyhow::Error {
    if error.kind() == io::ErrorKind::InvalidData {
        Denied(format!("TLS failed: {error}")).into()
    } else {
        error.into()
    }
}

impl Connection {
    pub(crate) async fn log_in(&mut self, credentials: Arc<Credentials>) -> Result<()> {
        let denied = |error: anyhow::Error| Denied(format!("cannot log in: {error:#}"));
        let (name, began) = (credentials.mechanism.name(), Instant::now());
        let mut proof = credentials.begin().await.map_err(denied)?;
        let reply = self.call(1, &SaslHandshakeRequest::default().with_mechanism(text(name))).await?;
        let offered: Vec<_> = reply.mechanisms.iter().map(|name| name.escape_debug().to_string()).collect();
        let why = match offered.join(", ") {
            offered if offered.is_empty() => "the listener does not take SASL".to_owned(),
            offered => format!("the listener takes {offered}, and not {name}"),
        };
        check_with(reply.error_code, Some(&why)).map_err(denied)?;
        // No mechanism takes more.
        for _ in 0..2 {
            let request = SaslAuthenticateRequest::default().with_auth_bytes(proof.message.clone().into());
            let reply = self.call(1, &request).await?;
            check_with(reply.error_code, reply.error_message.as_deref()).map_err(denied)?;
            if proof.hear(&reply.auth_bytes).map_err(denied)? {
                let lifetime = Duration::from_millis(reply.session_lifetime_ms.clamp(0, u32::MAX.into()) as u64);
                self.renewal = (!lifetime.is_zero()).then(|| (began + lifetime * 4 / 5, credentials.clone()));
                return Ok(());
            }
        }
        bail!(Denied("cannot log in: the broker does not end the exchange".to_owned()))
    }
}
