//! SCRAM (RFC 5802) as Kafka speaks it. A general SASL library would not do: Kafka applies no SASLprep to names and
//! passwords, so one with other than ASCII in it would be refused.

use std::num::NonZeroU32;
use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use regex::Regex;
use ring::rand::{SystemRandom, generate};
use ring::{digest, hmac, pbkdf2};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

use super::Mechanism;

pub const ITERATIONS: RangeInclusive<u32> = 4096..=16384;

/// It is stored data, and `hash as i8` is its number in Kafka's protocol.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Hash {
    Sha256 = 1,
    Sha512 = 2,
}

impl Hash {
    pub const ALL: [Self; 2] = [Self::Sha256, Self::Sha512];

    fn algorithm(self) -> hmac::Algorithm {
        if self == Self::Sha256 { hmac::HMAC_SHA256 } else { hmac::HMAC_SHA512 }
    }

    fn sign(self, key: &[u8], message: &str) -> Vec<u8> {
        hmac::sign(&hmac::Key::new(self.algorithm(), key), message.as_bytes()).as_ref().to_vec()
    }

    fn digest(self, bytes: &[u8]) -> Vec<u8> {
        digest::digest(self.algorithm().digest_algorithm(), bytes).as_ref().to_vec()
    }

    /// Slow on purpose.
    pub fn salt(self, password: &str, salt: &[u8], iterations: u32) -> Vec<u8> {
        let algorithm = if self == Self::Sha256 { pbkdf2::PBKDF2_HMAC_SHA256 } else { pbkdf2::PBKDF2_HMAC_SHA512 };
        let mut salted = vec![0; self.algorithm().digest_algorithm().output_len()];
        let iterations = NonZeroU32::new(iterations).unwrap_or(NonZeroU32::MIN);
        pbkdf2::derive(algorithm, iterations, salt, password.as_bytes(), &mut salted);
        salted
    }
}

/// What a broker keeps of a password. It is stored data.
#[derive(Clone, Serialize, Deserialize)]
pub struct Credential {
    pub iterations: u32,
    pub(super) salt: Vec<u8>,
    pub(super) stored_key: Vec<u8>,
    server_key: Vec<u8>,
}

impl Credential {
    pub fn from_salted(hash: Hash, salted_password: &[u8], salt: &[u8], iterations: u32) -> Self {
        let stored_key = hash.digest(&hash.sign(salted_password, "Client Key"));
        Self { iterations, salt: salt.to_vec(), stored_key, server_key: hash.sign(salted_password, "Server Key") }
    }

    pub(super) fn from_password(hash: Hash, password: &str, salt: Option<Vec<u8>>, iterations: u32) -> Self {
        let salt = salt.unwrap_or_else(|| nonce().into_bytes());
        Self::from_salted(hash, &hash.salt(password, &salt, iterations), &salt, iterations)
    }

    pub(super) fn has_password(&self, hash: Hash, password: &str) -> bool {
        let tried = Self::from_password(hash, password, Some(self.salt.clone()), self.iterations);
        tried.stored_key.ct_eq(&self.stored_key).into()
    }
}

