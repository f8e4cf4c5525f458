//! Verifies the certificate of a scraped server.

use std::{io, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
    client::{
        Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature},
    pki_types::{CertificateDer, ServerName, UnixTime},
    server::ParsedCertificate,
};
use tokio::sync::watch;

use crate::model::ScrapeErrorKind;

#[derive(Clone, Debug)]
pub enum ServerTrust {
    /// Accepts certificates signed by one of these CAs, as they are at the time of the handshake.
    Authorities(watch::Receiver<Arc<RootCertStore>>),
    SkipVerify,
}

impl ServerTrust {
    /// Copies `base`, to accept a trusted certificate for the dialled address or for `alias`.
    pub fn client_config(&self, base: &ClientConfig, alias: &str) -> Arc<ClientConfig> {
        let mut config = base.clone();
        let verifier = ServerVerifier {
            trust: self.clone(),
            alias: ServerName::try_from(alias.to_owned()).ok(),
            algorithms: base.crypto_provider().signature_verification_algorithms,
        };
        config
            .dangerous()
            .set_certificate_verifier(Arc::new(verifier));
        config.resumption = Resumption::disabled();
        config.alpn_protocols = vec![b"http/1.1".to_vec()];
        Arc::new(config)
    }
}

#[derive(Debug)]
struct ServerVerifier {
    trust: ServerTrust,
    alias: Option<ServerName<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for ServerVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        dialled: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let ServerTrust::Authorities(roots) = &self.trust {
            let roots = roots.borrow().clone();
            let leaf = ParsedCertificate::try_from(leaf)?;
            verify_server_cert_signed_by_trust_anchor(
                &leaf,
                &roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self
                .alias
                .as_ref()
                .is_none_or(|alias| verify_server_name(&leaf, alias).is_err())
            {
                verify_server_name(&leaf, dialled)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    // With `SkipVerify`, the signature proves nothing. Checking it would also refuse X.509 v1
    // certificates, which are one reason to skip verification.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            ServerTrust::Authorities(_) => {
                verify_tls12_signature(message, leaf, signature, &self.algorithms)
            }
            ServerTrust::SkipVerify => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.trust {
            ServerTrust::Authorities(_) => {
                verify_tls13_signature(message, leaf, signature, &self.algorithms)
            }
            ServerTrust::SkipVerify => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

pub fn classify_handshake_error(error: &io::Error) -> ScrapeErrorKind {
    use CertificateError as Certificate;

    let Some(Error::InvalidCertificate(error)) = error.get_ref().and_then(|it| it.downcast_ref())
    else {
        return ScrapeErrorKind::TlsFailed;
    };
    match error {
        Certificate::NotValidForName | Certificate::NotValidForNameContext { .. } => {
            ScrapeErrorKind::CertificateWrongName
        }
        Certificate::Expired
        | Certificate::ExpiredContext { .. }
        | Certificate::NotValidYet
        | Certificate::NotValidYetContext { .. } => ScrapeErrorKind::CertificateExpired,
        Certificate::Other(other)
            if matches!(
                other.0.downcast_ref(),
                Some(webpki::Error::UnsupportedCertVersion)
            ) =>
        {
            ScrapeErrorKind::CertificateV1
        }
        _ => ScrapeErrorKind::CertificateUntrusted,
    }
}
