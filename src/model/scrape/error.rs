//! Why a scrape failed, and what to do about it.

use std::{error::Error, fmt};

use serde::{Deserialize, Serialize};

use crate::model::{SanitizedText, format_error_chain};

/// The detail is capped because part of it is text that the target chose.
const MAX_DETAIL_CHARS: usize = 400;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScrapeError {
    pub cause: ScrapeErrorKind,
    pub detail: String,
}

/// Errors of the same kind have the same fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ScrapeErrorKind {
    NoAddress,
    Denied,
    Unresolvable,
    Unreachable,
    Refused,
    TimedOut,
    CertificateUntrusted,
    CertificateWrongName,
    CertificateExpired,
    CertificateV1,
    TlsFailed,
    Unauthorized,
    Forbidden,
    HttpError,
    BrokenReply,
    TooLarge,
    NotMetrics,
    /// A kind that only a newer server knows.
    #[serde(other)]
    Unknown,
}

impl fmt::Display for ScrapeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.cause, self.detail)
    }
}

impl ScrapeErrorKind {
    /// The kinds that this server reports.
    pub const ALL: [Self; 17] = [
        Self::NoAddress,
        Self::Denied,
        Self::Unresolvable,
        Self::Unreachable,
        Self::Refused,
        Self::TimedOut,
        Self::CertificateUntrusted,
        Self::CertificateWrongName,
        Self::CertificateExpired,
        Self::CertificateV1,
        Self::TlsFailed,
        Self::Unauthorized,
        Self::Forbidden,
        Self::HttpError,
        Self::BrokenReply,
        Self::TooLarge,
        Self::NotMetrics,
    ];

    pub fn with_detail(self, detail: impl fmt::Display) -> ScrapeError {
        ScrapeError {
            cause: self,
            detail: SanitizedText::truncated(detail, MAX_DETAIL_CHARS).to_string(),
        }
    }

    pub fn with_source(self, error: &(dyn Error + 'static)) -> ScrapeError {
        self.with_detail(format_error_chain(error))
    }

    pub fn suggested_kubelet_fix(self) -> &'static str {
        match self {
            Self::NoAddress | Self::Denied => {
                "add a type from the Node's status.addresses to --kubelet-preferred-address-types"
            }
            Self::Unresolvable => "pass --kubelet-preferred-address-types=InternalIP",
            Self::Unreachable | Self::TimedOut => {
                "check that the node is up, and that firewalls and network policies let Plimsoll \
                 reach the kubelet's port"
            }
            Self::Refused => {
                "check that the kubelet runs, and pass --kubelet-use-node-status-port if its port \
                 is not 10250"
            }
            Self::CertificateUntrusted | Self::CertificateWrongName | Self::CertificateV1 => {
                "set serverTLSBootstrap: true in the kubelet's configuration and approve its \
                 certificate request, or name the CA that signed it with \
                 --kubelet-certificate-authority; --kubelet-insecure-tls turns the check off"
            }
            Self::CertificateExpired => {
                "renew the kubelet's serving certificate (look for a pending request with \
                 kubectl get csr), and check both clocks"
            }
            Self::TlsFailed => {
                "check that this is the kubelet's HTTPS port, and that no certificate request of \
                 the node is pending (kubectl get csr)"
            }
            Self::Unauthorized => {
                "set authentication.webhook.enabled: true in the kubelet's configuration, or pass \
                 --kubelet-client-certificate and --kubelet-client-key"
            }
            Self::Forbidden => "grant Plimsoll's service account get on nodes/metrics",
            Self::HttpError
            | Self::BrokenReply
            | Self::TooLarge
            | Self::NotMetrics
            | Self::Unknown => "check the kubelet's log, and that nothing else answers on its port",
        }
    }
}

impl fmt::Display for ScrapeErrorKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoAddress => "it has no usable address",
            Self::Denied => "its address is in --pod-scrape-deny",
            Self::Unresolvable => "its name does not resolve",
            Self::Unreachable => "it cannot be reached",
            Self::Refused => "the connection was refused",
            Self::TimedOut => "it did not answer in time",
            Self::CertificateUntrusted => "its certificate is self-signed or from an unknown CA",
            Self::CertificateWrongName => "its certificate names neither the node nor its address",
            Self::CertificateExpired => "its certificate has expired or is not valid yet",
            Self::CertificateV1 => "its certificate is X.509 v1, which cannot name a host",
            Self::TlsFailed => "the TLS handshake failed",
            Self::Unauthorized => "it did not accept the credentials (401)",
            Self::Forbidden => "it denied access (403)",
            Self::HttpError => "it answered with an error",
            Self::BrokenReply => "its reply broke off or was not HTTP",
            Self::TooLarge => "its reply is over the size limit",
            Self::NotMetrics => "its reply holds no metrics",
            Self::Unknown => "the scrape failed",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_detail_is_one_short_line_without_control_characters() {
        let detail = |text: &str| ScrapeErrorKind::HttpError.with_detail(text).detail;
        assert_eq!(detail("a\nb\u{1b}c\u{202e}"), "a b\u{fffd}c\u{fffd}");
        assert_eq!(detail(&"é".repeat(1000)), "é".repeat(MAX_DETAIL_CHARS));
    }
}
