//! Keys and certificates from PEM, PKCS#12 and JKS, under Java's settings or librdkafka's.
//!
//! A file's first bytes tell its format, and `ssl.keystore.type` is not asked: keytool writes PKCS#12 into files
//! that people name `.jks`, and Java reads either under the other's name.

use anyhow::{Context, Result, anyhow, bail, ensure};
use der::asn1::{Any, ObjectIdentifier};
use der::{Encode, Tag, TagNumber};
use p12_keystore::Pkcs12Archive;
use rustls::crypto::ring::sign::any_supported_type;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

use super::trust::parse;
use crate::Config;

const KEY_FILES: [&str; 3] = ["ssl.keystore.location", "ssl.certificate.location", "ssl.key.location"];
const KEY_TEXTS: [&str; 4] =
    ["ssl.keystore.key", "ssl.keystore.certificate.chain", "ssl.key.pem", "ssl.certificate.pem"];
const TRUST_FILES: [&str; 2] = ["ssl.truststore.location", "ssl.ca.location"];
const TRUST_TEXTS: [&str; 2] = ["ssl.truststore.certificates", "ssl.ca.pem"];

pub(super) fn files(config: &Config) -> impl Iterator<Item = &str> {
    KEY_FILES.iter().chain(&TRUST_FILES).filter_map(|name| config.get(name))
}

#[derive(Default)]
struct Contents {
    keys: Vec<Vec<u8>>,
    certificates: Vec<CertificateDer<'static>>,
}

struct Passwords<'a> {
    store_setting: &'static str,
    store: Option<&'a str>,
    /// `None` if keys are not wanted.
    key: Option<&'a str>,
}

/// This end's key with its chain, if it has one.
pub(super) fn identity(config: &Config) -> Result<Option<CertifiedKey>> {
    let store = config.get("ssl.keystore.password");
    let key = Some(config.get("ssl.key.password").or(store).unwrap_or_default());
    let passwords = Passwords { store_setting: "ssl.keystore.password", store, key };
    let Some(Contents { keys, certificates }) = gather(config, &KEY_FILES, &KEY_TEXTS, &passwords)? else {
        return Ok(None);
    };
    let mut fault = "the key store has no private key";
    for key in keys {
        let Some(key) = PrivateKeyDer::try_from(key).ok().and_then(|key| any_supported_type(&key).ok()) else {
            fault = "the private key must be RSA of 2048 to 4096 bits, EC on P-256 or P-384, or Ed25519";
            continue;
        };
        match key.public_key().and_then(|public| chain(&public, &certificates)) {
            Some(chain) => return Ok(Some(CertifiedKey::new(chain, key))),
            None => fault = "the key store has no certificate for its private key",
        }
    }
    bail!(fault)
}

/// The certificate of a key and then each issuer, in whatever order the store has them.
fn chain(public_key: &[u8], all: &[CertificateDer<'static>]) -> Option<Vec<CertificateDer<'static>>> {
    let mut rest: Vec<_> = all.iter().filter_map(|der| Some((der, parse(der).ok()?))).collect();
    let mut chain = vec![rest.remove(rest.iter().position(|(_, parsed)| parsed.public_key().raw == public_key)?)];
    while let Some((_, last)) = chain.last().filter(|(_, last)| last.issuer() != last.subject())
        && let Some(at) = rest.iter().position(|(_, issuer)| issuer.subject() == last.issuer())
    {
        chain.push(rest.remove(at));
    }
    Some(chain.into_iter().map(|(der, _)| der.clone()).collect())
}

/// The certificates in the trust store, if there is one.
pub(super) fn trusted(config: &Config) -> Result<Option<Vec<CertificateDer<'static>>>> {
    let store_setting = "ssl.truststore.password";
    let passwords = Passwords { store_setting, store: config.get(store_setting), key: None };
    let certificates = gather(config, &TRUST_FILES, &TRUST_TEXTS, &passwords)?.map(|found| found.certificates);
    ensure!(certificates.as_ref().is_none_or(|all| !all.is_empty()), "the trust store has no certificate");
    Ok(certificates)
}

/// Whom a client trusts: its trust store, or else the system's.
pub fn authorities(config: &Config) -> Result<Vec<CertificateDer<'static>>> {
    // librdkafka's words for the system's, and for a directory of certificates.
    let own = match config.get("ssl.ca.location").map(std::path::Path::new) {
        Some(path) if path.as_os_str() == "probe" => None,
        Some(path) if path.is_dir() => Some(rustls_native_certs::load_certs_from_paths(None, Some(path)).certs),
        _ => trusted(config)?,
    };
    Ok(own.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs))
}

fn gather(config: &Config, files: &[&str], texts: &[&str], passwords: &Passwords) -> Result<Option<Contents>> {
    let mut found = None;
    for name in files.iter().chain(texts) {
        // A variable cannot hold a line's end everywhere, so people write it as in a properties file.
        let text = || config.get(name).map(|text| text.replace("\\n", "\n").into_bytes());
        let Some(bytes) = (if files.contains(name) { config.file(name)? } else { text() }) else { continue };
        let contents: &mut Contents = found.get_or_insert_default();
        match bytes[..] {
            [0xfe, 0xed, 0xfe, 0xed, ..] => contents.add_jks(&bytes, passwords),
            [0x30, 0x80..=0xff, ..] => contents.add_pkcs12(&bytes, passwords),
            _ => contents.add_pem(&bytes, passwords),
        }
        .with_context(|| format!("cannot use {name}"))?;
    }
    Ok(found)
}