/// Users as `kafka-storage format --add-scram` takes them: `SCRAM-SHA-256=[name=alice,password=secret]`, and any more
/// after a comma.
pub fn parse_users(setting: &str, mut text: &str) -> Result<Vec<(String, Hash, Credential)>> {
    let user = Regex::new(r#"^\s*([\w-]+)\s*=\s*\[((?:"[^"]*"|[^"\]])*)\]\s*[,;]?"#)?;
    let field = Regex::new(r#"^\s*(name|password|salt|saltedpassword|iterations)=(?:"([^"]*)"|([^",]*))(?:,|$)"#)?;
    let malformed = || format!("each user in {setting} must be as in SCRAM-SHA-256=[name=alice,password=\"secret\"]");
    let mut users = Vec::new();
    while !text.trim().is_empty() {
        let (whole, [mechanism, mut rest]) = user.captures(text).with_context(malformed)?.extract();
        text = &text[whole.len()..];
        let Ok(Mechanism::Scram(hash)) = Mechanism::from_setting(setting, Some(mechanism)) else { bail!(malformed()) };
        let mut fields = std::collections::HashMap::<&str, &str>::new();
        while !rest.is_empty() {
            let (whole, [name, value]) = field.captures(rest).with_context(malformed)?.extract();
            fields.insert(name, value);
            rest = &rest[whole.len()..];
        }
        let has_placeholder = fields.values().any(|value| super::jaas::is_placeholder(value));
        ensure!(!has_placeholder, "{setting} has a ${{placeholder}}, and Kohort fills in none");
        let get = |name| fields.get(name).copied().filter(|value| !value.is_empty());
        let bytes = |name| get(name).map(|text| BASE64.decode(text).ok().with_context(malformed)).transpose();
        let iterations = get("iterations").map_or(Some(*ITERATIONS.start()), |text| text.parse().ok());
        let iterations = iterations.filter(|count| ITERATIONS.contains(count));
        let iterations = iterations.with_context(|| format!("iterations in {setting} must be in {ITERATIONS:?}"))?;
        let credential = match (get("password"), bytes("saltedpassword")?, bytes("salt")?) {
            (Some(password), None, salt) => Credential::from_password(hash, password, salt, iterations),
            (None, Some(salted), Some(salt)) => Credential::from_salted(hash, &salted, &salt, iterations),
            _ => bail!(malformed()),
        };
        users.push((get("name").with_context(malformed)?.to_owned(), hash, credential));
    }
    Ok(users)
}

fn nonce() -> String {
    BASE64.encode(generate::<[u8; 24]>(&SystemRandom::new()).expect("the system has random bytes").expose())
}

/// The values of the first attributes, which must have these names.
fn attributes<'a, const N: usize>(message: &'a str, names: [&str; N]) -> Option<[&'a str; N]> {
    let mut parts = message.split(',');
    let values = names.into_iter().map(|name| parts.next()?.strip_prefix(name).filter(|value| !value.is_empty()));
    values.collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn xor(a: &[u8], b: &[u8]) -> Vec<u8> {
    a.iter().zip(b).map(|(a, b)| a ^ b).collect()
}

/// A client's first message.
pub(super) struct Opening<'a> {
    pub user: String,
    pub acts_as: Option<String>,
    bare: &'a str,
    nonce: &'a str,
}

impl<'a> Opening<'a> {
    pub fn parse(message: &'a str) -> Option<Self> {
        let (acts_as, bare) = message.strip_prefix("n,")?.split_once(',')?;
        let acts_as = if acts_as.is_empty() { None } else { Some(super::unescape(acts_as.strip_prefix("a=")?)) };
        let [user, nonce] = attributes(bare, ["n=", "r="])?;
        // That asks for a delegation token to be looked up in place of a user.
        let wants_token = bare.split(',').any(|extension| extension.eq_ignore_ascii_case("tokenauth=true"));
        (!wants_token).then(|| Self { user: super::unescape(user), acts_as, bare, nonce })
    }

    pub fn challenge(self, hash: Hash, credential: Credential) -> (Challenged, String) {
        let nonce = format!("{}{}", self.nonce, nonce());
        let challenge = format!("r={nonce},s={},i={}", BASE64.encode(&credential.salt), credential.iterations);
        let transcript = format!("{},{challenge}", self.bare);
        (Challenged { user: self.user, hash, credential, nonce, transcript }, challenge)
    }
}

pub(super) struct Challenged {
    pub user: String,
    hash: Hash,
    credential: Credential,
    nonce: String,
    transcript: String,
}

impl Challenged {
    /// The broker's last message, if the client's proof holds.
    pub fn verify(&self, message: &str) -> Option<String> {
        let (signed, proof) = message.rsplit_once(",p=")?;
        // librdkafka before 2.6.1 puts its own nonce in front once more.
        attributes(signed, ["c=", "r="]).filter(|[_, nonce]| nonce.ends_with(&self.nonce))?;
        let (Credential { stored_key, server_key, .. }, hash) = (&self.credential, self.hash);
        let transcript = format!("{},{signed}", self.transcript);
        let proof = BASE64.decode(proof).ok().filter(|proof| proof.len() == stored_key.len())?;
        let is_proven = hash.digest(&xor(&proof, &hash.sign(stored_key, &transcript))).ct_eq(stored_key);
        bool::from(is_proven).then(|| format!("v={}", BASE64.encode(hash.sign(server_key, &transcript))))
    }
}

pub(super) fn opening(user: &str) -> String {
    format!("n,,n={},r={}", user.replace('=', "=3D").replace(',', "=2C"), nonce())
}

/// A client's last message, and what a broker that knows the password says to it.
pub(super) fn answer(hash: Hash, password: &str, opening: &str, challenge: &str) -> Result<(String, String)> {
    let opening = Opening::parse(opening).context("the user's name is empty")?;
    let [nonce, salt, iterations] = attributes(challenge, ["r=", "s=", "i="]).context("the challenge is not SCRAM")?;
    let (salt, iterations) = (BASE64.decode(salt)?, iterations.parse()?);
    ensure!(nonce.starts_with(opening.nonce), "the challenge is for another login");
    ensure!(ITERATIONS.contains(&iterations), "the broker asks for {iterations} iterations");
    let salted = hash.salt(password, &salt, iterations);
    let Credential { stored_key, server_key, .. } = Credential::from_salted(hash, &salted, &salt, iterations);
    let transcript = format!("{},{challenge},c=biws,r={nonce}", opening.bare);
    let proof = BASE64.encode(xor(&hash.sign(&salted, "Client Key"), &hash.sign(&stored_key, &transcript)));
    Ok((format!("c=biws,r={nonce},p={proof}"), format!("v={}", BASE64.encode(hash.sign(&server_key, &transcript)))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_example_of_rfc_7677_holds_for_both_ends() {
        let nonce = "rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
        let (opening, challenge) =
            ("n,,n=user,r=rOprNGfwEbeRWgbNEkqO", format!("r={nonce},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096"));
        let (last, verdict) = answer(Hash::Sha256, "pencil", opening, &challenge).unwrap();
        assert_eq!(last, format!("c=biws,r={nonce},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ="));
        assert_eq!(verdict, "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");

        let user = "SCRAM-SHA-256=[name=user,password=pencil,salt=\"W22ZaJ0SNY7soEsUEjb6gQ==\"]";
        let (user, hash, credential) = parse_users("it", user).unwrap().remove(0);
        let replayed = Opening::parse(opening).unwrap().challenge(hash, credential.clone()).0.verify(&last);
        let transcript = format!("{},{challenge}", &opening[3..]);
        let challenged = Challenged { user, hash, credential, nonce: nonce.to_owned(), transcript };
        assert_eq!((challenged.verify(&last), replayed), (Some(verdict), None));
    }

    #[test]
    fn first_users_may_have_any_password_and_a_mistake_shows_none() {
        let users = parse_users("it", r#"SCRAM-SHA-512=[name=a,password="x],y"], scram-sha-256=[name=b,password=z=]"#);
        let has = |(_, hash, credential): &(_, Hash, Credential), password| credential.has_password(*hash, password);
        assert!(matches!(&users.unwrap()[..], [a, b] if has(a, "x],y") && has(b, "z=") && !has(b, "z")));
        for text in ["PLAIN=[name=a,password=hush]", "SCRAM-SHA-256=[password=hush]", "SCRAM-SHA-256=[name=a,hush]"] {
            assert!(!parse_users("it", text).err().unwrap().to_string().contains("hush"));
        }
    }
}
