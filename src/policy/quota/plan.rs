//! What would happen if each namespace claimed what its pods request, plus a margin.

use super::{ClaimDecision, QuotaAccounting};
use crate::model::{
    Name,
    quota::{Amounts, ClaimSpec, PerResource, RESOURCES, Ratio},
};

pub struct ClaimPlan {
    /// In the order in which to claim. Those that would not be accepted come last.
    pub proposals: Vec<ProposedClaim>,
    /// By how much all quotas together would exceed the total limit.
    pub missing_capacity: Amounts,
}

pub struct ProposedClaim {
    pub namespace: Name,
    pub requests: Amounts,
    pub spec: Amounts,
    pub fits_default: bool,
    pub respects_max: bool,
    /// What the controller would decide, after the claims before this one.
    pub verdict: ClaimDecision,
}

impl ProposedClaim {
    pub fn is_accepted(&self) -> bool {
        matches!(self.verdict, ClaimDecision::Accepted(_))
    }
}

#[derive(Clone, Copy, Default)]
pub struct NamespaceRequests {
    pub now: Amounts,
    /// With each HPA and `Autoscaler` at its `maxReplicas`.
    pub at_peak: Amounts,
}

pub fn plan_claims(
    accounting: &QuotaAccounting,
    margin: Ratio,
    namespaces: Vec<(Name, NamespaceRequests)>,
) -> ClaimPlan {
    let (default, limit) = (
        accounting.config.default_claim,
        accounting.capacity.namespace_limit,
    );
    let spec_for = |requests: Amounts| {
        PerResource::from_fn(|it| {
            if requests[it] > default[it] {
                margin.multiply(requests[it]).round_up_to_mib(it)
            } else {
                default[it]
            }
        })
    };
    let is_within =
        |amounts: Amounts, bound: Amounts| RESOURCES.iter().all(|&it| amounts[it] <= bound[it]);
    let propose = |(
        namespace,
        NamespaceRequests {
            now: requests,
            at_peak,
        },
    ): (Name, NamespaceRequests)| {
        let spec = spec_for(at_peak);
        ProposedClaim {
            verdict: accounting.decide_claim(
                &namespace,
                &Ok(ClaimSpec(spec.to_optional())),
                requests,
            ),
            namespace,
            requests,
            spec,
            fits_default: is_within(at_peak, default),
            respects_max: is_within(spec, limit),
        }
    };
    let mut waiting: Vec<_> = namespaces.into_iter().map(propose).collect();
    let (mut granted, mut all_granted) = (accounting.clone(), accounting.clone());
    for proposal in &waiting {
        all_granted.record_grant(&proposal.namespace, proposal.spec);
    }

    // A refused claim may be accepted once a later one has released capacity.
    let mut proposals = Vec::new();
    loop {
        let before = proposals.len();
        proposals.extend(waiting.extract_if(.., |it| {
            it.verdict = granted.decide_claim(
                &it.namespace,
                &Ok(ClaimSpec(it.spec.to_optional())),
                it.requests,
            );
            if it.is_accepted() {
                granted.record_grant(&it.namespace, it.spec);
            }
            it.is_accepted()
        }));
        if proposals.len() == before {
            break;
        }
    }
    proposals.extend(waiting);
    ClaimPlan {
        proposals,
        missing_capacity: all_granted
            .reserved()
            .saturating_sub(accounting.capacity.total_limit),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{
        Node,
        quota::{Amount, MANAGED_QUOTA, Quota, QuotaConfig},
    };

    fn cores(cores: u128) -> Amounts {
        PerResource {
            cpu: Amount(cores * 1000),
            memory: Amount(0),
        }
    }

    /// In a cluster of 10 cores, with what each namespace holds, and what its pods request.
    fn plan_of(
        held: &[(&str, u128)],
        requested: &[(&str, u128)],
    ) -> (Vec<(String, bool)>, Amounts) {
        let config = QuotaConfig {
            default_claim: Amounts::default(),
            capacity: cores(10).to_optional(),
            ..QuotaConfig::default()
        };
        let quotas = held.iter().map(|&(namespace, amount)| Quota {
            namespace: namespace.into(),
            name: MANAGED_QUOTA.into(),
            hard: cores(amount).to_optional(),
            ..Quota::default()
        });
        let accounting = QuotaAccounting::new(&config, Vec::<Node>::new(), quotas);
        let requested = requested.iter().map(|&(name, amount)| {
            let (now, at_peak) = (cores(amount), cores(amount));
            (name.into(), NamespaceRequests { now, at_peak })
        });
        let plan = plan_claims(&accounting, Ratio::ONE, requested.collect());
        let outcome = |it: &ProposedClaim| (it.namespace.to_string(), it.is_accepted());
        (
            plan.proposals.iter().map(outcome).collect(),
            plan.missing_capacity,
        )
    }

    #[test]
    fn capacity_that_one_namespace_releases_goes_to_another() {
        assert_eq!(
            plan_of(&[("z", 9)], &[("a", 8), ("z", 2)]),
            (vec![("z".into(), true), ("a".into(), true)], cores(0))
        );
    }

    #[test]
    fn the_quotas_of_namespaces_outside_the_plan_use_capacity() {
        assert_eq!(
            plan_of(&[("other", 5)], &[("a", 4), ("b", 4)]),
            (vec![("a".into(), true), ("b".into(), false)], cores(3))
        );
    }
}
