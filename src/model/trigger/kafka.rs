//! The `kafka` trigger: a consumer group's lag.

use std::ops::RangeInclusive;

use super::{
    connection::{Credential, ServerAddress, TlsSettings},
    metric::{TriggerMetric, TriggerTarget},
    params::{
        AUTH, METADATA, METADATA_OR_AUTH, METADATA_OR_ENV, ParameterError, Result, TriggerParams,
        split_list,
    },
    reading::{TriggerActivity, TriggerReading},
};

const DEFAULT_PORT: u16 = 9092;

pub struct KafkaQuery {
    pub bootstrap_servers: Vec<ServerAddress>,
    pub tls: Option<TlsSettings>,
    pub sasl: Option<SaslLogin>,
    pub group: String,
    /// `None` stands for all the topics for which the group has offsets.
    pub topic: Option<String>,
    pub rules: LagRules,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct SaslLogin {
    /// As SASL names it.
    pub mechanism: &'static str,
    pub username: String,
    pub password: Credential,
}

/// How the partitions' offsets become one number.
pub struct LagRules {
    /// Empty for all.
    partitions: Vec<RangeInclusive<i32>>,
    threshold: u64,
    uncommitted: UncommittedLag,
    exclude_persistent_lag: bool,
    limit: ReplicaLimit,
}

/// What a partition counts for before the group has committed an offset.
#[derive(Clone, Copy)]
enum UncommittedLag {
    Zero,
    One,
    AllMessages,
}

#[derive(Clone, Copy)]
enum ReplicaLimit {
    None,
    Partitions,
    PartitionsWithLag,
    DivisorOfPartitions,
}

#[derive(Clone, Copy)]
pub struct PartitionOffsets {
    pub newest: u64,
    pub committed: Option<u64>,
    /// Whether the committed offset has stayed the same for a while.
    pub is_stuck: bool,
}

pub(super) fn metric(params: &TriggerParams) -> Result<TriggerMetric> {
    let name = match (
        params.text("topic", METADATA),
        params.text("consumerGroup", METADATA),
    ) {
        (Some(topic), _) => Some(format!("kafka-{topic}")),
        (None, Some(group)) if !params.metadata.contains_key("topicFromEnv") => {
            Some(format!("kafka-{group}-topics"))
        }
        _ => None,
    };
    TriggerMetric::parse(
        params,
        name,
        ("lagThreshold", Some(10.0)),
        "activationLagThreshold",
    )
}

pub(super) fn query(params: &TriggerParams) -> Result<KafkaQuery> {
    let rules = LagRules::parse(params)?;
    let sasl = sasl_login(params)?;
    let servers = params.required_address("bootstrapServers", METADATA_OR_ENV)?;
    let (group, topic) = (
        params.required("consumerGroup", METADATA_OR_ENV)?,
        params.text("topic", METADATA_OR_ENV),
    );
    if group.len().max(topic.map_or(0, str::len)) > 1024 {
        return Err(ParameterError::Conflict(
            "the names of the topic and the group may have at most 1,024 bytes",
        ));
    }
    if !rules.partitions.is_empty() {
        params.required("topic", METADATA_OR_ENV)?;
    }
    let uses_tls = params.flag("tls", METADATA_OR_AUTH)? == Some(true);
    Ok(KafkaQuery {
        bootstrap_servers: ServerAddress::parse_list("bootstrapServers", servers, DEFAULT_PORT)?,
        tls: uses_tls.then(|| TlsSettings::parse(params)).transpose()?,
        sasl,
        group: group.to_owned(),
        topic: topic.map(str::to_owned),
        rules,
    })
}

fn sasl_login(params: &TriggerParams) -> Result<Option<SaslLogin>> {
    let mechanisms = [
        ("none", Ok(None)),
        ("plaintext", Ok(Some("PLAIN"))),
        ("scram_sha256", Ok(Some("SCRAM-SHA-256"))),
        ("scram_sha512", Ok(Some("SCRAM-SHA-512"))),
        ("oauthbearer", Err("sasl: oauthbearer")),
        ("gssapi", Err("sasl: gssapi")),
    ];
    let mechanism = params
        .choice("sasl", METADATA_OR_AUTH, &mechanisms)?
        .unwrap_or(Ok(None));
    let login = |mechanism| {
        Ok(SaslLogin {
            mechanism,
            username: params.required("username", AUTH)?.to_owned(),
            password: params.required("password", AUTH)?.into(),
        })
    };
    mechanism
        .map_err(ParameterError::unsupported)?
        .map(login)
        .transpose()
}

impl LagRules {
    fn parse(params: &TriggerParams) -> Result<Self> {
        let limits = [
            "allowIdleConsumers",
            "limitToPartitionsWithLag",
            "ensureEvenDistributionOfPartitions",
        ];
        let limit = match [
            params.is_set(limits[0])?,
            params.is_set(limits[1])?,
            params.is_set(limits[2])?,
        ] {
            [false, false, false] => ReplicaLimit::Partitions,
            [true, false, false] => ReplicaLimit::None,
            [false, true, false] => ReplicaLimit::PartitionsWithLag,
            [_, false, true] => ReplicaLimit::DivisorOfPartitions,
            _ => {
                return Err(ParameterError::Conflict(
                    "limitToPartitionsWithLag cannot be combined with allowIdleConsumers or \
                     ensureEvenDistributionOfPartitions",
                ));
            }
        };
        let policies = [
            ("latest", UncommittedLag::One),
            ("earliest", UncommittedLag::AllMessages),
        ];
        let policy = params
            .choice("offsetResetPolicy", METADATA, &policies)?
            .unwrap_or(UncommittedLag::One);
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            Some(first.trim().parse().ok()?..=last.trim().parse().ok()?)
        };
        let partitions: Option<_> = split_list(
            params
                .text("partitionLimitation", METADATA)
                .unwrap_or_default(),
        )
        .map(range)
        .collect();
        let TriggerTarget::Given(threshold) = metric(params)?.target else {
            return Err(ParameterError::invalid("lagThreshold", "above 0"));
        };
        Ok(Self {
            partitions: partitions.ok_or_else(|| {
                ParameterError::invalid("partitionLimitation", "a list such as 1,4-6")
            })?,
            threshold: (threshold.0.unsigned_abs() / 1000).max(1),
            uncommitted: if params.is_set("scaleToZeroOnInvalidOffset")? {
                UncommittedLag::Zero
            } else {
                policy
            },
            exclude_persistent_lag: params.is_set("excludePersistentLag")?,
            limit,
        })
    }

