//! A cloud's termination notices, and the taints and annotations that the agent sets for them.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::model::{
    Name, Taint, TaintEffect, WallTime, keys,
    value::syntax::{is_label_key, is_label_name},
};

/// The reason of an agent's Event while its metadata service cannot be read.
pub const METADATA_UNREADABLE: &str = "MetadataUnreadable";
/// The reason of the Event once the service can be read again.
pub const METADATA_READABLE: &str = "MetadataReadable";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloudProvider {
    Gce,
    Aws,
    Azure,
}

/// One endpoint of a metadata service. One source's response never ends another's notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoticeSource {
    Preemption,
    HostMaintenance,
    SpotInterruption,
    ScheduledEvents,
    AutoScaling,
    Rebalance,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TerminationNotice {
    /// Unique within its source. It is empty for a source that has at most one notice.
    pub id: Name,
    /// The cloud provider's word for what will happen.
    pub action: &'static str,
    /// `None` for a recommendation, which taints the node but does not drain it.
    pub deadline: Option<WallTime>,
    pub allows_reboot: bool,
    /// The notice is for a restart that has begun. If it was listed before the agent started, the
    /// machine may have restarted already.
    pub may_be_over: bool,
}

/// The known notices of one source. The default means that nothing is known yet.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ActiveNotices {
    pub notices: Vec<TerminationNotice>,
    /// Whether all of the last response was understood, so that a notice it lacks is withdrawn.
    pub is_complete: bool,
    /// Whether any response since the agent started was complete.
    pub was_ever_complete: bool,
}

/// Has an entry for every source that is polled.
pub type NoticesBySource = BTreeMap<NoticeSource, ActiveNotices>;

/// What the agent sets beside Plimsoll's own, for tools made for GCP's node termination handler.
#[derive(Clone, Debug, Default)]
pub struct ExtraTaintAndAnnotation {
    pub taint: Option<Taint>,
    /// The key of an annotation that is `true` during a notice, and `false` after it.
    pub annotation: Option<Name>,
}

impl CloudProvider {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gce => "gce",
            Self::Aws => "aws",
            Self::Azure => "azure",
        }
    }
}

impl FromStr for CloudProvider {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::Gce, Self::Aws, Self::Azure]
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(text.trim()))
            .ok_or("expected gce, aws or azure")
    }
}

impl NoticeSource {
    pub fn name(self) -> &'static str {
        match self {
            Self::Preemption => "preemption",
            Self::HostMaintenance => "host-maintenance",
            Self::SpotInterruption => "spot-interruption",
            Self::ScheduledEvents => "scheduled-events",
            Self::AutoScaling => "auto-scaling",
            Self::Rebalance => "rebalance",
        }
    }
}

impl fmt::Display for NoticeSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl TerminationNotice {
    pub fn new(action: &'static str, deadline: Option<WallTime>) -> Self {
        Self {
            id: Name::default(),
            action,
            deadline,
            allows_reboot: false,
            may_be_over: false,
        }
    }
}

impl ActiveNotices {
    /// Beyond this number, only the most urgent notices are kept.
    const MAX_NOTICES: usize = 16;

    /// Merges a newer response. A notice keeps its earliest deadline, and survives a failed read.
    #[must_use]
    pub fn merged_with(&self, mut notices: Vec<TerminationNotice>, is_whole: bool) -> Self {
        for notice in &mut notices {
            let known = self.notices.iter().find(|it| it.id == notice.id);
            notice.may_be_over &= known.map_or(!self.was_ever_complete, |it| it.may_be_over);
        }
        for known in &self.notices {
            match notices.iter_mut().find(|it| it.id == known.id) {
                Some(notice) => notice.deadline = notice.deadline.min(known.deadline),
                None if is_whole => {}
                None => notices.push(known.clone()),
            }
        }
        notices.sort_by(|a, b| (&a.id, a.deadline).cmp(&(&b.id, b.deadline)));
        notices.dedup_by(|a, b| a.id == b.id);
        notices.sort_by_key(|it| it.deadline);
        notices.truncate(Self::MAX_NOTICES);
        Self {
            notices,
            is_complete: is_whole,
            was_ever_complete: self.was_ever_complete || is_whole,
        }
    }
}

