//! What a Node says about the end of its machine, and about the drain for it.

use std::{collections::BTreeSet, fmt};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::model::{Name, WallTime, bare, marks};

/// More than any time or record takes, however it is spaced. Longer text is not parsed.
const MAX_MARK_BYTES: usize = 256;

/// All that a new leader needs to carry a drain on, or to undo it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DrainMarks {
    pub notice: Option<NoticeMark>,
    /// The text of the notice for which a drain is over.
    pub drained: Option<Name>,
    pub record: DrainRecord,
    /// Those that the Node has, whoever set them.
    pub fences: BTreeSet<Fence>,
}

/// The annotation `plimsoll.dev/terminates-at`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NoticeMark {
    pub text: Name,
    /// `None` when the text is no time, or names no time zone.
    pub deadline: Option<WallTime>,
}

/// The annotation `plimsoll.dev/drain`, as JSON.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DrainRecord {
    /// The fences that the drain controller set, and so may remove.
    pub set: BTreeSet<Fence>,
    #[serde(flatten)]
    pub window: Option<Window>,
}

/// The time that a drain has, in whole seconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub started: WallTime,
    pub deadline: WallTime,
}

/// Something on a Node that keeps work away from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fence {
    /// `plimsoll.dev/terminating`.
    Taint,
    Cordon,
    /// `node.kubernetes.io/exclude-from-external-load-balancers`.
    Label,
}

impl DrainMarks {
    pub const NONE: &Self = &Self {
        notice: None,
        drained: None,
        record: DrainRecord {
            set: BTreeSet::new(),
            window: None,
        },
        fences: BTreeSet::new(),
    };

    /// `None` for a Node that the drain controller has no business with.
    pub fn read<'a>(
        annotation: impl Fn(&str) -> Option<&'a str>,
        has: impl Fn(Fence) -> bool,
    ) -> Option<Self> {
        let record = annotation(marks::DRAIN).filter(|text| text.len() <= MAX_MARK_BYTES);
        let mut read = Self {
            notice: annotation(marks::TERMINATES_AT).map(NoticeMark::read),
            drained: annotation(marks::DRAINED).map(Name::from),
            record: (record.and_then(|text| serde_json::from_str(text).ok())).unwrap_or_default(),
            fences: BTreeSet::new(),
        };
        (read != Self::default()).then(|| {
            read.fences = Fence::ALL.into_iter().filter(|it| has(*it)).collect();
            read
        })
    }

    pub fn deadline(&self) -> Option<WallTime> {
        self.notice.as_ref()?.deadline
    }

    /// Whether a drain is over, for the present notice.
    pub fn is_drained(&self) -> bool {
        (self.notice.as_ref()).is_some_and(|it| self.drained.as_ref() == Some(&it.text))
    }

    /// Whether a drain has begun and goes on, be it to a deadline that has just moved.
    pub fn is_under_way(&self) -> bool {
        self.deadline().is_some() && self.record.window.is_some() && self.drained.is_none()
    }

    /// Of the drain that is under way, for the present notice.
    pub fn window(&self) -> Option<Window> {
        let is_current = |it: &Window| Some(it.deadline) == self.deadline();
        (self.record.window.filter(is_current)).filter(|_| !self.is_drained())
    }
}

impl NoticeMark {
    fn read(text: &str) -> Self {
        Self {
            text: text.into(),
            deadline: read_deadline(text),
        }
    }
}

/// The value of `plimsoll.dev/terminates-at`, as both the agent and the server understand it.
pub fn read_deadline(text: &str) -> Option<WallTime> {
    let text = Some(text).filter(|it| it.len() <= MAX_MARK_BYTES)?;
    let time: Timestamp = bare(text).parse().ok()?;
    // Programs write the year 1 or 1970 for "unset", and that must not empty a node.
    WallTime::from_millis(time.as_second() * 1000)
}

impl Fence {
    pub const ALL: [Self; 3] = [Self::Taint, Self::Cordon, Self::Label];
}

impl fmt::Display for Fence {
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

    fn read(annotations: &[(&str, &'static str)]) -> Option<DrainMarks> {
        let value = |key: &str| Some(annotations.iter().find(|it| it.0 == key)?.1);
        DrainMarks::read(value, |fence| fence == Fence::Taint)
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
            let deadline = NoticeMark::read(text).deadline.map(|it| it.to_string());
            assert_eq!(deadline.as_deref(), Some("2027-01-02T03:04:05Z"), "{text}");
        }
    }

    #[test]
    fn what_names_no_one_moment_is_no_deadline() {
        for text in [
            "",
            "soon",
            "2027-01-02",
            "2027-01-02T03:04:05",
            "1798859045",
            "0001-01-01T00:00:00Z",
            "1970-01-01T00:00:00Z",
        ] {
            assert_eq!(NoticeMark::read(text).deadline, None, "{text}");
        }
    }

    #[test]
    fn a_taint_alone_is_no_business_of_the_drain() {
        assert_eq!(read(&[]), None);
        assert_eq!(read(&[(marks::DRAIN, "{nonsense")]), None);
    }

    #[test]
    fn stored_records_stay_readable() {
        for text in [
            r#"{"set":["taint"]}"#,
            r#"{"set":["cordon","label"],"started":"2027-01-02T03:00:00Z","deadline":"2027-01-02T03:04:05Z"}"#,
        ] {
            let record = read(&[(marks::DRAIN, text)]).unwrap().record;
            assert_eq!(serde_json::to_string(&record).unwrap(), text);
        }
    }
}
