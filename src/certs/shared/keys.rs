//! The contents of the certificate Secret, and their renewal.
//!
//! A CA is replaced in three steps, with a wait after each, so that the aggregator always trusts
//! whichever certificate any replica serves: trust the next CA, serve from it, drop the old one.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;

use crate::certs::issue::PemKeyPair;

const LEAF_VALIDITY: SignedDuration = days(90);
const LEAF_RENEW_BEFORE: SignedDuration = days(30);
const CA_VALIDITY: SignedDuration = days(5 * 365);
/// Longer than a leaf's validity, so that no leaf outlives its CA.
const CA_RENEW_BEFORE: SignedDuration = days(365);

const fn days(count: i64) -> SignedDuration {
    SignedDuration::from_hours(count * 24)
}

// The Secret's keys. Existing clusters store these, so they must never change.
const BUNDLE: &str = "ca.crt";
const LEAF: [&str; 2] = ["tls.crt", "tls.key"];
const SIGNING_CA: [&str; 2] = ["signing-ca.crt", "signing-ca.key"];
const NEXT_CA: [&str; 2] = ["next-ca.crt", "next-ca.key"];
const PREVIOUS_CA: &str = "previous-ca.crt";

type SecretData = BTreeMap<String, ByteString>;

#[derive(Clone, PartialEq, Eq)]
pub struct CertificateSet {
    pub leaf: PemKeyPair,
    authority: PemKeyPair,
    rotation: CaRotation,
}

#[derive(Clone, PartialEq, Eq)]
enum CaRotation {
    Idle,
    PublishingNext { next: PemKeyPair },
    RetiringPrevious { previous: String },
}

pub struct RotationInput<'a> {
    pub now: Timestamp,
    /// The name that the aggregator checks.
    pub host: &'a str,
    /// The certificates and each APIService's `caBundle` have had time to reach every reader.
    pub has_propagated: bool,
    pub wants_rotation: bool,
}

impl CertificateSet {
    pub fn new(host: &str, now: Timestamp) -> Result<Self> {
        let authority = PemKeyPair::generate_ca(now, CA_VALIDITY)?;
        Ok(Self {
            leaf: authority.issue_leaf(host, now, LEAF_VALIDITY)?,
            authority,
            rotation: CaRotation::Idle,
        })
    }

    /// Returns the set after at most one step of renewal or CA rotation.
    pub fn renew_if_due(&self, input: &RotationInput) -> Result<Self> {
        let RotationInput {
            now,
            host,
            has_propagated: is_settled,
            wants_rotation,
        } = *input;
        let mut keys = self.clone();
        match &self.rotation {
            CaRotation::PublishingNext { next } if is_settled => {
                keys.leaf = next.issue_leaf(host, now, LEAF_VALIDITY)?;
                keys.authority = next.clone();
                keys.rotation = CaRotation::RetiringPrevious {
                    previous: self.authority.certificate.clone(),
                };
            }
            CaRotation::RetiringPrevious { .. } if is_settled => keys.rotation = CaRotation::Idle,
            CaRotation::Idle
                if wants_rotation || self.authority.time_left(now)? < CA_RENEW_BEFORE =>
            {
                keys.rotation = CaRotation::PublishingNext {
                    next: PemKeyPair::generate_ca(now, CA_VALIDITY)?,
                };
            }
            // The wait keeps replicas that disagree on the host from reissuing in a tight loop.
            _ if self.leaf.time_left(now)? < LEAF_RENEW_BEFORE
                || is_settled && !self.leaf.is_valid_for_host(host)? =>
            {
                keys.leaf = self.authority.issue_leaf(host, now, LEAF_VALIDITY)?;
            }
            _ => {}
        }
        Ok(keys)
    }

    pub fn is_publishing_next_ca(&self) -> bool {
        matches!(self.rotation, CaRotation::PublishingNext { .. })
    }

    /// The CAs that the aggregator is to trust.
    pub fn ca_bundle(&self) -> String {
        let other = match &self.rotation {
            CaRotation::Idle => "",
            CaRotation::PublishingNext { next } => &next.certificate,
            CaRotation::RetiringPrevious { previous } => previous,
        };
        format!("{}{other}", self.authority.certificate)
    }