impl ExtraTaintAndAnnotation {
    /// Plimsoll's own taint comes first.
    pub fn all_taints(&self) -> impl Iterator<Item = Taint> {
        let own = Taint {
            key: keys::TERMINATING_TAINT.into(),
            value: Name::default(),
            effect: TaintEffect::NoSchedule,
        };
        [own].into_iter().chain(self.taint.clone())
    }

    pub fn all_annotation_keys(&self) -> impl Iterator<Item = &str> {
        let own = [keys::TERMINATES_AT, keys::NOTICE_RECORD];
        own.into_iter().chain(self.annotation.as_deref())
    }

    /// Reads the GCP handler's `key:value:effect`, and kubectl's `key=value:effect` or `key:effect`.
    pub fn parse_taint(text: &str) -> Result<Taint, String> {
        let (rest, effect) = text.rsplit_once(':').ok_or("expected KEY:VALUE:EFFECT")?;
        let (key, value) = rest.split_once([':', '=']).unwrap_or((rest, ""));
        let value = value.trim();
        if !(value.is_empty() || is_label_name(value)) {
            return Err("expected a value of up to 63 letters, digits, -, _ and .".into());
        }
        Ok(Taint {
            key: Self::parse_key(key)?,
            value: value.into(),
            effect: effect.parse::<TaintEffect>().map_err(|it| it.to_string())?,
        })
    }

    pub fn parse_key(text: &str) -> Result<Name, &'static str> {
        match text.trim() {
            key if !is_label_key(key) => Err("expected a key such as example.com/terminating"),
            key if key.starts_with("plimsoll.dev/") => {
                Err("keys under plimsoll.dev/ are Plimsoll's own, and need no flag")
            }
            key => Ok(key.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::model::notice::*;

    #[test]
    fn taints_are_read_as_people_type_them() {
        for (text, taint) in [
            ("a.b/c::NoSchedule", "a.b/c:NoSchedule"),
            (" a : v : noexecute ", "a=v:NoExecute"),
            ("a=v:NoSchedule", "a=v:NoSchedule"),
            ("a:PreferNoSchedule", "a:PreferNoSchedule"),
        ] {
            assert_eq!(
                ExtraTaintAndAnnotation::parse_taint(text)
                    .unwrap()
                    .to_string(),
                taint
            );
        }
        for text in [
            "",
            "a",
            "a:v",
            "::NoSchedule",
            "a:b:c:NoSchedule",
            "a']+['b::NoSchedule",
            "plimsoll.dev/terminating::NoExecute",
        ] {
            assert!(
                ExtraTaintAndAnnotation::parse_taint(text).is_err(),
                "{text}"
            );
        }
    }

    fn due(second: i64) -> TerminationNotice {
        TerminationNotice::new("stop", WallTime::from_millis(second * 1000))
    }

    #[test]
    fn a_notice_keeps_its_earliest_deadline_until_a_complete_response_lacks_it() {
        let active = ActiveNotices::default().merged_with(vec![due(30)], true);
        let active = active.merged_with(Vec::new(), false);
        assert_eq!(active.merged_with(vec![due(31)], true).notices, [due(30)]);
        assert_eq!(active.merged_with(vec![due(29)], true).notices, [due(29)]);
        assert_eq!(active.merged_with(Vec::new(), true).notices, []);
    }

    #[test]
    fn of_too_many_notices_the_most_urgent_are_kept() {
        let numbered = |second: i64| TerminationNotice {
            id: (second % 50).to_string().as_str().into(),
            ..due(second)
        };
        let active =
            ActiveNotices::default().merged_with((1..=100).rev().map(numbered).collect(), true);
        assert_eq!(active.notices, (1..=16).map(numbered).collect::<Vec<_>>());
    }
}
