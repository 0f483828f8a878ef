//! One listener's TLS and SASL.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use kohort_security::sasl::scram::{Credential, Hash};
use kohort_security::sasl::{self, Mechanism};
use kohort_security::tls::Acceptor;
use kohort_security::{Config, Stream};
use kohort_settings::{Settings, keys};
use parking_lot::Mutex;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::lobby::Lobby;
use super::{Session, Users, wire};
use crate::access::Denials;
use crate::broker::Broker;
use crate::clock::millis;
use crate::net::Client;

/// Settings that name a Java class, and the only one that Kohort can stand in for.
const CLASSES: [(&str, &str); 2] = [
    ("principal.builder.class", "DefaultKafkaPrincipalBuilder"),
    ("ssl.engine.factory.class", "DefaultSslEngineFactory"),
];

pub struct Door {
    pub name: String,
    pub(super) tls: Option<Acceptor>,
    pub(super) sasl: Option<sasl::Server>,
    /// It is for clients, whose users are not all known until the node has caught up.
    pub(super) awaits_broker: bool,
    users: Users,
    pub(super) lobby: Arc<Lobby>,
    pub deadline: Duration,
    pub(super) failure_delay: Duration,
    pub(super) max_frame_bytes: usize,
    /// How long a login holds, by mechanism. Those that are missing hold for ever.
    pub(super) lifetimes_ms: Vec<(Mechanism, i64)>,
    refusals: Mutex<Denials>,
}

impl Door {
    /// `None` for plain text with no login.
    pub(super) fn new(
        name: &str,
        config: &Config,
        settings: &Settings,
        users: &Users,
        lobby: &Arc<Lobby>,
    ) -> Result<Option<Self>> {
        let protocol = config.protocol()?;
        if !protocol.has_tls && !protocol.has_sasl {
            return Ok(None);
        }
        for (setting, own) in CLASSES {
            config.check_class(setting, &[own])?;
        }
        let sasl = protocol.has_sasl.then(|| sasl::Server::new(config, name)).transpose()?;
        let (lifetime, delay) = (keys::CONNECTIONS_MAX_REAUTH_MS, keys::CONNECTION_FAILED_AUTHENTICATION_DELAY_MS);
        let mut lifetimes_ms = Vec::new();
        for &mechanism in sasl.iter().flat_map(|sasl| &sasl.mechanisms) {
            let lifetime_ms = config.under(mechanism.name()).number(lifetime.name(), settings.get(lifetime))?;
            lifetimes_ms.extend((lifetime_ms > 0).then_some((mechanism, lifetime_ms)));
        }
        let max_frame = keys::SASL_SERVER_MAX_RECEIVE_SIZE;
        Ok(Some(Self {
            name: name.to_owned(),
            tls: protocol.has_tls.then(|| Acceptor::new(config)).transpose()?,
            sasl,
            awaits_broker: true,
            users: users.clone(),
            lobby: lobby.clone(),
            deadline: millis(settings.get(keys::KOHORT_LOGIN_TIMEOUT_MS)),
            failure_delay: millis(config.number(delay.name(), settings.get(delay))?),
            max_frame_bytes: config.number(max_frame.name(), settings.get(max_frame) as usize)?,
            lifetimes_ms,
            refusals: Mutex::default(),
        }))
    }

    /// Whether nobody gets in without a login or a certificate.
    pub fn authenticates(&self) -> bool {
        self.sasl.is_some() || self.tls.as_ref().is_some_and(|tls| tls.requires_certificate)
    }

    pub(super) fn scram_user(&self, name: &str, hash: Hash) -> Option<Credential> {
        self.users.get()?.upgrade()?.scram_users.get(name, hash)
    }

    /// Shakes hands and takes the login, and gives the client back with its principal. Without a `broker` there is
    /// no answer to ApiVersions, which sends Kafka's clients elsewhere.
    pub async fn admit(
        self: &Arc<Self>,
        socket: TcpStream,
        mut client: Client,
        broker: Option<Arc<Broker>>,
    ) -> Option<(Stream, Client)> {
        let door = self.clone();
        let admit = async move {
            let entered = timeout(door.deadline, door.enter(socket, &mut client, broker.as_ref())).await;
            match entered.unwrap_or_else(|_| Err(Some("it did not log in within kohort.login.timeout.ms".to_owned()))) {
                Ok(stream) => Some((stream, client)),
                Err(reason) => {
                    door.log_refusal(client.address, &reason?);
                    None
                }
            }
        };
        self.lobby.run(admit).await?
    }

    /// Each of a client's failures is on record. A node tries again many times a second, so its repeats are counted.
    fn log_refusal(&self, address: SocketAddr, reason: &str) {
        let admit = || self.refusals.lock().admit(Instant::now(), (address.ip(), reason));
        let Some(left_out) = (if self.awaits_broker { Some(0) } else { admit() }) else { return };
        let rest = if left_out > 0 { format!(" ({left_out} earlier refusals were not logged)") } else { String::new() };
        // The reason may quote the client.
        tracing::info!("refused {address} on listener {}: {}{rest}", self.name, reason.replace(char::is_control, " "));
    }

    /// The error is `None` if the client just left.
    async fn enter(
        self: &Arc<Self>,
        socket: TcpStream,
        client: &mut Client,
        broker: Option<&Arc<Broker>>,
    ) -> Result<Stream, Option<String>> {
        let (mut stream, mut principal) = self.shake_hands(socket).await?;
        if self.sasl.is_some() {
            let session = Session::new(self.clone());
            principal = Some(wire::log_in(&mut stream, &session, client, broker).await?);
            client.session = Some(Box::new(session));
        }
        client.principal = principal;
        Ok(stream)
    }

    pub(super) async fn shake_hands(&self, socket: TcpStream) -> Result<(Stream, Option<String>), Option<String>> {
        let Some(tls) = &self.tls else { return Ok((Stream::Plain(socket), None)) };
        match tls.accept(socket).await {
            Ok(accepted) => Ok(accepted),
            Err(mut refused) => {
                // A close with bytes unread is a reset, which can overtake the alert that says why.
                if refused.reason.is_some() {
                    sleep(self.failure_delay).await;
                }
                Err(refused.reason.take())
            }
        }
    }
}
