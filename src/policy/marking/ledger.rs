//! The agent's memory, kept in an annotation of its Node and written in one patch with the marks.
//!
//! This is a stored format: a later version reads what an earlier one wrote.

use std::{collections::BTreeSet, ops::Not};

use serde::{Deserialize, Serialize};

use crate::model::{Name, WallTime, notice::Source};

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ledger {
    pub notices: Vec<Entry>,
    /// The taints that the agent put there, as `key:effect`.
    pub taints: BTreeSet<String>,
    /// The value of `terminates-at`, if the agent wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminates_at: Option<String>,
    /// Somebody else's later `terminates-at`, to be put back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub displaced: Option<String>,
    /// The key of the extra annotation, if the agent set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotation: Option<Name>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub source: Source,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub id: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<WallTime>,
    /// The machine's boot ID, as last seen before the deadline.
    pub boot: Name,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub rebooted: bool,
    /// The machine is back, though the cloud may still list the notice.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub over: bool,
}

impl Ledger {
    /// One that cannot be read owns nothing, so no mark is removed on its word.
    pub fn read(annotation: Option<&String>) -> Self {
        let parsed = annotation.and_then(|text| serde_json::from_str(text).ok());
        parsed.unwrap_or_default()
    }

    /// `None` when there is nothing to remember.
    pub fn written(&self) -> Option<String> {
        let text = serde_json::to_string(self).ok();
        text.filter(|_| !self.notices.is_empty())
    }

    pub fn standing(&self) -> impl Iterator<Item = &Entry> {
        self.notices.iter().filter(|it| !it.over)
    }
}
