//! Callers over HTTP, who are the users of the listeners that need authentication.

use std::sync::Arc;

use anyhow::Context;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kohort_security::sasl::Mechanism;
use kohort_security::{Config, Stream};
use kohort_settings::Settings;
use tokio::net::TcpStream;

use super::lobby::Lobby;
use super::{Door, Users, config_of, refusal};
use crate::{Error, Inspector};

const OWN_SETTINGS: &str = "listener.name.http";
const TRUST_SETTINGS: [&str; 2] = ["ssl.truststore.location", "ssl.truststore.certificates"];

pub struct HttpDoor {
    /// `None` if there is no certificate to serve with.
    tls: Option<Arc<Door>>,
    with_sasl: Vec<Arc<Door>>,
    /// Whether a certificate alone is a login.
    pub takes_certificates: bool,
    lobby: Arc<Lobby>,
}

impl HttpDoor {
    /// `None` if no listener needs authentication.
    pub fn new(settings: &Settings) -> Result<Option<Self>, Error> {
        Self::read(settings).map_err(refusal)
    }

    fn read(settings: &Settings) -> anyhow::Result<Option<Self>> {
        let (users, lobby) = (Users::default(), Arc::new(Lobby::yielding()));
        let controller = settings.cluster().filter(|it| !it.is_broker).and_then(|it| it.controller_listener.as_ref());
        let mut doors = Vec::new();
        for name in settings.listeners().iter().chain(controller).map(|listener| &listener.name) {
            let config = config_of(settings, name)?;
            let door =
                Door::new(name, &config, settings, &users, &lobby).with_context(|| format!("listener {name}"))?;
            doors.extend(door.map(|door| (door, config)));
        }
        if !doors.iter().any(|(door, _)| door.authenticates()) {
            return Ok(None);
        }
        // Where there is SASL, a certificate names nobody.
        let names_users =
            |door: &Door| door.sasl.is_none() && door.tls.as_ref().is_some_and(|it| it.asks_for_certificate);
        doors.sort_by_key(|(door, _)| (!names_users(door), !needs_both(door), door.tls.is_none()));
        let takes_certificates = names_users(&doors[0].0);
        let usual = if takes_certificates || needs_both(&doors[0].0) { "requested" } else { "none" };
        let client_auth = doors[0].1.get(&format!("{OWN_SETTINGS}.ssl.client.auth")).unwrap_or(usual);
        let config =
            doors[0].1.under(OWN_SETTINGS).with([("security.protocol", "SSL"), ("ssl.client.auth", client_auth)]);
        let has_key = ["ssl.keystore.location", "ssl.keystore.key"].iter().any(|name| config.get(name).is_some());
        let tls = has_key.then(|| Door::new("HTTP", &config, settings, &users, &lobby)).transpose().context("HTTPS")?;
        // A certificate that HTTPS takes says nothing to a listener that trusts other authorities.
        let trust = |config: &Config| TRUST_SETTINGS.map(|name| config.get(name).map(str::to_owned));
        let checked = trust(&doors[0].1);
        doors.retain(|(door, config)| !needs_both(door) || trust(config) == checked);
        let with_sasl = doors.into_iter().filter(|(door, _)| door.sasl.is_some()).map(|(door, _)| Arc::new(door));
        Ok(Some(Self { tls: tls.flatten().map(Arc::new), with_sasl: with_sasl.collect(), takes_certificates, lobby }))
    }

    pub fn has_tls(&self) -> bool {
        self.tls.is_some()
    }

    /// The schemes of `Authorization` that could succeed.
    pub fn schemes(&self) -> impl Iterator<Item = &'static str> {
        let offered = || self.with_sasl.iter().flat_map(|door| &door.sasl).flat_map(|sasl| &sasl.mechanisms);
        let takes = |tokens: bool| offered().any(|mechanism| (*mechanism == Mechanism::OAuthBearer) == tokens);
        [takes(false).then_some("Basic"), takes(true).then_some("Bearer")].into_iter().flatten()
    }

    /// Gives the principal of the caller's certificate, if it showed one.
    pub async fn shake_hands(&self, socket: TcpStream) -> Option<(Stream, Option<String>)> {
        let door = self.tls.clone()?;
        self.lobby.run(async move { door.shake_hands(socket).await.ok() }).await?
    }

    /// The principal that an `Authorization` header proves. `node` has the stored users.
    pub async fn log_in(&self, authorization: &str, has_certificate: bool, node: Option<&Inspector>) -> Option<String> {
        let (scheme, secret) = authorization.trim().split_once(' ')?;
        let (scheme, secret) = (scheme.to_ascii_lowercase(), secret.trim().to_owned());
        let doors: Vec<_> =
            self.with_sasl.iter().filter(|door| has_certificate || !needs_both(door)).cloned().collect();
        let catalog = node.and_then(Inspector::broker).map(|it| it.catalog.clone());
        let check = async move {
            let users = |name: &str, hash| catalog.as_ref()?.scram_users.get(name, hash);
            let basic = BASE64_STANDARD.decode(&secret).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            for sasl in doors.iter().flat_map(|door| &door.sasl) {
                let principal = match (scheme.as_str(), basic.as_ref().and_then(|basic| basic.split_once(':'))) {
                    ("basic", Some((user, password))) => sasl.check_password(&users, user, password),
                    ("bearer", _) => sasl.check_token(&secret).await.ok().map(|identity| identity.principal),
                    _ => None,
                };
                if principal.is_some() {
                    return principal;
                }
            }
            tokio::time::sleep(doors.first()?.failure_delay).await;
            None
        };
        self.lobby.run(check).await?
    }
}

/// Whether the listener wants a certificate as well as a login.
fn needs_both(door: &Door) -> bool {
    door.sasl.is_some() && door.tls.as_ref().is_some_and(|tls| tls.requires_certificate)
}