impl Contents {
    fn add_pem(&mut self, bytes: &[u8], passwords: &Passwords) -> Result<()> {
        // The library's errors quote the text.
        let blocks = pem::parse_many(bytes).map_err(|_| anyhow!("its PEM is damaged"))?;
        ensure!(!blocks.is_empty(), "it is not PEM, PKCS#12 or JKS");
        for block in blocks {
            match (block.tag(), passwords.key) {
                ("CERTIFICATE", _) => self.certificates.push(block.into_contents().into()),
                (_, Some(_)) if block.headers().get("DEK-Info").is_some() => {
                    bail!("its key is encrypted in OpenSSL's old way; convert it with `openssl pkcs8 -topk8`")
                }
                ("ENCRYPTED PRIVATE KEY", Some(password)) => {
                    let archive = Pkcs12Archive::from_pkcs12(&as_pkcs12(block.contents())?, password);
                    self.add_archive(archive.context("ssl.key.password does not open its key")?);
                }
                (tag, Some(_)) if tag.ends_with("PRIVATE KEY") => self.keys.push(block.into_contents()),
                _ => {}
            }
        }
        Ok(())
    }

    fn add_pkcs12(&mut self, bytes: &[u8], passwords: &Passwords) -> Result<()> {
        let archive = Pkcs12Archive::from_pkcs12(bytes, passwords.store.unwrap_or_default());
        let mut archive =
            archive.with_context(|| format!("it is no PKCS#12 that {} opens", passwords.store_setting))?;
        if passwords.key.is_none() && !archive.keys.is_empty() {
            // Java trusts a key's own certificate, and not its issuers.
            archive.certs.retain(|bag| bag.trusted || bag.local_key_id.is_some());
        }
        self.add_archive(archive);
        Ok(())
    }

    fn add_archive(&mut self, mut archive: Pkcs12Archive) {
        archive.certs.sort_by_key(|bag| bag.local_key_id.is_none());
        self.keys.extend(archive.keys.iter().map(|bag| bag.key.as_der().to_vec()));
        self.certificates.extend(archive.certs.iter().map(|bag| bag.cert.as_der().to_vec().into()));
    }

    fn add_jks(&mut self, bytes: &[u8], passwords: &Passwords) -> Result<()> {
        // The library takes each byte for a character.
        let latin1 = |password: &str| password.chars().map(|character| character as u8).collect::<Vec<_>>();
        let mut store = jks::KeyStore::new();
        match store.load(bytes, &latin1(passwords.store.unwrap_or_default())) {
            // As in Java, the password only vouches for the file, and may be left out.
            Err(jks::KeyStoreError::InvalidDigest) if passwords.store.is_none() => {}
            loaded => loaded.with_context(|| format!("it is no JKS that {} opens", passwords.store_setting))?,
        }
        let mut aliases = store.aliases();
        aliases.sort_by_key(|alias| (!store.is_private_key_entry(alias), alias.clone()));
        for alias in aliases {
            if let Ok(entry) = store.get_trusted_certificate_entry(&alias) {
                self.certificates.push(entry.certificate.content.into());
                continue;
            }
            let chain = store.get_private_key_entry_certificate_chain(&alias)?;
            // As in PKCS#12, a key's issuers are not trusted.
            let wanted = if passwords.key.is_some() { chain.len() } else { 1 };
            self.certificates.extend(chain.into_iter().take(wanted).map(|certificate| certificate.content.into()));
            if let Some(password) = passwords.key {
                let entry = store.get_private_key_entry(&alias, &latin1(password));
                self.keys.push(entry.context("ssl.key.password does not open its key")?.private_key.clone());
            }
        }
        Ok(())
    }
}

/// An archive with just this encrypted key. The PKCS#12 library has both PBES2 and the Triple DES that Kafka's manual
/// recommends for PEM keys, and offers them in no other way.
fn as_pkcs12(encrypted_key: &[u8]) -> der::Result<Vec<u8>> {
    const DATA: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.7.1");
    const SHROUDED_KEY_BAG: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.12.10.1.2");
    let wrap = |tag, content: Vec<u8>| Any::new(tag, content)?.to_der();
    let typed = |kind: ObjectIdentifier, content| {
        let explicit = wrap(Tag::ContextSpecific { constructed: true, number: TagNumber(0) }, content)?;
        wrap(Tag::Sequence, [kind.to_der()?, explicit].concat())
    };
    let list_of = |item| typed(DATA, wrap(Tag::OctetString, wrap(Tag::Sequence, item)?)?);
    let safes = list_of(list_of(typed(SHROUDED_KEY_BAG, encrypted_key.to_vec())?)?)?;
    wrap(Tag::Sequence, [3u8.to_der()?, safes].concat())
}
