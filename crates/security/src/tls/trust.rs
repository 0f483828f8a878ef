//! Whether to believe the other end's certificate.
//!
//! webpki decides, but for three things that Java accepts and that the usual recipes for Kafka make: a certificate
//! that is itself in the trust store, one of version 1, and a host's name that stands only in the CN.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ParsedCertificate, WebPkiClientVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, RootCertStore, SignatureScheme};
use x509_parser::oid_registry::{OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA};
use x509_parser::prelude::{GeneralName, X509Certificate, X509Version};

pub(super) fn parse(certificate: &[u8]) -> Result<X509Certificate<'_>, Error> {
    let parsed = x509_parser::parse_x509_certificate(certificate);
    parsed.map(|(_, parsed)| parsed).map_err(|_| CertificateError::BadEncoding.into())
}

fn public_key(certificate: &[u8]) -> Result<SubjectPublicKeyInfoDer<'_>, Error> {
    Ok(parse(certificate)?.tbs_certificate.subject_pki.raw.into())
}

/// A client whose own certificate is in the trust store must not be able to make itself one with another name.
fn may_sign(trusted: &X509Certificate) -> bool {
    trusted.is_ca() || trusted.version() == X509Version::V1 && trusted.subject() == trusted.issuer()
}

#[derive(Debug)]
pub(super) struct Trust {
    certificates: Vec<CertificateDer<'static>>,
    roots: Arc<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Trust {
    pub fn new(certificates: Vec<CertificateDer<'static>>) -> Self {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            certificates.iter().filter(|it| parse(it).is_ok_and(|it| may_sign(&it))).cloned(),
        );
        let algorithms = super::provider().signature_verification_algorithms;
        Self { certificates, roots: roots.into(), algorithms }
    }

    /// For a certificate that webpki has refused with `error`.
    fn second_opinion(&self, der: &CertificateDer, now: UnixTime, error: Error) -> Result<(), Error> {
        let leaf = parse(der)?;
        let has_signed = |issuer: X509Certificate| {
            issuer.subject() == leaf.issuer()
                && may_sign(&issuer)
                && matches!(issuer.name_constraints(), Ok(None))
                && ![OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA].contains(&leaf.signature_algorithm.algorithm)
                && leaf.verify_signature(Some(issuer.public_key())).is_ok()
        };
        let is_first_version = leaf.version() == X509Version::V1;
        let vouches =
            |trusted: &CertificateDer| trusted == der || is_first_version && parse(trusted).is_ok_and(has_signed);
        let now = now.as_secs() as i64;
        match self.certificates.iter().any(vouches) {
            false if is_first_version => Err(CertificateError::UnknownIssuer.into()),
            false => Err(error),
            true if now < leaf.validity().not_before.timestamp() => Err(CertificateError::NotValidYet.into()),
            true if now > leaf.validity().not_after.timestamp() => Err(CertificateError::Expired.into()),
            true => Ok(()),
        }
    }
}

/// The proof that the other end has the certificate's key. It goes by the key alone, which version 1 has too.
macro_rules! verify_signatures {
    () => {
        fn verify_tls12_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let key = public_key(certificate)?;
            let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
            let schemes = self.trust.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
            let mut algorithms = schemes.flat_map(|(_, algorithms)| algorithms.iter());
            match algorithms.any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok()) {
                true => Ok(HandshakeSignatureValid::assertion()),
                false => Err(CertificateError::BadSignature.into()),
            }
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            certificate: &CertificateDer,
            signed: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signed, &self.trust.algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            self.trust.algorithms.supported_schemes()
        }
    };
}

#[derive(Debug)]
pub(super) struct OfClients {
    trust: Trust,
    /// `None` if no trusted certificate may sign others.
    webpki: Option<Arc<dyn ClientCertVerifier>>,
    /// A client shows only a certificate that one of these has issued.
    issuers: Vec<DistinguishedName>,
    is_required: bool,
}

impl OfClients {
    pub fn new(trust: Trust, is_required: bool) -> Self {
        let builder = WebPkiClientVerifier::builder_with_provider(trust.roots.clone(), super::provider().into());
        let issuer =
            |it: X509Certificate| if may_sign(&it) { it.subject() } else { it.issuer() }.as_raw().to_vec().into();
        let issuers = trust.certificates.iter().filter_map(|it| parse(it).ok()).map(issuer).collect();
        Self { webpki: builder.build().ok(), issuers, trust, is_required }
    }
}

impl ClientCertVerifier for OfClients {
    fn client_auth_mandatory(&self) -> bool {
        self.is_required
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.issuers
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer,
        issuers: &[CertificateDer],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let webpki = self.webpki.as_ref().ok_or(Error::from(CertificateError::UnknownIssuer));
        let verified = webpki.and_then(|webpki| webpki.verify_client_cert(leaf, issuers, now)).map(drop);
        verified.or_else(|error| self.trust.second_opinion(leaf, now, error)).map(|()| ClientCertVerified::assertion())
    }

    verify_signatures!();
}

#[derive(Debug)]
pub(super) struct OfServers {
    pub trust: Trust,
    pub checks_issuer: bool,
    pub checks_name: bool,
}

impl ServerCertVerifier for OfServers {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        issuers: &[CertificateDer],
        host: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Trust { roots, algorithms, .. } = &self.trust;
        if self.checks_issuer {
            ParsedCertificate::try_from(leaf)
                .and_then(|leaf| verify_server_cert_signed_by_trust_anchor(&leaf, roots, issuers, now, algorithms.all))
                .or_else(|error| self.trust.second_opinion(leaf, now, error))?;
        }
        // Name constraints do not reach a CN, so with any of them about it cannot stand for a host.
        let is_constrained = || {
            roots.roots.iter().any(|root| root.name_constraints.is_some())
                || issuers.iter().any(|issuer| !parse(issuer).is_ok_and(|it| matches!(it.name_constraints(), Ok(None))))
        };
        if self.checks_name && (!has_common_name(&parse(leaf)?, host) || is_constrained()) {
            let leaf = ParsedCertificate::try_from(leaf).map_err(|_| CertificateError::NotValidForName)?;
            verify_server_name(&leaf, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    verify_signatures!();
}

/// The CN counts only for a host's name, and only where the certificate lists no such names.
fn has_common_name(leaf: &X509Certificate, host: &ServerName) -> bool {
    let (ServerName::DnsName(host), Ok(others)) = (host, leaf.subject_alternative_name()) else { return false };
    let mut others = others.iter().flat_map(|extension| &extension.value.general_names);
    let common_name = leaf.subject().iter_common_name().last().and_then(|name| name.as_str().ok());
    !others.any(|name| matches!(name, GeneralName::DNSName(_)))
        && common_name.is_some_and(|name| name.eq_ignore_ascii_case(host.as_ref()))
}
