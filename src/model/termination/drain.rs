//! A Node's termination deadline and drain progress, as its annotations record them.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Name, WallTime, keys, trim_quotes};

/// No valid time or record is longer, even with extra spaces. Longer text is not parsed.
const MAX_ANNOTATION_BYTES: usize = 256;

/// Everything that a new leader needs to continue a drain, or to undo it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeDrainState {
    pub notice: Option<DeadlineAnnotation>,
    /// The text of the deadline annotation for which a drain has completed.
    pub drained: Option<Name>,
    pub record: DrainRecord,
    /// The exclusions that the Node has, whoever set them.
    pub exclusions: BTreeSet<NodeIsolationSetting>,
}

/// The annotation `plimsoll.dev/terminates-at`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeadlineAnnotation {
    pub text: Name,
    /// `None` when the text is not a time, or has no time zone.
    pub deadline: Option<WallTime>,
}

/// The annotation `plimsoll.dev/drain`, as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DrainRecord {
    /// The exclusions that the drain controller set, and so may remove.
    pub set: BTreeSet<NodeIsolationSetting>,
    #[serde(flatten)]
    pub window: Option<DrainWindow>,
}

/// The time that a drain has, in whole seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct DrainWindow {
    pub started: WallTime,
    pub deadline: WallTime,
}

/// A setting on a Node that excludes it from scheduling or from load balancers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NodeIsolationSetting {
    /// `plimsoll.dev/terminating`.
    Taint,
    Cordon,
    /// `node.kubernetes.io/exclude-from-external-load-balancers`.
    Label,
}

impl NodeDrainState {
    pub const NONE: &Self = &Self {
        notice: None,
        drained: None,
        record: DrainRecord {
            set: BTreeSet::new(),
            window: None,
        },
        exclusions: BTreeSet::new(),
    };

    /// `None` for a Node that has no drain annotations.
    pub fn from_annotations<'a>(
        annotation: impl Fn(&str) -> Option<&'a str>,
        has: impl Fn(NodeIsolationSetting) -> bool,
    ) -> Option<Self> {
        let record =
            annotation(keys::DRAIN_RECORD).filter(|text| text.len() <= MAX_ANNOTATION_BYTES);
        let mut read = Self {
            notice: annotation(keys::TERMINATES_AT).map(DeadlineAnnotation::parse),
            drained: annotation(keys::DRAINED).map(Name::from),
            record: (record.and_then(|text| serde_json::from_str(text).ok())).unwrap_or_default(),
            exclusions: BTreeSet::new(),
        };
        (read != Self::default()).then(|| {
            read.exclusions = NodeIsolationSetting::ALL
                .into_iter()
                .filter(|it| has(*it))
                .collect();
            read
        })
    }

    pub fn deadline(&self) -> Option<WallTime> {
        self.notice.as_ref()?.deadline
    }

    /// Whether a drain has completed for the current deadline.
    pub fn is_drained(&self) -> bool {
        (self.notice.as_ref()).is_some_and(|it| self.drained.as_ref() == Some(&it.text))
    }

    /// Whether a drain has begun and not completed, even if its deadline has just changed.
    pub fn is_in_progress(&self) -> bool {
        self.deadline().is_some() && self.record.window.is_some() && self.drained.is_none()
    }

    /// `None` unless a drain is in progress for the current deadline.
    pub fn active_window(&self) -> Option<DrainWindow> {
        let is_current = |it: &DrainWindow| Some(it.deadline) == self.deadline();
        (self.record.window.filter(is_current)).filter(|_| !self.is_drained())
    }
}

impl DeadlineAnnotation {
    fn parse(text: &str) -> Self {
        Self {
            text: text.into(),
            deadline: parse_deadline(text),
        }
    }
}

/// Parses `plimsoll.dev/terminates-at`, for both the agent and the server.
pub fn parse_deadline(text: &str) -> Option<WallTime> {
    let text = Some(text).filter(|it| it.len() <= MAX_ANNOTATION_BYTES)?;
    let time: Timestamp = trim_quotes(text).parse().ok()?;
    // Programs write the year 1 or 1970 for "unset", and that must not drain a node.
    WallTime::from_millis(time.as_second() * 1000)
}

impl NodeIsolationSetting {
    pub const ALL: [Self; 3] = [Self::Taint, Self::Cordon, Self::Label];
}

impl fmt::Display for NodeIsolationSetting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Taint => "the taint",
            Self::Cordon => "the cordon",
            Self::Label => "the label for load balancers",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(annotations: &[(&str, &'static str)]) -> Option<NodeDrainState> {
        let value = |key: &str| Some(annotations.iter().find(|it| it.0 == key)?.1);
        NodeDrainState::from_annotations(value, |exclusion| {
            exclusion == NodeIsolationSetting::Taint
        })
    }

    #[test]
    fn a_deadline_is_read_as_people_type_it() {
        for text in [
            "2027-01-02T03:04:05Z",
            " 2027-01-02t03:04:05z\r\n",
            "\"2027-01-02T03:04:05Z\"",
            "2027-01-02 04:04:05+01:00",
            "2027-01-02T03:04:05.999999999+0000",
        ] {
            let deadline = DeadlineAnnotation::parse(text)
                .deadline
                .map(|it| it.to_string());
            assert_eq!(deadline.as_deref(), Some("2027-01-02T03:04:05Z"), "{text}");
        }
    }

    #[test]
    fn an_ambiguous_or_unset_time_is_no_deadline() {
        for text in [
            "",
            "soon",
            "2027-01-02",
            "2027-01-02T03:04:05",
            "1798859045",
            "0001-01-01T00:00:00Z",
            "1970-01-01T00:00:00Z",
        ] {
            assert_eq!(DeadlineAnnotation::parse(text).deadline, None, "{text}");
        }
    }

    #[test]
    fn a_taint_alone_gives_no_drain_state() {
        assert_eq!(read(&[]), None);
        assert_eq!(read(&[(keys::DRAIN_RECORD, "{nonsense")]), None);
    }

    #[test]
    fn stored_records_stay_readable() {
        for text in [
            r#"{"set":["taint"]}"#,
            r#"{"set":["cordon","label"],"started":"2027-01-02T03:00:00Z","deadline":"2027-01-02T03:04:05Z"}"#,
        ] {
            let record = read(&[(keys::DRAIN_RECORD, text)]).unwrap().record;
            assert_eq!(serde_json::to_string(&record).unwrap(), text);
        }
    }
}
