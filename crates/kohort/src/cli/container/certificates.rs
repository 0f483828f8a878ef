//! Certificates for the secured example, so that the image needs no other tool for them.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa, KeyPair,
    KeyUsagePurpose,
};

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// The longest that Apple's systems accept.
const DAYS_VALID: u32 = 825;

/// Writes `ca.pem` for clients to trust, and `node.pem` with the node's key and chain. The authority's key is never
/// written, so trusting it lets nobody pose as another host.
pub fn make(dir: &Path, names: Vec<String>) -> Result<(), Box<dyn Error>> {
    if dir.join("node.pem").exists() {
        return Ok(());
    }
    let mut authority = describe("Kohort example authority", Vec::new())?;
    authority.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    authority.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let (mut node, key) = (describe("kohort", names)?, KeyPair::generate()?);
    node.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth, ExtendedKeyUsagePurpose::ClientAuth];
    node.use_authority_key_identifier_extension = true;
    let chain = node.signed_by(&key, &authority)?.pem() + &authority.pem();

    fs::write(dir.join("ca.pem"), authority.pem())?;
    Ok(super::write_privately(&dir.join("node.pem"), &(key.serialize_pem() + &chain))?)
}

fn describe(common_name: &str, names: Vec<String>) -> Result<CertificateParams, rcgen::Error> {
    let mut certificate = CertificateParams::new(names)?;
    certificate.distinguished_name.push(DnType::CommonName, common_name);
    // A client's clock may be behind.
    let start = SystemTime::now() - DAY;
    (certificate.not_before, certificate.not_after) = (start.into(), (start + DAY * (DAYS_VALID - 1)).into());
    Ok(certificate)
}
