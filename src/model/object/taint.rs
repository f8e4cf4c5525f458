//! Taints and tolerations.

use std::{fmt, str::FromStr};

use crate::model::Name;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: TaintEffect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TaintEffect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toleration {
    /// `None` matches every key.
    pub key: Option<Name>,
    pub values: ToleratedValues,
    /// `None` matches every effect.
    pub effect: Option<TaintEffect>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ToleratedValues {
    Any,
    Equal(Name),
    GreaterThan(i64),
    LessThan(i64),
}

impl Taint {
    /// As `key:effect`, which is unique among a Node's taints.
    pub fn key_and_effect(&self) -> String {
        format!("{}:{}", self.key, self.effect.name())
    }
}

impl Toleration {
    pub fn tolerates(&self, key: &str, value: &str, effect: TaintEffect) -> bool {
        // To the scheduler, a value with a leading zero or a plus sign is not a number.
        let number =
            || (value.parse::<i64>().ok()).filter(|it| it.to_string().len() == value.len());
        self.effect.is_none_or(|it| it == effect)
            && self.key.as_deref().is_none_or(|it| it == key)
            && match &self.values {
                ToleratedValues::Any => true,
                ToleratedValues::Equal(wanted) => **wanted == *value,
                ToleratedValues::GreaterThan(bound) => number().is_some_and(|it| it > *bound),
                ToleratedValues::LessThan(bound) => number().is_some_and(|it| it < *bound),
            }
    }
}

impl TaintEffect {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected the effect NoSchedule, PreferNoSchedule or NoExecute")]
pub struct UnknownEffect;

impl FromStr for TaintEffect {
    type Err = UnknownEffect;

    fn from_str(text: &str) -> Result<Self, UnknownEffect> {
        [Self::NoSchedule, Self::PreferNoSchedule, Self::NoExecute]
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(text.trim()))
            .ok_or(UnknownEffect)
    }
}

/// As `kubectl taint` takes it.
impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(
            f,
            "{}{equals}{}:{}",
            self.key,
            self.value,
            self.effect.name()
        )
    }
}
