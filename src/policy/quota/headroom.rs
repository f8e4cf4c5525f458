//! Whether a workload's next pods fit its namespace's quotas.

use std::sync::Arc;

use super::sum_pod_requests;
use crate::model::{
    Name, Pod, WallTime,
    quota::{Amount, Amounts, ClaimSpec, PerResource, Quota, RESOURCES},
    scaling::Replicas,
};

#[derive(Debug, PartialEq, Eq)]
pub struct QuotaShortfall {
    pub quota: Name,
    /// How many pods are yet to be created, and how many of those fit.
    pub missing: Replicas,
    pub fitting: Replicas,
    /// The smallest claim that would fit them all. `None` if they are blocked by a limit that no
    /// claim can raise.
    pub claim: Option<ClaimSpec>,
}

/// A quota that fits only some of the missing pods.
struct LimitingQuota<'a> {
    quota: &'a Quota,
    fitting: u128,
    is_claimable: bool,
}

/// The pods that a workload lacks. Each is assumed to be as large as its largest existing pod.
pub struct MissingPods {
    count: u128,
    requests_per_pod: Amounts,
}

impl MissingPods {
    /// `None` if there is no existing pod to take the size from.
    pub fn for_replica_count(desired: Replicas, own: &[Arc<Pod>]) -> Option<Self> {
        let serving = || (own.iter()).filter(|it| !it.is_finished() && !it.is_terminating());
        let sizes = serving().map(|it| Amounts::from(&it.constraints.requests));
        Some(Self {
            count: u128::from(desired).saturating_sub(serving().count() as u128),
            requests_per_pod: sizes.reduce(|a, b| PerResource::from_fn(|it| a[it].max(b[it])))?,
        })
    }

    pub fn total_requests(&self) -> Amounts {
        PerResource::from_fn(|it| Amount(self.requests_per_pod[it].0 * self.count))
    }
}

/// `own` are the workload's pods, and `all` those of its namespace. Scoped quotas are ignored.
pub fn find_quota_shortfall(
    quotas: &[Arc<Quota>],
    own: &[Arc<Pod>],
    all: &[Arc<Pod>],
    desired: Replicas,
    now: WallTime,
) -> Option<QuotaShortfall> {
    let MissingPods {
        count: missing,
        requests_per_pod: size,
    } = MissingPods::for_replica_count(desired, own).unwrap_or(MissingPods {
        count: desired.into(),
        requests_per_pod: Amounts::default(),
    });
    let used = sum_pod_requests(all.iter().map(|it| &**it), now);
    let pods = all.iter().filter(|it| it.counts_toward_quota(now)).count() as u128;

    let by_count = |quota: &Quota| Some(u128::from(quota.max_pods?).saturating_sub(pods));
    let by_size = |quota: &Quota, it| {
        let available = quota.hard[it]?.saturating_sub(used[it]);
        available.0.checked_div(size[it].0)
    };
    let is_short = |fitting: Option<u128>| fitting.is_some_and(|it| it < missing);
    let short: Vec<_> = (quotas.iter().filter(|it| !it.is_scoped))
        .filter_map(|quota| {
            let counts = RESOURCES.into_iter().filter_map(|it| by_size(quota, it));
            let fitting = counts.chain(by_count(quota)).min();
            Some(LimitingQuota {
                quota,
                fitting: fitting.filter(|it| *it < missing)?,
                is_claimable: quota.is_managed() && !is_short(by_count(quota)),
            })
        })
        .collect();
    let fitting = short.iter().map(|it| it.fitting).min()?;
    // A limit that no claim can raise is reported in preference to others.
    let LimitingQuota {
        quota,
        is_claimable,
        ..
    } = short
        .into_iter()
        .min_by_key(|it| (it.is_claimable, it.fitting))?;
    let needed = |it| is_short(by_size(quota, it)).then(|| used[it] + Amount(size[it].0 * missing));
    Some(QuotaShortfall {
        quota: quota.name.clone(),
        missing: missing.try_into().ok()?,
        fitting: fitting.try_into().ok()?,
        claim: is_claimable.then(|| ClaimSpec(PerResource::from_fn(needed))),
    })
}
