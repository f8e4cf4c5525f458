//! What the certificate Secret holds, and how it changes over time.
//!
//! A CA is replaced in three steps, with a wait after each, so that the aggregator always trusts
//! whichever certificate any replica serves: trust the next CA, serve from it, drop the old one.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::ByteString;

use crate::certs::issue::Pair;

const LEAF_LIFE: SignedDuration = days(90);
const LEAF_RENEWAL: SignedDuration = days(30);
const CA_LIFE: SignedDuration = days(5 * 365);
/// More than a leaf's life, so that no leaf outlives its CA.
const CA_RENEWAL: SignedDuration = days(365);

const fn days(count: i64) -> SignedDuration {
    SignedDuration::from_hours(count * 24)
}

// The Secret's keys. Clusters hold these, so they never change.
const BUNDLE: &str = "ca.crt";
const LEAF: [&str; 2] = ["tls.crt", "tls.key"];
const SIGNING_CA: [&str; 2] = ["signing-ca.crt", "signing-ca.key"];
const NEXT_CA: [&str; 2] = ["next-ca.crt", "next-ca.key"];
const PREVIOUS_CA: &str = "previous-ca.crt";

type Data = BTreeMap<String, ByteString>;

#[derive(Clone, PartialEq, Eq)]
pub struct Keys {
    pub leaf: Pair,
    authority: Pair,
    rotation: Rotation,
}

#[derive(Clone, PartialEq, Eq)]
enum Rotation {
    Idle,
    Announcing { next: Pair },
    Retiring { previous: String },
}

pub struct Facts<'a> {
    pub now: Timestamp,
    /// The name that the aggregator checks.
    pub host: &'a str,
    /// These keys, and their bundle in every APIService, have had time to reach everyone.
    pub is_settled: bool,
    pub wants_rotation: bool,
}

impl Keys {
    pub fn new(host: &str, now: Timestamp) -> Result<Self> {
        let authority = Pair::authority(now, CA_LIFE)?;
        Ok(Self {
            leaf: authority.issue(host, now, LEAF_LIFE)?,
            authority,
            rotation: Rotation::Idle,
        })
    }

    /// The keys after whichever one step is due.
    pub fn advance(&self, facts: &Facts) -> Result<Self> {
        let Facts {
            now,
            host,
            is_settled,
            wants_rotation,
        } = *facts;
        let mut keys = self.clone();
        match &self.rotation {
            Rotation::Announcing { next } if is_settled => {
                keys.leaf = next.issue(host, now, LEAF_LIFE)?;
                keys.authority = next.clone();
                keys.rotation = Rotation::Retiring {
                    previous: self.authority.certificate.clone(),
                };
            }
            Rotation::Retiring { .. } if is_settled => keys.rotation = Rotation::Idle,
            Rotation::Idle if wants_rotation || self.authority.time_left(now)? < CA_RENEWAL => {
                keys.rotation = Rotation::Announcing {
                    next: Pair::authority(now, CA_LIFE)?,
                };
            }
            // Replicas that disagree on the name must not take turns at full speed.
            _ if self.leaf.time_left(now)? < LEAF_RENEWAL
                || is_settled && !self.leaf.names(host)? =>
            {
                keys.leaf = self.authority.issue(host, now, LEAF_LIFE)?;
            }
            _ => {}
        }
        Ok(keys)
    }

    pub fn is_announcing(&self) -> bool {
        matches!(self.rotation, Rotation::Announcing { .. })
    }

    /// The CAs that the aggregator is to trust.
    pub fn bundle(&self) -> String {
        let other = match &self.rotation {
            Rotation::Idle => "",
            Rotation::Announcing { next } => &next.certificate,
            Rotation::Retiring { previous } => previous,
        };
        format!("{}{other}", self.authority.certificate)
    }

    pub fn read(data: &Data) -> Result<Self> {
        let text = |key: &str| -> Result<String> {
            let bytes = data.get(key).with_context(|| format!("it has no {key}"))?;
            String::from_utf8(bytes.0.clone()).with_context(|| format!("{key} is not PEM"))
        };
        let pair = |[certificate, key]: [&str; 2]| -> Result<Pair> {
            let pair = Pair {
                certificate: text(certificate)?,
                key: text(key)?,
            };
            pair.load()
                .with_context(|| format!("{certificate} and {key}"))?;
            Ok(pair)
        };
        let rotation = if data.contains_key(NEXT_CA[0]) {
            Rotation::Announcing {
                next: pair(NEXT_CA)?,
            }
        } else if data.contains_key(PREVIOUS_CA) {
            Rotation::Retiring {
                previous: text(PREVIOUS_CA)?,
            }
        } else {
            Rotation::Idle
        };
        Ok(Self {
            leaf: pair(LEAF)?,
            authority: pair(SIGNING_CA)?,
            rotation,
        })
    }

    /// Leaves any other entries of `data` alone.
    pub fn write(&self, data: &mut Data) {
        data.retain(|key, _| key != PREVIOUS_CA && !NEXT_CA.contains(&key.as_str()));
        let bundle = self.bundle();
        let mut entries = vec![(BUNDLE, &bundle)];
        let mut pairs = vec![(LEAF, &self.leaf), (SIGNING_CA, &self.authority)];
        match &self.rotation {
            Rotation::Idle => {}
            Rotation::Announcing { next } => pairs.push((NEXT_CA, next)),
            Rotation::Retiring { previous } => entries.push((PREVIOUS_CA, previous)),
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
    use crate::certs::{crypto, parse_roots};

    const HOST: &str = "plimsoll.kube-system.svc";

    fn facts(now: Timestamp, is_settled: bool) -> Facts<'static> {
        Facts {
            now,
            host: HOST,
            is_settled,
            wants_rotation: false,
        }
    }

    fn trusts(aggregator: &Keys, replica: &Keys, now: Timestamp) -> bool {
        let roots = parse_roots(aggregator.bundle().as_bytes()).unwrap();
        let chain = replica.leaf.load().unwrap().cert;
        let now = UnixTime::since_unix_epoch(Duration::from_secs(now.as_second().unsigned_abs()));
        let algorithms = crypto().signature_verification_algorithms.all;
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
        let first = Keys::new(HOST, now).unwrap();
        let mut keys = first.clone();
        for _ in 0..365 {
            now += days(10);
            let next = keys.advance(&facts(now, true)).unwrap();
            assert!(
                trusts(&keys, &next, now) && trusts(&next, &keys, now),
                "{now}"
            );
            keys = next;
        }
        assert!(!keys.bundle().contains(&first.bundle()));
    }

    #[test]
    fn a_rotation_waits_at_each_step_and_is_stored_under_fixed_names() {
        let now = Timestamp::from_second(1_800_000_000).unwrap();
        let (mut keys, mut data) = (Keys::new(HOST, now).unwrap(), Data::new());
        for (wants_rotation, others) in [
            (true, &["next-ca.crt", "next-ca.key"][..]),
            (false, &["previous-ca.crt"]),
            (false, &[]),
        ] {
            keys = keys
                .advance(&Facts {
                    wants_rotation,
                    ..facts(now, true)
                })
                .unwrap();
            assert!(keys.advance(&facts(now, false)).unwrap() == keys);
            keys.write(&mut data);
            assert!(Keys::read(&data).unwrap() == keys);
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
        let keys = Keys::new("plimsoll.old.svc", now)
            .unwrap()
            .advance(&facts(now, true))
            .unwrap();
        assert!(keys.leaf.names(HOST).unwrap());
    }
}
