//! A client's end of SASL.

use anyhow::{Context, Result, ensure};

use super::tokens::Tokens;
use super::{Mechanism, jaas, scram};
use crate::Config;

pub struct Credentials {
    pub mechanism: Mechanism,
    secret: Secret,
}

enum Secret {
    Password { user: String, password: String },
    Tokens(Tokens),
}

/// One login, under way.
pub struct Proof<'a> {
    credentials: &'a Credentials,
    /// What to send next.
    pub message: String,
    /// What the broker's reply must be, if it is the last.
    verdict: Option<String>,
}

impl Credentials {
    /// From a Java or librdkafka client's settings.
    pub fn of_client(config: &Config) -> Result<Self> {
        let name = config.get("sasl.mechanism").or(config.get("sasl.mechanisms"));
        Self::new(config, Mechanism::from_setting("sasl.mechanism", name)?, &["KafkaClient"])
    }

    /// What a node shows to the other nodes, from the settings of the controller listener.
    pub fn of_node(config: &Config, listener: &str) -> Result<Self> {
        let setting = "sasl.mechanism.controller.protocol";
        let name = config.get(setting).or(config.list("sasl.enabled.mechanisms").next());
        let mechanism = Mechanism::from_setting(setting, name)?;
        Self::new(&config.under(mechanism.name()), mechanism, &[&format!("{listener}.KafkaServer"), "KafkaServer"])
    }

    fn new(config: &Config, mechanism: Mechanism, sections: &[&str]) -> Result<Self> {
        let options = jaas::options(config, mechanism, sections)?;
        if mechanism == Mechanism::OAuthBearer {
            return Ok(Self { mechanism, secret: Secret::Tokens(Tokens::new(config, &options)?) });
        }
        let find = |name: &str| {
            let value = options.get(name).map(String::as_str).or(config.get(&format!("sasl.{name}")));
            value.map(str::to_owned).with_context(|| format!("{} needs a {name} in sasl.jaas.config", mechanism.name()))
        };
        Ok(Self { mechanism, secret: Secret::Password { user: find("username")?, password: find("password")? } })
    }

    pub(super) fn password(&self) -> Option<(&str, &str)> {
        if let Secret::Password { user, password } = &self.secret { Some((user, password)) } else { None }
    }

    /// The same credentials as an HTTP `Authorization` header.
    pub async fn authorization(&self) -> Result<String> {
        Ok(match &self.secret {
            Secret::Password { user, password } => super::tokens::basic(user, password),
            Secret::Tokens(tokens) => format!("Bearer {}", tokens.next().await?),
        })
    }

    /// Unknown with tokens.
    pub fn principal(&self) -> Option<String> {
        self.password().map(|(user, _)| crate::principal(user))
    }

    pub async fn begin(&self) -> Result<Proof<'_>> {
        let (message, verdict) = match (&self.secret, self.mechanism) {
            (Secret::Tokens(tokens), _) => (format!("n,,\x01auth=Bearer {}\x01\x01", tokens.next().await?), Some("")),
            (Secret::Password { user, .. }, Mechanism::Scram(_)) => (scram::opening(user), None),
            (Secret::Password { user, password }, _) => (format!("\0{user}\0{password}"), Some("")),
        };
        Ok(Proof { credentials: self, message, verdict: verdict.map(str::to_owned) })
    }
}

impl Proof<'_> {
    /// Takes the broker's reply to `message`. Returns whether the login is complete.
    pub fn hear(&mut self, reply: &[u8]) -> Result<bool> {
        let reply = String::from_utf8_lossy(reply);
        match (self.verdict.take(), self.credentials.mechanism, self.credentials.password()) {
            (Some(verdict), ..) if verdict == reply => return Ok(true),
            (None, Mechanism::Scram(hash), Some((_, password))) => {
                let (message, verdict) = scram::answer(hash, password, &self.message, &reply)?;
                (self.message, self.verdict) = (message, Some(verdict));
            }
            // A broker tells why it refuses a token, and waits for that to be acknowledged.
            (verdict, mechanism, _) => {
                ensure!(mechanism == Mechanism::OAuthBearer && verdict.is_some(), "the broker's proof is wrong");
                "\x01".clone_into(&mut self.message);
            }
        }
        Ok(false)
    }
}
