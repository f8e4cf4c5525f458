//! What would happen if each namespace claimed what its pods request, plus a margin.

use super::{Book, Verdict};
use crate::model::{
    Name,
    quota::{Amounts, Both, ClaimSpec, RESOURCES, Ratio},
};

pub struct Plan {
    /// In the order in which to claim, with those that would be refused last.
    pub proposals: Vec<Proposal>,
    /// By how much all quotas together would exceed what may be committed.
    pub missing: Amounts,
}

pub struct Proposal {
    pub namespace: Name,
    pub requests: Amounts,
    pub spec: Amounts,
    pub fits_default: bool,
    pub respects_max: bool,
    /// The controller's, after the proposals before this one.
    pub verdict: Verdict,
}

impl Proposal {
    pub fn is_accepted(&self) -> bool {
        matches!(self.verdict, Verdict::Accepted(_))
    }
}

/// What a namespace's pods request.
#[derive(Clone, Copy, Default)]
pub struct Requests {
    pub now: Amounts,
    /// With each HPA and `Autoscaler` at its `maxReplicas`.
    pub at_peak: Amounts,
}

pub fn plan(book: &Book, margin: Ratio, namespaces: Vec<(Name, Requests)>) -> Plan {
    let (default, limit) = (book.config.default_claim, book.capacity.namespace_limit);
    let spec_for = |requests: Amounts| {
        Both::from_fn(|it| {
            if requests[it] > default[it] {
                margin.of(requests[it]).rounded_up(it)
            } else {
                default[it]
            }
        })
    };
    let is_within =
        |amounts: Amounts, bound: Amounts| RESOURCES.iter().all(|&it| amounts[it] <= bound[it]);
    let propose = |(
        namespace,
        Requests {
            now: requests,
            at_peak,
        },
    ): (Name, Requests)| {
        let spec = spec_for(at_peak);
        Proposal {
            verdict: book.decide(&namespace, &Ok(ClaimSpec(spec.some())), requests),
            namespace,
            requests,
            spec,
            fits_default: is_within(at_peak, default),
            respects_max: is_within(spec, limit),
        }
    };
    let mut waiting: Vec<_> = namespaces.into_iter().map(propose).collect();
    let (mut granted, mut wished) = (book.clone(), book.clone());
    for proposal in &waiting {
        wished.grant(&proposal.namespace, proposal.spec);
    }

    // One that is refused may pass once a later one has given room back.
    let mut proposals = Vec::new();
    loop {
        let before = proposals.len();
        proposals.extend(waiting.extract_if(.., |it| {
            it.verdict = granted.decide(&it.namespace, &Ok(ClaimSpec(it.spec.some())), it.requests);
            if it.is_accepted() {
                granted.grant(&it.namespace, it.spec);
            }
            it.is_accepted()
        }));
        if proposals.len() == before {
            break;
        }
    }
    proposals.extend(waiting);
    Plan {
        proposals,
        missing: wished.reserved().saturating_sub(book.capacity.committed),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{
        Node,
        quota::{Amount, Config, MANAGED_QUOTA, Quota},
    };

    fn cores(cores: u128) -> Amounts {
        Both {
            cpu: Amount(cores * 1000),
            memory: Amount(0),
        }
    }

    /// In a cluster of 10 cores, with what each namespace holds, and what its pods request.
    fn plan_of(
        held: &[(&str, u128)],
        requested: &[(&str, u128)],
    ) -> (Vec<(String, bool)>, Amounts) {
        let config = Config {
            default_claim: Amounts::default(),
            capacity: cores(10).some(),
            ..Config::default()
        };
        let quotas = held.iter().map(|&(namespace, amount)| Quota {
            namespace: namespace.into(),
            name: MANAGED_QUOTA.into(),
            hard: cores(amount).some(),
            ..Quota::default()
        });
        let book = Book::new(&config, Vec::<Node>::new(), quotas);
        let requested = requested.iter().map(|&(name, amount)| {
            let (now, at_peak) = (cores(amount), cores(amount));
            (name.into(), Requests { now, at_peak })
        });
        let plan = plan(&book, Ratio::ONE, requested.collect());
        let outcome = |it: &Proposal| (it.namespace.to_string(), it.is_accepted());
        (plan.proposals.iter().map(outcome).collect(), plan.missing)
    }

    #[test]
    fn room_that_one_namespace_gives_back_goes_to_another() {
        assert_eq!(
            plan_of(&[("z", 9)], &[("a", 8), ("z", 2)]),
            (vec![("z".into(), true), ("a".into(), true)], cores(0))
        );
    }

    #[test]
    fn the_quotas_of_namespaces_outside_the_plan_take_room() {
        assert_eq!(
            plan_of(&[("other", 5)], &[("a", 4), ("b", 4)]),
            (vec![("a".into(), true), ("b".into(), false)], cores(3))
        );
    }
}