    pub fn includes_partition(&self, partition: i32) -> bool {
        self.partitions.is_empty() || self.partitions.iter().any(|it| it.contains(&partition))
    }

    pub fn reading(&self, partitions: &[PartitionOffsets]) -> TriggerReading {
        let lag = |it: &PartitionOffsets| match (it.committed, self.uncommitted) {
            (Some(committed), _) => it.newest.saturating_sub(committed),
            (None, UncommittedLag::Zero) => 0,
            (None, UncommittedLag::One) => 1,
            (None, UncommittedLag::AllMessages) => it.newest,
        };
        let counted = || {
            partitions
                .iter()
                .filter(|it| !(self.exclude_persistent_lag && it.is_stuck))
                .map(lag)
        };
        let (total, count) = (
            counted().fold(0, u64::saturating_add),
            partitions.len() as u64,
        );
        let lag_for = |replicas: u64| replicas.saturating_mul(self.threshold);
        let limited = match self.limit {
            ReplicaLimit::None => total,
            ReplicaLimit::Partitions => total.min(lag_for(count)),
            ReplicaLimit::PartitionsWithLag => {
                total.min(lag_for(counted().filter(|it| *it > 0).count() as u64))
            }
            ReplicaLimit::DivisorOfPartitions => lag_for(
                (1..count)
                    .find(|it| count.is_multiple_of(*it) && lag_for(*it) >= total)
                    .unwrap_or(count),
            ),
        };
        let unlimited =
            TriggerReading::from_count(partitions.iter().map(lag).fold(0, u64::saturating_add));
        TriggerReading {
            activity: TriggerActivity::Compare(unlimited.value),
            ..TriggerReading::from_count(limited)
        }
    }
}
