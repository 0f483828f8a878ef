//! SASL's mechanisms, as exchanges of bytes.

mod client;
mod jaas;
mod jwks;
mod jwt;
pub mod scram;
mod server;
mod tokens;

use anyhow::{Result, bail};
pub use client::{Credentials, Proof};
pub use server::{Exchange, Failure, Identity, ScramUsers, Server, Step};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mechanism {
    Plain,
    Scram(scram::Hash),
    OAuthBearer,
}

impl Mechanism {
    const ALL: [Self; 4] =
        [Self::Plain, Self::Scram(scram::Hash::Sha256), Self::Scram(scram::Hash::Sha512), Self::OAuthBearer];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::Scram(scram::Hash::Sha256) => "SCRAM-SHA-256",
            Self::Scram(scram::Hash::Sha512) => "SCRAM-SHA-512",
            Self::OAuthBearer => "OAUTHBEARER",
        }
    }

    /// `None` is a setting that was left out, which on Kafka means Kerberos.
    fn from_setting(setting: &str, value: Option<&str>) -> Result<Self> {
        let known = "PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 or OAUTHBEARER";
        match value {
            None => bail!("set {setting} to {known}: its default is GSSAPI, and Kohort has no Kerberos"),
            Some(value) if value.eq_ignore_ascii_case("GSSAPI") => {
                bail!("{setting} names GSSAPI, and Kohort has no Kerberos; use {known}")
            }
            Some(value) => match Self::ALL.into_iter().find(|it| it.name().eq_ignore_ascii_case(value)) {
                Some(mechanism) => Ok(mechanism),
                None => bail!("{setting} may name only {known}"),
            },
        }
    }
}

/// Reads a name from a SCRAM or OAUTHBEARER message.
fn unescape(name: &str) -> String {
    name.replace("=2C", ",").replace("=3D", "=")
}
