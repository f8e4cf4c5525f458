//! The server's side of the handshake.

use std::sync::Arc;

use rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, ServerConfig,
    SignatureScheme, SupportedProtocolVersion,
    client::danger::HandshakeSignatureValid,
    crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, SubjectPublicKeyInfoDer, UnixTime},
    server::danger::{ClientCertVerified, ClientCertVerifier},
};

use crate::certs::TlsIdentity;

pub struct TlsOptions {
    /// Holds the allowed cipher suites and key exchanges.
    pub provider: CryptoProvider,
    pub versions: &'static [&'static SupportedProtocolVersion],
    pub http2: bool,
}

impl TlsOptions {
    pub(super) fn server_config(self, identity: TlsIdentity) -> Result<ServerConfig, Error> {
        let key = identity.current().key.algorithm();
        let mut before_tls13 = self
            .provider
            .cipher_suites
            .iter()
            .filter(|it| it.tls13().is_none())
            .peekable();
        if before_tls13.peek().is_some()
            && !before_tls13.any(|it| it.usable_for_signature_algorithm(key))
        {
            tracing::warn!(
                "no suite in --tls-cipher-suites fits the serving certificate's {key:?} key, so only TLS 1.3 will work"
            );
        }
        let verifier = KeyPossessionVerifier(self.provider.signature_verification_algorithms);
        let mut config = ServerConfig::builder_with_provider(Arc::new(self.provider))
            .with_protocol_versions(self.versions)?
            .with_client_cert_verifier(Arc::new(verifier))
            .with_cert_resolver(Arc::new(identity));
        let protocols: &[&str] = if self.http2 {
            &["h2", "http/1.1"]
        } else {
            &["http/1.1"]
        };
        config.alpn_protocols = protocols
            .iter()
            .map(|name| name.as_bytes().to_vec())
            .collect();
        Ok(config)
    }
}

/// Asks for a client certificate, and checks only that the client holds its key.
///
/// The chain is checked per request: its CA decides which identities the client may assert, and the
/// CAs can change while a connection is open.
#[derive(Debug)]
struct KeyPossessionVerifier(WebPkiSupportedAlgorithms);

impl ClientCertVerifier for KeyPossessionVerifier {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = parse_public_key(leaf)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key)
            .map_err(|_| CertificateError::BadEncoding)?;
        let schemes = self
            .0
            .mapping
            .iter()
            .filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = schemes.flat_map(|(_, algorithms)| *algorithms);
        if algorithms.any(|it| {
            key.verify_signature(*it, message, signed.signature())
                .is_ok()
        }) {
            Ok(HandshakeSignatureValid::assertion())
        } else {
            Err(CertificateError::BadSignature.into())
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &parse_public_key(leaf)?, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}

/// rustls's own helpers would end the handshake on an X.509 v1 certificate. This way its holder
/// gets a 401, and the log says why.
fn parse_public_key<'a>(
    leaf: &'a CertificateDer<'_>,
) -> Result<SubjectPublicKeyInfoDer<'a>, Error> {
    let (_, leaf) =
        x509_parser::parse_x509_certificate(leaf).map_err(|_| CertificateError::BadEncoding)?;
    Ok(leaf.tbs_certificate.subject_pki.raw.into())
}
