//! A listener's end of SASL. What a client is told is what Kafka tells it.

use std::collections::HashMap;

use anyhow::Result;
use parking_lot::Mutex;
use ring::digest::{SHA256, digest};
use ring::hmac;
use subtle::ConstantTimeEq;

use super::jwt::{UNSECURED, Validator};
use super::scram::{Challenged, Credential, Hash, ITERATIONS, Opening};
use super::{Credentials, Mechanism, jaas};
use crate::{Config, principal};

/// Kafka's own classes for the work that is done here.
const HANDLERS: [&str; 4] =
    ["PlainServerCallbackHandler", "ScramServerCallbackHandler", "OAuthBearerValidatorCallbackHandler", UNSECURED];
const INVALID_TOKEN: &str = r#"{"status":"invalid_token"}"#;
const OTHER_NAME: &str = "Authentication failed: Client requested an authorization id that is different from username";
/// The most passwords that are remembered to be right.
const MAX_PROVEN: usize = 1024;

/// The stored credential of a user.
pub type ScramUsers<'a> = &'a (dyn Fn(&str, Hash) -> Option<Credential> + Sync);

pub struct Server {
    pub mechanisms: Vec<Mechanism>,
    /// PLAIN's users, and the digests of their passwords.
    passwords: HashMap<String, Vec<u8>>,
    own_scram_user: Option<(String, Hash, Credential)>,
    tokens: Option<Validator>,
    /// For each stored key, a mark of its password. HTTP sends that with every request, and salting it is slow.
    proven: Mutex<HashMap<Vec<u8>, hmac::Tag>>,
    mark_key: hmac::Key,
}

pub struct Identity {
    pub principal: String,
    /// Since the Unix epoch.
    pub expires_ms: Option<i64>,
}

pub struct Step {
    pub reply: Vec<u8>,
    /// Once the client has logged in.
    pub identity: Option<Identity>,
}

pub struct Failure {
    /// For the client. `None` is to say no more than that its credentials are wrong.
    pub message: Option<String>,
    /// For the log.
    pub reason: String,
}

impl Failure {
    pub fn told(message: impl ToString) -> Self {
        Self { message: Some(message.to_string()), reason: message.to_string() }
    }

    fn untold(reason: &str) -> Self {
        Self { message: None, reason: reason.to_owned() }
    }
}

/// One login, under way.
pub struct Exchange {
    pub mechanism: Mechanism,
    stage: Stage,
}

enum Stage {
    Opening,
    Challenged(Challenged),
    /// The client has to acknowledge the error before it is refused.
    BadToken(String),
}

impl Exchange {
    pub fn new(mechanism: Mechanism) -> Self {
        Self { mechanism, stage: Stage::Opening }
    }
}

impl Server {
    pub fn new(config: &Config, listener: &str) -> Result<Self> {
        let (setting, sections) = ("sasl.enabled.mechanisms", [&format!("{listener}.KafkaServer"), "KafkaServer"]);
        let mut names: Vec<_> = config.list(setting).map(Some).collect();
        names.resize(names.len().max(1), None);
        let mechanisms =
            names.into_iter().map(|name| Mechanism::from_setting(setting, name)).collect::<Result<Vec<_>>>()?;
        let (mut passwords, mut tokens) = (HashMap::new(), None);
        for &mechanism in &mechanisms {
            let config = config.under(mechanism.name());
            config.check_class("sasl.server.callback.handler.class", &HANDLERS)?;
            let options = jaas::options(&config, mechanism, &sections)?;
            match mechanism {
                Mechanism::Plain => passwords.extend(options.iter().filter_map(|(name, password)| {
                    Some((name.strip_prefix("user_")?.to_owned(), digest_of(password)))
                })),
                Mechanism::OAuthBearer => tokens = Some(Validator::new(&config, &options)?),
                Mechanism::Scram(_) => {}
            }
        }
        let mark_key = hmac::Key::generate(hmac::HMAC_SHA256, &ring::rand::SystemRandom::new());
        let mark_key = mark_key.expect("the system has random bytes");
        Ok(Self { mechanisms, passwords, own_scram_user: None, tokens, proven: Mutex::default(), mark_key })
    }

    /// Whether PLAIN is on offer and nobody could use it.
    pub fn lacks_users(&self) -> bool {
        self.mechanisms.contains(&Mechanism::Plain) && self.passwords.is_empty()
    }

    /// Lets in whoever shows the name and password that this node itself does. Nodes must log in to each other before
    /// any of them can read the stored users.
    pub fn admit(&mut self, own: &Credentials) {
        match (own.mechanism, own.password()) {
            (Mechanism::Plain, Some((user, password))) => {
                _ = self.passwords.insert(user.to_owned(), digest_of(password))
            }
            (Mechanism::Scram(hash), Some((user, password))) => {
                let credential = Credential::from_password(hash, password, None, *ITERATIONS.start());
                self.own_scram_user = Some((user.to_owned(), hash, credential));
            }
            _ => {}
        }
    }

