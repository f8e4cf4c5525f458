//! The agent's state. It is kept in a Node annotation, and written in one patch with the taints.
//!
//! This is a stored format: a later version reads what an earlier one wrote.

use std::{collections::BTreeSet, ops::Not};

use serde::{Deserialize, Serialize};

use crate::model::{Name, WallTime, notice::NoticeSource};

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NoticeRecord {
    pub notices: Vec<RecordedNotice>,
    /// The taints that the agent added, as `key:effect`.
    pub taints: BTreeSet<String>,
    /// The value of `terminates-at`, if the agent wrote it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub terminates_at: Option<String>,
    /// A later `terminates-at` that someone else had set, which is restored afterwards.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub displaced: Option<String>,
    /// The key of the extra annotation, if the agent set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub annotation: Option<Name>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct RecordedNotice {
    pub source: NoticeSource,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub id: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deadline: Option<WallTime>,
    /// The machine's boot ID, as last seen before the deadline.
    pub boot: Name,
    #[serde(default, skip_serializing_if = "Not::not")]
    pub rebooted: bool,
    /// The machine has restarted, though the cloud may still list the notice.
    #[serde(default, skip_serializing_if = "Not::not")]
    pub over: bool,
}

impl NoticeRecord {
    /// An unreadable record counts as empty, so it never causes a taint or annotation to be removed.
    pub fn from_annotation(annotation: Option<&String>) -> Self {
        let parsed = annotation.and_then(|text| serde_json::from_str(text).ok());
        parsed.unwrap_or_default()
    }

    /// `None` when there is no notice to record.
    pub fn to_annotation(&self) -> Option<String> {
        let text = serde_json::to_string(self).ok();
        text.filter(|_| !self.notices.is_empty())
    }

    pub fn active_notices(&self) -> impl Iterator<Item = &RecordedNotice> {
        self.notices.iter().filter(|it| !it.over)
    }
}
