//! A `ResourceQuotaClaim`.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Amount, RESOURCES, SomeAmounts};
use crate::model::{Name, Quantity, Text, Uid, scaling::Resource, value::quantity::QuantityError};

/// How much of a bad value an error repeats.
const SHOWN_BYTES: usize = 40;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    pub namespace: Name,
    pub name: Name,
    pub uid: Uid,
    pub resource_version: String,
    pub generation: i64,
    pub spec: Result<ClaimSpec, ClaimError>,
    /// The status, unless the spec has been edited since it was written.
    pub decision: Option<(ClaimPhase, String)>,
    /// Stays once it is accepted.
    pub is_kept: bool,
    /// Made by Plimsoll for a labelled namespace, and not edited since.
    pub is_default: bool,
    pub is_deleting: bool,
}

impl Claim {
    pub const API_VERSION: &str = "cagip.github.com/v1";
    pub const KIND: &str = "ResourceQuotaClaim";
    pub const DEFAULT_NAME: &str = "default";
    /// Marks the default claim.
    pub const DEFAULT_LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "plimsoll");
    pub const KEEP: &str = "plimsoll.dev/keep";
    /// The generation that the status is about, if it is not the first. Kotary's CRD has no room
    /// for that in the status.
    pub const DECIDED_GENERATION: &str = "plimsoll.dev/decided-generation";

    /// The value of [`Self::DECIDED_GENERATION`]. A copy of a claim has its annotations, but not its
    /// UID.
    pub fn stamp(generation: i64, uid: impl fmt::Display) -> String {
        format!("{generation}/{uid}")
    }

    /// What `status.details` ends in. Unlike the annotation, the status outlasts `kubectl replace`.
    pub fn details_suffix(generation: i64) -> Option<String> {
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
pub struct ClaimSpec(pub SomeAmounts);

/// As it is written in YAML, on one line.
impl fmt::Display for ClaimSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let field = |it: Resource| Some(format!("{}: {}", it.name(), self.0[it]?.as_written(it)));
        let fields: Vec<_> = RESOURCES.into_iter().rev().filter_map(field).collect();
        write!(f, "{{{}}}", fields.join(", "))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ClaimError {
    #[error("it names neither cpu nor memory")]
    Empty,
    #[error("{} is {value}: {fault}", resource.name())]
    Value {
        resource: Resource,
        value: Text,
        fault: ValueFault,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ValueFault {
    #[error(transparent)]
    Quantity(#[from] QuantityError),
    #[error("it must not be negative")]
    Negative,
    #[error("m means thousandths of a byte; write Mi")]
    Millibytes,
}

impl ClaimSpec {
    /// From an object with `cpu` and `memory`, each a string or a number.
    pub fn parse(spec: &Value) -> Result<Self, ClaimError> {
        let mut amounts = SomeAmounts::default();
        for resource in RESOURCES {
            let text = match &spec[resource.name()] {
                Value::Null => continue,
                Value::String(text) => text.trim().to_owned(),
                other => other.to_string(),
            };
            let amount = amount(resource, &text).map_err(|fault| ClaimError::Value {
                resource,
                value: excerpt(&text),
                fault,
            })?;
            amounts[resource] = Some(amount);
        }
        if amounts.is_empty() {
            return Err(ClaimError::Empty);
        }
        Ok(Self(amounts))
    }
}

fn amount(resource: Resource, text: &str) -> Result<Amount, ValueFault> {
    let quantity: Quantity = text.parse()?;
    if quantity.nanos() < 0 {
        return Err(ValueFault::Negative);
    }
    let amount = Amount::checked(resource, quantity).ok_or(QuantityError::TooLarge)?;
    // Kubernetes itself writes 1.1Gi in thousandths, so only a tiny size is a slip.
    if resource == Resource::Memory && text.ends_with('m') && (1..1 << 20).contains(&amount.0) {
        return Err(ValueFault::Millibytes);
    }
    Ok(amount)
}

pub(super) fn excerpt(text: &str) -> Text {
    let shown = &text[..text.floor_char_boundary(SHOWN_BYTES)];
    let more = if shown.len() < text.len() { "..." } else { "" };
    Text::new(format_args!("\"{shown}{more}\""))
}
