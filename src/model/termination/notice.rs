//! What a cloud announces about a machine, and the marks that an agent may turn it into.

use std::{collections::BTreeMap, fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::model::{
    Effect, Name, Taint, WallTime, marks,
    value::syntax::{is_label_key, is_label_name},
};

/// The reason of an agent's Event while its metadata service cannot be read.
pub const METADATA_UNREADABLE: &str = "MetadataUnreadable";
/// The reason of the Event that says that this is over.
pub const METADATA_READABLE: &str = "MetadataReadable";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cloud {
    Gce,
    Aws,
    Azure,
}

/// One thing that a metadata service is asked. What one source says never ends another's notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Preemption,
    HostMaintenance,
    SpotInterruption,
    ScheduledEvents,
    AutoScaling,
    Rebalance,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// Tells it from the source's other notices. Empty where a source has one at most.
    pub id: Name,
    /// The vendor's word for what will happen.
    pub action: &'static str,
    /// `None` for advice, which only taints.
    pub deadline: Option<WallTime>,
    pub allows_reboot: bool,
    /// It is for a restart that has begun. If it was listed before the agent started, the machine
    /// that the agent runs on may be the restarted one.
    pub may_be_over: bool,
}

/// What a source is known to say. The default is that nothing is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reading {
    pub notices: Vec<Notice>,
    /// Whether all of the last answer was understood, so that a notice that it lacks is withdrawn.
    pub is_whole: bool,
    /// Whether that has held for any answer since the agent started.
    pub was_ever_whole: bool,
}

/// Of every source that is followed.
pub type Readings = BTreeMap<Source, Reading>;

/// What an agent sets beside Plimsoll's own marks, for tools that know the GCP handler's.
#[derive(Clone, Debug, Default)]
pub struct ExtraMarks {
    pub taint: Option<Taint>,
    /// The key of an annotation that is `true` during a notice, and `false` after it.
    pub annotation: Option<Name>,
}

impl Cloud {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gce => "gce",
            Self::Aws => "aws",
            Self::Azure => "azure",
        }
    }
}

impl FromStr for Cloud {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        [Self::Gce, Self::Aws, Self::Azure]
            .into_iter()
            .find(|it| it.name().eq_ignore_ascii_case(text.trim()))
            .ok_or("expected gce, aws or azure")
    }
}

impl Source {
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

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Notice {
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

impl Reading {
    /// Of more notices than this, the most urgent are kept.
    const MAX_NOTICES: usize = 16;

    /// Takes in a newer answer. A notice keeps its earliest deadline, and outlasts a failed read.
    #[must_use]
    pub fn updated(&self, mut notices: Vec<Notice>, is_whole: bool) -> Self {
        for notice in &mut notices {
            let known = self.notices.iter().find(|it| it.id == notice.id);
            notice.may_be_over &= known.map_or(!self.was_ever_whole, |it| it.may_be_over);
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
            is_whole,
            was_ever_whole: self.was_ever_whole || is_whole,
        }
    }
}

impl ExtraMarks {
    /// Plimsoll's own, and then the extra one.
    pub fn taints(&self) -> impl Iterator<Item = Taint> {
        let own = Taint {
            key: marks::TERMINATING.into(),
            value: Name::default(),
            effect: Effect::NoSchedule,
        };
        [own].into_iter().chain(self.taint.clone())
    }

    /// The key of every annotation that the agent may write.
    pub fn annotations(&self) -> impl Iterator<Item = &str> {
        let own = [marks::TERMINATES_AT, marks::NOTICES];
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
            effect: effect.parse::<Effect>().map_err(|it| it.to_string())?,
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
            assert_eq!(ExtraMarks::parse_taint(text).unwrap().to_string(), taint);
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
            assert!(ExtraMarks::parse_taint(text).is_err(), "{text}");
        }
    }

    fn due(second: i64) -> Notice {
        Notice::new("stop", WallTime::from_millis(second * 1000))
    }

    #[test]
    fn a_notice_keeps_its_first_deadline_until_a_whole_answer_lacks_it() {
        let reading = Reading::default().updated(vec![due(30)], true);
        let reading = reading.updated(Vec::new(), false);
        assert_eq!(reading.updated(vec![due(31)], true).notices, [due(30)]);
        assert_eq!(reading.updated(vec![due(29)], true).notices, [due(29)]);
        assert_eq!(reading.updated(Vec::new(), true).notices, []);
    }

    #[test]
    fn of_too_many_notices_the_most_urgent_are_kept() {
        let numbered = |second: i64| Notice {
            id: (second % 50).to_string().as_str().into(),
            ..due(second)
        };
        let reading = Reading::default().updated((1..=100).rev().map(numbered).collect(), true);
        assert_eq!(reading.notices, (1..=16).map(numbered).collect::<Vec<_>>());
    }
}
