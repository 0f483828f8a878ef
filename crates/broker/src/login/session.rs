//! One connection's SASL: its login, how long that holds, and the logins that renew it.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use kafka_protocol::messages::{ApiKey, SaslAuthenticateResponse, SaslHandshakeResponse};
use kohort_security::sasl::{Exchange, Failure, Identity, Mechanism, Server, Step};
use parking_lot::Mutex;

use super::Door;
use crate::clock::wall_ms;
use crate::wire::{Hangup, ResponseError};

const FOR_EVER: i64 = i64::MAX;
/// Values of `ends_ms` that are long past.
const LOGGING_IN: i64 = 0;
const REFUSED: i64 = -1;
/// As on Kafka.
const MIN_RENEWAL_INTERVAL: Duration = Duration::from_secs(1);

pub struct Session {
    pub(super) door: Arc<Door>,
    /// Since the Unix epoch. It is all that an ordinary request looks at.
    ends_ms: AtomicI64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    exchange: Option<Exchange>,
    /// Of the first login, which the later ones must repeat.
    first: Option<(Mechanism, String)>,
    renewed_at: Option<Instant>,
    refusal: String,
}

impl Session {
    pub(super) fn new(door: Arc<Door>) -> Self {
        Self { door, ends_ms: LOGGING_IN.into(), state: Mutex::default() }
    }

    fn sasl(&self) -> &Server {
        self.door.sasl.as_ref().expect("only a door with SASL has sessions")
    }

    pub(super) fn principal(&self) -> Option<String> {
        self.state.lock().first.as_ref().map(|(_, principal)| principal.clone())
    }

    pub(super) fn is_under_way(&self) -> bool {
        self.state.lock().exchange.is_some()
    }

    pub fn is_valid(&self) -> bool {
        let ends_ms = self.ends_ms.load(Relaxed);
        ends_ms == FOR_EVER || wall_ms() < ends_ms
    }

    /// Whether the connection may go on, to a request for `next` if one is waiting.
    pub fn check(&self, next: Option<ApiKey>) -> Result<(), Hangup> {
        match next {
            _ if self.ends_ms.load(Relaxed) == REFUSED => Err(Hangup::because(&self.state.lock().refusal)),
            None | Some(ApiKey::SaslHandshake | ApiKey::SaslAuthenticate) => Ok(()),
            Some(_) if self.is_valid() => Ok(()),
            Some(key) => Err(Hangup::because(format_args!("it sent {key:?} without renewing its login"))),
        }
    }

    /// The connection ends once the reply is sent.
    async fn refuse(&self, reason: String) {
        tokio::time::sleep(self.door.failure_delay).await;
        self.state.lock().refusal = reason;
        self.ends_ms.store(REFUSED, Relaxed);
    }

    pub async fn handshake(&self, version: i16, name: &str) -> SaslHandshakeResponse {
        let offered = &self.sasl().mechanisms;
        let response = SaslHandshakeResponse::default();
        let (is_under_way, first) = {
            let state = &mut *self.state.lock();
            if state.first.is_some() && state.exchange.is_none() {
                let is_early = state.renewed_at.is_some_and(|at| at.elapsed() < MIN_RENEWAL_INTERVAL);
                if is_early || self.ends_ms.load(Relaxed) == FOR_EVER {
                    return response.with_error_code(ResponseError::IllegalSaslState.code());
                }
                state.renewed_at = Some(Instant::now());
            }
            (state.exchange.is_some(), state.first.as_ref().map(|(mechanism, _)| *mechanism))
        };
        self.ends_ms.store(LOGGING_IN, Relaxed);
        let response = response.with_mechanisms(offered.iter().map(|mechanism| mechanism.name().into()).collect());
        let (error, reason) = match offered.iter().find(|mechanism| mechanism.name() == name) {
            _ if is_under_way => (ResponseError::IllegalSaslState.code(), "it began its login twice".to_owned()),
            None => (ResponseError::UnsupportedSaslMechanism.code(), format!("it asked for the mechanism {name:.30}")),
            Some(&mechanism) if first.is_none_or(|first| first == mechanism && version > 0) => {
                self.state.lock().exchange = Some(Exchange::new(mechanism));
                return response;
            }
            Some(_) => (0, "it tried to renew its login in another way".to_owned()),
        };
        self.refuse(reason).await;
        response.with_error_code(error)
    }

    /// What every SaslAuthenticate gets outside a login.
    pub fn out_of_turn() -> SaslAuthenticateResponse {
        let message = "SaslAuthenticate request received after successful authentication";
        let response = SaslAuthenticateResponse::default().with_error_code(ResponseError::IllegalSaslState.code());
        response.with_error_message(Some(message.into()))
    }

    pub async fn authenticate(&self, message: &[u8]) -> SaslAuthenticateResponse {
        let Some(mut exchange) = self.state.lock().exchange.take() else { return Self::out_of_turn() };
        let (mechanism, response) = (exchange.mechanism, SaslAuthenticateResponse::default());
        let step = match message.len() <= self.door.max_frame_bytes {
            true => self.sasl().step(&mut exchange, &|name, hash| self.door.scram_user(name, hash), message).await,
            false => Err(Failure::told("Authentication failed: the message is over sasl.server.max.receive.size")),
        };
        let failure = match step {
            Ok(Step { reply, identity: None }) => {
                self.state.lock().exchange = Some(exchange);
                return response.with_auth_bytes(reply.into());
            }
            Ok(Step { reply, identity: Some(identity) }) => match self.begin(mechanism, identity) {
                Ok(lifetime_ms) => return response.with_auth_bytes(reply.into()).with_session_lifetime_ms(lifetime_ms),
                Err(failure) => failure,
            },
            Err(failure) => failure,
        };
        let (name, stage) =
            (mechanism.name(), if self.principal().is_some() { "re-authentication" } else { "authentication" });
        self.refuse(format!("its {name} login failed: {}", failure.reason)).await;
        let message = failure.message.unwrap_or_else(|| {
            format!("Authentication failed during {stage} due to invalid credentials with SASL mechanism {name}")
        });
        response
            .with_error_code(ResponseError::SaslAuthenticationFailed.code())
            .with_error_message(Some(message.into()))
    }

    /// Gives how long the login holds, or 0 for ever.
    fn begin(&self, mechanism: Mechanism, Identity { principal, expires_ms }: Identity) -> Result<i64, Failure> {
        let state = &mut *self.state.lock();
        let (_, first) = state.first.get_or_insert_with(|| (mechanism, principal.clone()));
        if *first != principal {
            let [from, to] = [&*first, &principal].map(|principal| principal.replacen(':', ".", 1));
            return Err(Failure::told(format!("Cannot change principals during re-authentication from {from}: {to}")));
        }
        let (now_ms, lifetime) = (wall_ms(), self.door.lifetimes_ms.iter().find(|(own, _)| *own == mechanism));
        let ends_ms =
            lifetime.map(|(_, lifetime_ms)| now_ms.saturating_add(*lifetime_ms)).into_iter().chain(expires_ms).min();
        self.ends_ms.store(ends_ms.unwrap_or(FOR_EVER), Relaxed);
        Ok(ends_ms.map_or(0, |ends_ms| (ends_ms - now_ms).max(1)))
    }
}