    pub fn from_secret_data(data: &SecretData) -> Result<Self> {
        let text = |key: &str| -> Result<String> {
            let bytes = data.get(key).with_context(|| format!("it has no {key}"))?;
            String::from_utf8(bytes.0.clone()).with_context(|| format!("{key} is not PEM"))
        };
        let pair = |[certificate, key]: [&str; 2]| -> Result<PemKeyPair> {
            let pair = PemKeyPair {
                certificate: text(certificate)?,
                key: text(key)?,
            };
            pair.to_certified_key()
                .with_context(|| format!("{certificate} and {key}"))?;
            Ok(pair)
        };
        let rotation = if data.contains_key(NEXT_CA[0]) {
            CaRotation::PublishingNext {
                next: pair(NEXT_CA)?,
            }
        } else if data.contains_key(PREVIOUS_CA) {
            CaRotation::RetiringPrevious {
                previous: text(PREVIOUS_CA)?,
            }
        } else {
            CaRotation::Idle
        };
        Ok(Self {
            leaf: pair(LEAF)?,
            authority: pair(SIGNING_CA)?,
            rotation,
        })
    }

    /// Leaves any other entries of `data` alone.
    pub fn write_secret_data(&self, data: &mut SecretData) {
        data.retain(|key, _| key != PREVIOUS_CA && !NEXT_CA.contains(&key.as_str()));
        let bundle = self.ca_bundle();
        let mut entries = vec![(BUNDLE, &bundle)];
        let mut pairs = vec![(LEAF, &self.leaf), (SIGNING_CA, &self.authority)];
        match &self.rotation {
            CaRotation::Idle => {}
            CaRotation::PublishingNext { next } => pairs.push((NEXT_CA, next)),
            CaRotation::RetiringPrevious { previous } => entries.push((PREVIOUS_CA, previous)),
        }
        for ([certificate, key], pair) in pairs {
            entries.extend([(certificate, &pair.certificate), (key, &pair.key)]);
        }
        data.extend(
            entries
                .into_iter()
                .map(|(key, text)| (key.into(), ByteString(text.clone().into()))),
        );
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rustls::{client::verify_server_cert_signed_by_trust_anchor, pki_types::UnixTime};

    use super::*;
    use crate::certs::{crypto_provider, parse_ca_bundle};

    const HOST: &str = "plimsoll.kube-system.svc";

    fn rotation_input(now: Timestamp, is_settled: bool) -> RotationInput<'static> {
        RotationInput {
            now,
            host: HOST,
            has_propagated: is_settled,
            wants_rotation: false,
        }
    }

    fn trusts(aggregator: &CertificateSet, replica: &CertificateSet, now: Timestamp) -> bool {
        let roots = parse_ca_bundle(aggregator.ca_bundle().as_bytes()).unwrap();
        let chain = replica.leaf.to_certified_key().unwrap().cert;
        let now = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second().unsigned_abs()));
        let algorithms = crypto_provider().signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(
            &(&chain[0]).try_into().unwrap(),
            &roots,
            &[],
            now,
            algorithms,
        )
        .is_ok()
    }

    #[test]
    fn over_ten_years_a_party_one_step_behind_never_breaks_trust() {
        let mut now = Timestamp::from_second(1_800_000_000).unwrap();
        let first = CertificateSet::new(HOST, now).unwrap();
        let mut keys = first.clone();
        for _ in 0..365 {
            now += days(10);
            let next = keys.renew_if_due(&rotation_input(now, true)).unwrap();
            assert!(
                trusts(&keys, &next, now) && trusts(&next, &keys, now),
                "{now}"
            );
            keys = next;
        }
        assert!(!keys.ca_bundle().contains(&first.ca_bundle()));
    }

    #[test]
    fn a_rotation_waits_at_each_step_and_is_stored_under_fixed_names() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let (mut keys, mut data) = (CertificateSet::new(HOST, now).unwrap(), SecretData::new());
        for (wants_rotation, others) in [
            (true, &["next-ca.crt", "next-ca.key"][..]),
            (false, &["previous-ca.crt"]),
            (false, &[]),
        ] {
            keys = keys
                .renew_if_due(&RotationInput {
                    wants_rotation,
                    ..rotation_input(now, true)
                })
                .unwrap();
            assert!(keys.renew_if_due(&rotation_input(now, false)).unwrap() == keys);
            keys.write_secret_data(&mut data);
            assert!(CertificateSet::from_secret_data(&data).unwrap() == keys);
            let expected = [
                &["ca.crt"],
                others,
                &["signing-ca.crt", "signing-ca.key", "tls.crt", "tls.key"],
            ];
            assert_eq!(data.keys().collect::<Vec<_>>(), expected.concat());
        }
    }

    #[test]
    fn a_secret_restored_into_another_namespace_gets_a_new_leaf() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let keys = CertificateSet::new("plimsoll.old.svc", now)
            .unwrap()
            .renew_if_due(&rotation_input(now, true))
            .unwrap();
        assert!(keys.leaf.is_valid_for_host(HOST).unwrap());
    }
}
