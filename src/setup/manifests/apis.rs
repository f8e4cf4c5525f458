//! The APIs that an install can register with the aggregator.

use std::{collections::BTreeSet, fmt, str::FromStr};

use anyhow::{Context, Error, Result};

use super::{NAME, values::items};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Api {
    Metrics,
    Custom,
    Diagnostics,
    Quota,
}

impl Api {
    pub const ALL: [Self; 4] = [Self::Metrics, Self::Custom, Self::Diagnostics, Self::Quota];

    fn name(self) -> &'static str {
        match self {
            Self::Metrics => "metrics",
            Self::Custom => "custom",
            Self::Diagnostics => "diagnostics",
            Self::Quota => "quota",
        }
    }

    /// The cluster role that comes with it, and so shows that an install has chosen it.
    pub fn role(self) -> String {
        format!("{NAME}:{}-api", self.name())
    }
}

/// The value of `--apis`.
#[derive(Clone)]
pub struct Apis {
    chosen: BTreeSet<Api>,
    is_given: bool,
}

impl Apis {
    pub(super) fn contains(&self, api: Api) -> bool {
        self.chosen.contains(&api)
    }

    /// Whether these would replace another choice only because the flag was left out.
    pub fn overrule(&self, running: &Self) -> bool {
        !self.is_given && self.chosen != running.chosen
    }
}

impl Default for Apis {
    fn default() -> Self {
        Self {
            chosen: Api::ALL.into(),
            is_given: false,
        }
    }
}

impl FromIterator<Api> for Apis {
    fn from_iter<I: IntoIterator<Item = Api>>(apis: I) -> Self {
        Self {
            chosen: apis.into_iter().collect(),
            is_given: true,
        }
    }
}

impl FromStr for Apis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = |name: &String| Api::ALL.into_iter().find(|it| it.name() == name);
        let chosen: Option<Self> = match &items(text)[..] {
            [] => None,
            [only] if only == "all" || only == "*" => Some(Self::from_iter(Api::ALL)),
            [only] if only == "none" => Some(Self::from_iter([])),
            names => names.iter().map(known).collect(),
        };
        chosen.with_context(|| {
            let names = Api::ALL.map(Api::name).join(", ");
            format!("expected all, none, or some of {names}")
        })
    }
}

impl fmt::Display for Apis {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.chosen.is_empty() {
            return f.write_str("none");
        }
        let names: Vec<_> = self.chosen.iter().map(|it| it.name()).collect();
        f.write_str(&names.join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_choice_is_read_as_people_type_it() {
        for (text, expected) in [
            (" Quota, metrics,", "metrics,quota"),
            ("ALL", "metrics,custom,diagnostics,quota"),
            ("none", "none"),
        ] {
            assert_eq!(text.parse::<Apis>().unwrap().to_string(), expected);
        }
        for text in ["", "metric", "none,metrics"] {
            assert!(text.parse::<Apis>().is_err(), "{text}");
        }
    }
}
