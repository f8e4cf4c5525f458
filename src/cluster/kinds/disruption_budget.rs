//! Decodes a `PodDisruptionBudget` for the cache.

use k8s_openapi::{
    api::policy::v1::PodDisruptionBudget, apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use serde::Deserialize;

use crate::{
    cluster::decode::{
        interner::InternPools,
        partial::{Decode, PartialObject},
    },
    model::{DisruptionBudget, Selector},
};

#[derive(Clone, Debug, Default, Deserialize)]
pub struct Spec {
    selector: Option<LabelSelector>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    observed_generation: Option<i64>,
    disruptions_allowed: i32,
}

impl Decode for DisruptionBudget {
    type Kind = PodDisruptionBudget;
    type Spec = Spec;
    type Status = Status;
    type Record = Self;

    fn decode(budget: PartialObject<Self>, pools: &mut InternPools) -> Self {
        let is_current = budget.status.observed_generation >= budget.metadata.generation;
        let allowed = budget.status.disruptions_allowed.try_into().ok();
        Self {
            namespace: pools.intern(budget.namespace()),
            name: budget.name().into(),
            selector: (budget.spec.selector.as_ref()).and_then(Selector::from_label_selector),
            disruptions_allowed: allowed.filter(|_| is_current).unwrap_or(0),
        }
    }
}
