//! Whether a workload's next pods fit its namespace's quotas.

use std::sync::Arc;

use super::requests;
use crate::model::{
    Name, Pod, WallTime,
    quota::{Amount, Amounts, Both, ClaimSpec, Quota, RESOURCES},
    scaling::Replicas,
};

#[derive(Debug, PartialEq, Eq)]
pub struct Shortfall {
    pub quota: Name,
    /// The pods that are yet to be made, and how many of them fit.
    pub missing: Replicas,
    pub fitting: Replicas,
    /// The least that would make room for all. `None` where a limit that no claim changes is in
    /// the way.
    pub claim: Option<ClaimSpec>,
}

/// A quota that has room for only some of the missing pods.
struct Short<'a> {
    quota: &'a Quota,
    fitting: u128,
    is_claimable: bool,
}

/// The pods that a workload lacks. A new one is taken to be as large as the largest that it has.
pub struct Growth {
    missing: u128,
    size: Amounts,
}

impl Growth {
    /// `None` with no pod to go by.
    pub fn to(desired: Replicas, own: &[Arc<Pod>]) -> Option<Self> {
        let serving = || (own.iter()).filter(|it| !it.has_ended() && !it.is_terminating());
        let sizes = serving().map(|it| Amounts::from(&it.needs.requests));
        Some(Self {
            missing: u128::from(desired).saturating_sub(serving().count() as u128),
            size: sizes.reduce(|a, b| Both::from_fn(|it| a[it].max(b[it])))?,
        })
    }

    pub fn requests(&self) -> Amounts {
        Both::from_fn(|it| Amount(self.size[it].0 * self.missing))
    }
}

/// `own` are the workload's pods, and `all` those of its namespace. Scoped quotas are not judged.
pub fn shortfall(
    quotas: &[Arc<Quota>],
    own: &[Arc<Pod>],
    all: &[Arc<Pod>],
    desired: Replicas,
    now: WallTime,
) -> Option<Shortfall> {
    let Growth { missing, size } = Growth::to(desired, own).unwrap_or(Growth {
        missing: desired.into(),
        size: Amounts::default(),
    });
    let used = requests(all.iter().map(|it| &**it), now);
    let pods = all.iter().filter(|it| it.is_charged(now)).count() as u128;

    let by_count = |quota: &Quota| Some(u128::from(quota.max_pods?).saturating_sub(pods));
    let by_size = |quota: &Quota, it| {
        let room = quota.hard[it]?.saturating_sub(used[it]);
        room.0.checked_div(size[it].0)
    };
    let is_short = |fitting: Option<u128>| fitting.is_some_and(|it| it < missing);
    let short: Vec<_> = (quotas.iter().filter(|it| !it.is_scoped))
        .filter_map(|quota| {
            let counts = RESOURCES.into_iter().filter_map(|it| by_size(quota, it));
            let fitting = counts.chain(by_count(quota)).min();
            Some(Short {
                quota,
                fitting: fitting.filter(|it| *it < missing)?,
                is_claimable: quota.is_managed() && !is_short(by_count(quota)),
            })
        })
        .collect();
    let fitting = short.iter().map(|it| it.fitting).min()?;
    // A limit that no claim can lift is the one to name.
    let Short {
        quota,
        is_claimable,
        ..
    } = short
        .into_iter()
        .min_by_key(|it| (it.is_claimable, it.fitting))?;
    let needed = |it| is_short(by_size(quota, it)).then(|| used[it] + Amount(size[it].0 * missing));
    Some(Shortfall {
        quota: quota.name.clone(),
        missing: missing.try_into().ok()?,
        fitting: fitting.try_into().ok()?,
        claim: is_claimable.then(|| ClaimSpec(Both::from_fn(needed))),
    })
}
