//! A `ResourceQuotaClaim`.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Amount, OptionalAmounts, RESOURCES};
use crate::model::{
    Name, Quantity, SanitizedText, Uid, scaling::ResourceName, value::quantity::QuantityError,
};

const MAX_QUOTED_BYTES: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuotaClaim {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub resource_version: String,
    pub generation: i64,
    pub spec: Result<ClaimSpec, ClaimSpecError>,
    /// The status, unless the spec has been edited since it was written.
    pub decision: Option<(ClaimPhase, String)>,
    /// The claim is not deleted once it is accepted.
    pub has_keep_annotation: bool,
    /// Made by Plimsoll for a labelled namespace, and not edited since.
    pub is_default: bool,
    pub is_deleting: bool,
}

impl QuotaClaim {
    pub const API_VERSION: &str = "cagip.github.com/v1";
    pub const KIND: &str = "ResourceQuotaClaim";
    pub const DEFAULT_NAME: &str = "default";
    /// The label of the default claim.
    pub const DEFAULT_LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "plimsoll");
    pub const KEEP_ANNOTATION: &str = "plimsoll.dev/keep";
    /// The annotation that holds the generation which the status describes, unless that is the
    /// first. Kotary's CRD has no status field for it.
    pub const DECIDED_GENERATION: &str = "plimsoll.dev/decided-generation";

    /// It includes the UID, because a copy of a claim has the same annotations but another UID.
    pub fn decided_generation_value(generation: i64, uid: impl fmt::Display) -> String {
        format!("{generation}/{uid}")
    }

    /// The end of `status.details`. Unlike the annotation, the status survives `kubectl replace`.
    pub fn generation_suffix(generation: i64) -> Option<String> {
        (generation > 1).then(|| format!(" (generation {generation})"))
    }

    pub fn phase(&self) -> Option<ClaimPhase> {
        self.decision.as_ref().map(|(phase, _)| *phase)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum ClaimPhase {
    Accepted,
    Rejected,
    Pending,
}

impl ClaimPhase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Accepted => "ACCEPTED",
            Self::Rejected => "REJECTED",
            Self::Pending => "PENDING",
        }
    }
}

/// What a claim asks for: one resource, or both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ClaimSpec(pub OptionalAmounts);

/// As it is written in YAML, on one line.
impl fmt::Display for ClaimSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = |it: ResourceName| {
            Some(format!(
                "{}: {}",
                it.name(),
                self.0[it]?.format_lossless(it)
            ))
        };
        let fields: Vec<_> = RESOURCES.into_iter().rev().filter_map(field).collect();
        write!(f, "{{{}}}", fields.join(", "))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClaimSpecError {
    #[error("it names neither cpu nor memory")]
    Empty,
    #[error("{} is {value}: {problem}", resource.name())]
    Value {
        resource: ResourceName,
        value: SanitizedText,
        problem: AmountError,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AmountError {
    #[error(transparent)]
    Quantity(#[from] QuantityError),
    #[error("it must not be negative")]
    Negative,
    #[error("m means thousandths of a byte; write Mi")]
    Millibytes,
}

impl ClaimSpec {
    /// From an object with `cpu` and `memory`, each a string or a number.
    pub fn parse(spec: &Value) -> Result<Self, ClaimSpecError> {
        let mut amounts = OptionalAmounts::default();
        for resource in RESOURCES {
            let text = match &spec[resource.name()] {
                Value::Null => continue,
                Value::String(text) => text.trim().to_owned(),
                other => other.to_string(),
            };
            let amount =
                parse_amount(resource, &text).map_err(|problem| ClaimSpecError::Value {
                    resource,
                    value: quote_truncated(&text),
                    problem,
                })?;
            amounts[resource] = Some(amount);
        }
        if amounts.is_empty() {
            return Err(ClaimSpecError::Empty);
        }
        Ok(Self(amounts))
    }
}

fn parse_amount(resource: ResourceName, text: &str) -> Result<Amount, AmountError> {
    let quantity: Quantity = text.parse()?;
    if quantity.nanos() < 0 {
        return Err(AmountError::Negative);
    }
    let amount = Amount::try_from_quantity(resource, quantity).ok_or(QuantityError::TooLarge)?;
    // Kubernetes itself writes 1.1Gi in thousandths, so only a tiny size is taken for a typo.
    if resource == ResourceName::Memory && text.ends_with('m') && (1..1 << 20).contains(&amount.0) {
        return Err(AmountError::Millibytes);
    }
    Ok(amount)
}

pub(super) fn quote_truncated(text: &str) -> SanitizedText {
    let shown = &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)];
    let more = if shown.len() < text.len() { "..." } else { "" };
    SanitizedText::new(format_args!("\"{shown}{more}\""))
}
