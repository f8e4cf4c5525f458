//! Whether an HPA asks to be accelerated, and the `HPAAcceleration` in which Plimsoll reports on it.

use std::str::FromStr;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};

use super::{HeldSamples, Replicas};
use crate::model::{Name, SanitizedText, WallTime, keys, trim_quotes};

const MAX_QUOTED_CHARS: usize = 40;

/// A value of `plimsoll.dev/accelerate`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AccelerationMode {
    On,
    DryRun,
    Off,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{} is \"{}\", and must be true, false or dry-run", keys::ACCELERATE, .0)]
pub struct InvalidAccelerationMode(SanitizedText);

impl AccelerationMode {
    /// An annotation on the HPA and a label on the Namespace are usual, but the two are easily mixed up.
    pub fn value_in(metadata: &ObjectMeta) -> Option<Name> {
        let mut maps = [&metadata.annotations, &metadata.labels]
            .into_iter()
            .flatten();
        maps.find_map(|it| Some(it.get(keys::ACCELERATE)?.as_str().into()))
    }

    /// The HPA's value wins over its Namespace's.
    pub fn resolve(
        of_hpa: Option<&str>,
        of_namespace: Option<&str>,
    ) -> Result<Self, InvalidAccelerationMode> {
        of_hpa.or(of_namespace).map_or(Ok(Self::Off), str::parse)
    }
}

impl FromStr for AccelerationMode {
    type Err = InvalidAccelerationMode;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*trim_quotes(text)
            .to_ascii_lowercase()
            .replace(['-', '_', ' '], "")
        {
            "true" | "yes" | "on" | "1" => Ok(Self::On),
            "false" | "no" | "off" | "0" => Ok(Self::Off),
            "dryrun" => Ok(Self::DryRun),
            _ => Err(InvalidAccelerationMode(SanitizedText::truncated(
                text,
                MAX_QUOTED_CHARS,
            ))),
        }
    }
}

/// It has the name of its HPA, which owns it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HpaAcceleration {
    pub namespace: Name,
    pub name: Name,
    pub resource_version: Option<String>,
    pub status: AccelerationStatus,
    pub held_samples: Option<HeldSamples>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AccelerationStatus {
    pub state: AccelerationState,
    /// Why it is `Inactive`, or which of its metrics are left to the HPA.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_raise: Option<AcceleratedScaleUp>,
}

impl AccelerationStatus {
    /// Whether it is inactive against its user's wish. An HPA that is not active itself has a problem
    /// of its own, or is at zero on purpose.
    pub fn needs_attention(&self) -> bool {
        self.state == AccelerationState::Inactive
            && !matches!(
                &*self.reason,
                "" | "HPANotActive" | "Paused" | "OwnedByController"
            )
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum AccelerationState {
    Active,
    DryRun,
    #[default]
    #[serde(other)]
    Inactive,
}

/// A scale-up by Plimsoll of an HPA's target.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AcceleratedScaleUp {
    pub time: WallTime,
    pub from: Replicas,
    pub to: Replicas,
    pub cause: String,
    /// It was only reported.
    pub dry_run: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_annotation_wins_and_is_read_as_people_type_it() {
        use AccelerationMode::{DryRun, Off, On};
        for (annotation, label, mode) in [
            (None, None, Off),
            (None, Some("true"), On),
            (Some(" 'False'\r\n"), Some("true"), Off),
            (Some("Dry_Run"), Some("false"), DryRun),
            (Some("dryRun"), None, DryRun),
            (Some("TRUE"), Some("typo"), On),
        ] {
            assert_eq!(AccelerationMode::resolve(annotation, label), Ok(mode));
        }
        let error = AccelerationMode::resolve(Some("ture"), Some("true")).unwrap_err();
        assert!(error.to_string().contains(r#"is "ture""#), "{error}");
    }
}
