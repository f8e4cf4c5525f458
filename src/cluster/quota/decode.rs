//! From the API's quotas, namespaces and claims to slim ones.

use k8s_openapi::{NamespaceResourceScope, Resource, api::core::v1 as core};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    cluster::{
        CachedObject,
        decode::{
            interner::InternPools,
            partial::{Decode, IgnoredFields, PartialObject},
        },
    },
    model::{
        Name, Quantity,
        quota::{Amount, ClaimPhase, ClaimSpec, Namespace, PerResource, Quota, QuotaClaim},
        scaling::AccelerationMode,
    },
};

impl Decode for Quota {
    type Kind = core::ResourceQuota;
    type Spec = core::ResourceQuotaSpec;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(quota: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let spec = &quota.spec;
        // The API server has validated them, so one that does not parse is too large to.
        let smallest = |keys: [&str; 2]| {
            let limits = keys
                .into_iter()
                .filter_map(|it| spec.hard.as_ref()?.get(it));
            limits.map(|it| it.0.parse().unwrap_or(Quantity::MAX)).min()
        };
        let hard = PerResource::from_fn(|it| {
            let limit = smallest([it.name(), &format!("requests.{}", it.name())])?;
            Some(Amount::from_quantity_clamped(it, limit))
        });
        let selects = spec.scope_selector.iter();
        let mut selects = selects.flat_map(|it| it.match_expressions.iter().flatten());
        let provisional = hard
            .cpu
            .zip(hard.memory)
            .map(|(cpu, memory)| PerResource { cpu, memory });
        Self {
            is_provisional: (provisional.zip(quota.annotation(Self::PROVISIONAL)))
                .is_some_and(|(hard, value)| value == Self::provisional_annotation_value(hard)),
            namespace: pools.intern(quota.namespace()),
            name: pools.intern(quota.name()),
            hard,
            max_pods: smallest(["pods", "count/pods"])
                .and_then(|it| (it.nanos() / 1_000_000_000).try_into().ok()),
            is_scoped: spec.scopes.iter().flatten().next().is_some() || selects.next().is_some(),
            resource_version: quota.metadata.resource_version.unwrap_or_default(),
        }
    }
}

/// Leaves the version out, so that a change of the status, which each pod causes, notifies nobody.
#[derive(Clone, Debug)]
pub struct WatchedQuota;

impl Decode for WatchedQuota {
    type Kind = core::ResourceQuota;
    type Spec = core::ResourceQuotaSpec;
    type Status = IgnoredFields;
    type Record = Quota;

    fn decode(mut quota: PartialObject<Self>, pools: &mut InternPools) -> Quota {
        quota.metadata.resource_version = None;
        let PartialObject {
            metadata,
            spec,
            status,
        } = quota;
        Quota::decode(
            PartialObject {
                metadata,
                spec,
                status,
            },
            pools,
        )
    }
}

impl CachedObject for Namespace {
    fn name(&self) -> &Name {
        &self.name
    }
}

impl Decode for Namespace {
    type Kind = core::Namespace;
    type Spec = IgnoredFields;
    type Status = IgnoredFields;
    type Record = Self;

    fn decode(namespace: PartialObject<Self>, pools: &mut InternPools) -> Self {
        Self {
            name: namespace.name().into(),
            labels: pools.intern_labels(namespace.metadata.labels.as_ref()),
            accelerate: AccelerationMode::value_in(&namespace.metadata),
            is_terminating: namespace.metadata.deletion_timestamp.is_some(),
        }
    }
}

pub struct ClaimKind;

impl Resource for ClaimKind {
    const API_VERSION: &str = QuotaClaim::API_VERSION;
    const GROUP: &str = "cagip.github.com";
    const VERSION: &str = "v1";
    const KIND: &str = QuotaClaim::KIND;
    const URL_PATH_SEGMENT: &str = "resourcequotaclaims";
    type Scope = NamespaceResourceScope;
}

impl Decode for QuotaClaim {
    const IS_OPTIONAL: bool = true;
    const IS_INDEPENDENT: bool = true;
    type Kind = ClaimKind;
    /// Untyped, so that one odd claim cannot fail the list of them all.
    type Spec = Value;
    type Status = Value;
    type Record = Self;

    fn decode(claim: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let generation = claim.metadata.generation.unwrap_or(1);
        let decided = claim.annotation(Self::DECIDED_GENERATION);
        let phase = ClaimPhase::deserialize(&claim.status["phase"]).ok();
        let details = claim.status["details"].as_str().unwrap_or_default();
        let current = Self::generation_suffix(generation).and_then(|it| details.strip_suffix(&it));
        let is_decided = generation == 1
            || current.is_some()
            || decided == Some(&Self::decided_generation_value(generation, claim.uid()));
        let details = current.unwrap_or(details);
        let (key, value) = Self::DEFAULT_LABEL;
        let label = claim.metadata.labels.as_ref().and_then(|it| it.get(key));
        Self {
            namespace: pools.intern(claim.namespace()),
            name: claim.name().into(),
            uid: claim.uid().into(),
            generation,
            spec: ClaimSpec::parse(&claim.spec),
            decision: (phase.filter(|_| is_decided)).map(|it| (it, details.to_owned())),
            has_keep_annotation: (claim.annotation(Self::KEEP_ANNOTATION))
                .is_some_and(|it| !it.trim().eq_ignore_ascii_case("false")),
            is_default: claim.name() == Self::DEFAULT_NAME
                && generation == 1
                && label.is_some_and(|it| it == value),
            is_deleting: claim.metadata.deletion_timestamp.is_some(),
            resource_version: claim.metadata.resource_version.unwrap_or_default(),
        }
    }
}
