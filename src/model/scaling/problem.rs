//! What can be wrong with a scaler, and the conditions that show it.

use serde::{Deserialize, Serialize};

use crate::model::Name;

/// An entry of `status.conditions`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ScalerCondition {
    #[serde(rename = "type")]
    pub kind: Name,
    pub status: Name,
    pub reason: Name,
    pub message: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ScalerProblem {
    pub reason: ScalerProblemKind,
    pub message: String,
}

/// The gravest first. The names are values of a label and of `-o json`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum ScalerProblemKind {
    CannotScale,
    CompetingScaler,
    NoRequests,
    NoMetrics,
    BlockedByQuota,
    AtMaximum,
    NotEvaluated,
    NotAccelerated,
    ScrapesSlowed,
}

impl ScalerCondition {
    pub fn is_true(&self) -> bool {
        &*self.status == "True"
    }
}