    /// Takes the client's next message.
    pub async fn step(&self, exchange: &mut Exchange, users: ScramUsers<'_>, message: &[u8]) -> Result<Step, Failure> {
        let malformed = || Failure::untold("its message is malformed");
        let message = str::from_utf8(message).map_err(|_| malformed())?;
        let done = |reply: String, user: &str| {
            Ok(Step { reply: reply.into(), identity: Some(Identity { principal: principal(user), expires_ms: None }) })
        };
        match (std::mem::replace(&mut exchange.stage, Stage::Opening), exchange.mechanism) {
            (Stage::BadToken(reason), _) => Err(Failure { reason, ..Failure::told(INVALID_TOKEN) }),
            (Stage::Challenged(challenged), _) => {
                let wrong = || Failure::untold(&format!("the password of {:.100} is wrong", challenged.user));
                done(challenged.verify(message).ok_or_else(wrong)?, &challenged.user)
            }
            (Stage::Opening, Mechanism::Plain) => done(String::new(), self.plain(message).map_err(Failure::told)?),
            (Stage::Opening, Mechanism::Scram(hash)) => {
                let opening = Opening::parse(message).ok_or_else(malformed)?;
                let own = self.own_scram_user.as_ref().filter(|own| (&own.0, own.1) == (&opening.user, hash));
                // An unknown name is not logged, since people type passwords there.
                let credential = own.map(|own| own.2.clone()).or_else(|| users(&opening.user, hash));
                let credential = credential.ok_or_else(|| Failure::untold("its user has no such credential"))?;
                if opening.acts_as.as_ref().is_some_and(|other| *other != opening.user) {
                    return Err(Failure::told(OTHER_NAME));
                }
                let (challenged, challenge) = opening.challenge(hash, credential);
                exchange.stage = Stage::Challenged(challenged);
                Ok(Step { reply: challenge.into(), identity: None })
            }
            (Stage::Opening, Mechanism::OAuthBearer) => {
                let (acts_as, token) = bearer(message).ok_or_else(malformed)?;
                match self.check_token(token).await {
                    Ok(identity) if acts_as.is_some_and(|other| principal(&other) != identity.principal) => {
                        Err(Failure::told(OTHER_NAME))
                    }
                    Ok(identity) => Ok(Step { reply: Vec::new(), identity: Some(identity) }),
                    Err(reason) => {
                        exchange.stage = Stage::BadToken(reason.to_string());
                        Ok(Step { reply: INVALID_TOKEN.into(), identity: None })
                    }
                }
            }
        }
    }

    fn plain<'a>(&self, message: &'a str) -> Result<&'a str, String> {
        match message.splitn(4, '\0').collect::<Vec<_>>()[..] {
            [_, "", _] => Err("Authentication failed: username not specified".into()),
            [_, _, ""] => Err("Authentication failed: password not specified".into()),
            [_, user, password] if !self.is_plain_user(user, password) => {
                Err("Authentication failed: Invalid username or password".into())
            }
            [acts_as, user, _] => {
                if ["", user].contains(&acts_as) {
                    Ok(user)
                } else {
                    Err(OTHER_NAME.into())
                }
            }
            ref parts => Err(format!("Invalid SASL/PLAIN response: expected 3 tokens, got {}", parts.len())),
        }
    }

    fn is_plain_user(&self, user: &str, password: &str) -> bool {
        let tried = digest_of(password);
        !password.is_empty() && self.passwords.get(user).is_some_and(|known| known.ct_eq(&tried).into())
    }

    pub async fn check_token(&self, token: &str) -> Result<Identity> {
        match &self.tokens {
            Some(tokens) => tokens.check(token).await,
            None => anyhow::bail!("OAUTHBEARER is not enabled"),
        }
    }

    /// The principal, if the user could log in with this password by any mechanism. It may take milliseconds.
    pub fn check_password(&self, users: ScramUsers, user: &str, password: &str) -> Option<String> {
        let hashes = Hash::ALL.into_iter().filter(|hash| self.mechanisms.contains(&Mechanism::Scram(*hash)));
        let credentials: Vec<_> = hashes.filter_map(|hash| Some((hash, users(user, hash)?))).collect();
        let was_proven = |(_, credential): &(_, Credential)| {
            let mark = self.proven.lock().get(&credential.stored_key).copied();
            mark.is_some_and(|mark| hmac::verify(&self.mark_key, password.as_bytes(), mark.as_ref()).is_ok())
        };
        if !self.is_plain_user(user, password) && !credentials.iter().any(was_proven) {
            let (_, credential) = credentials.into_iter().find(|(hash, it)| it.has_password(*hash, password))?;
            let proven = &mut *self.proven.lock();
            if proven.len() >= MAX_PROVEN {
                proven.clear();
            }
            proven.insert(credential.stored_key, hmac::sign(&self.mark_key, password.as_bytes()));
        }
        Some(principal(user))
    }
}

/// Comparing digests tells nothing of a password's length.
fn digest_of(password: &str) -> Vec<u8> {
    digest(&SHA256, password.as_bytes()).as_ref().to_vec()
}

/// The name to act as and the token, from the first message of RFC 7628. Its extensions mean nothing here.
fn bearer(message: &str) -> Option<(Option<String>, &str)> {
    let (acts_as, pairs) = message.strip_prefix("n,")?.split_once(",\x01")?;
    let acts_as = if acts_as.is_empty() { None } else { Some(super::unescape(acts_as.strip_prefix("a=")?)) };
    let (scheme, token) = pairs.split('\x01').find_map(|pair| pair.strip_prefix("auth="))?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| (acts_as, token.trim()))
}
