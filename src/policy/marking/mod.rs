//! Which marks a Node should have, given what its cloud says.

mod ledger;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, fmt};

use self::ledger::{Entry, Ledger};
use crate::model::{
    Name, Taint, WallTime,
    marks::{DRAINED, NOTICES, TERMINATES_AT, TERMINATING},
    notice::{ExtraMarks, Notice, Readings, Source},
    read_deadline,
};

/// A Node's taints and annotations, whoever set them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    pub taints: Vec<Taint>,
    pub annotations: BTreeMap<String, String>,
}

pub struct Facts<'a> {
    pub marks: &'a Marks,
    /// Changes each time that the machine starts.
    pub boot: &'a Name,
    pub readings: &'a Readings,
    pub extra: &'a ExtraMarks,
    pub may_reboot: bool,
    pub now: WallTime,
}

pub struct Decision {
    pub marks: Marks,
    /// What has come about once the marks are written.
    pub news: Vec<News>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum News {
    Given(Source, Notice),
    Withdrawn(Source),
    MachineIsBack(Source),
    /// The marks record it as done, so it happens once at most.
    Reboot,
}

pub fn decide(facts: &Facts) -> Decision {
    let mut marks = facts.marks.clone();
    let mut ledger = Ledger::read(marks.annotations.get(NOTICES));
    let mut news = Vec::new();
    (ledger.notices).retain_mut(|entry| review(entry, facts, &mut news));
    for (source, reading) in facts.readings {
        for notice in &reading.notices {
            news.extend(enter(&mut ledger, *source, notice, facts));
        }
    }

    let deadline = ledger.standing().filter_map(|it| it.deadline).min();
    set_taints(&mut marks, &mut ledger, facts.extra, deadline.is_some());
    set_deadline(&mut marks, &mut ledger, deadline);
    set_extra_annotation(&mut marks, &mut ledger, facts.extra, deadline.is_some());
    news.extend(claim_reboot(&marks, &mut ledger, facts));
    marks.annotate(NOTICES, ledger.written());
    Decision { marks, news }
}

/// Whether a known notice is still worth remembering.
fn review(entry: &mut Entry, facts: &Facts, news: &mut Vec<News>) -> bool {
    let is_withdrawn = match facts.readings.get(&entry.source) {
        Some(reading) => reading.is_whole && listed(entry, facts).is_none(),
        // The flag that turned this source on is gone.
        None => true,
    };
    let has_restarted =
        !entry.boot.is_empty() && !facts.boot.is_empty() && entry.boot != *facts.boot;
    if !entry.over {
        // A restart ahead of the deadline was for some other reason.
        if has_restarted && entry.deadline.is_some_and(|it| it <= facts.now) {
            entry.over = true;
            news.push(News::MachineIsBack(entry.source));
        } else if is_withdrawn {
            news.push(News::Withdrawn(entry.source));
        }
    }
    if !facts.boot.is_empty() {
        entry.boot = facts.boot.clone();
    }
    !is_withdrawn
}

fn listed<'a>(entry: &Entry, facts: &Facts<'a>) -> Option<&'a Notice> {
    let notices = &facts.readings.get(&entry.source)?.notices;
    notices.iter().find(|it| it.id == entry.id)
}

fn enter(ledger: &mut Ledger, source: Source, notice: &Notice, facts: &Facts) -> Option<News> {
    let mut entries = ledger.notices.iter_mut();
    match entries.find(|it| it.source == source && it.id == notice.id) {
        // A drain would give the pods of a healthy node no time at all.
        None if notice.may_be_over => return None,
        None => ledger.notices.push(Entry {
            source,
            id: notice.id.clone(),
            deadline: notice.deadline,
            boot: facts.boot.clone(),
            rebooted: false,
            over: false,
        }),
        // The machine came back, and is to go again. `rebooted` stays, or it might never stop.
        Some(entry) if entry.over && notice.deadline > Some(facts.now) => {
            (entry.over, entry.deadline) = (false, notice.deadline);
        }
        Some(entry) => {
            entry.deadline = entry.deadline.min(notice.deadline);
            return None;
        }
    }
    Some(News::Given(source, notice.clone()))
}

/// Advice gets only Plimsoll's own taint: the extra one may evict.
fn set_taints(marks: &mut Marks, ledger: &mut Ledger, extra: &ExtraMarks, has_deadline: bool) {
    let has_notice = ledger.standing().next().is_some();
    let owned = std::mem::take(&mut ledger.taints);
    for taint in extra.taints() {
        let slot = taint.slot();
        let is_wanted = has_deadline || (has_notice && *taint.key == *TERMINATING);
        let is_there = marks.taints.iter().any(|it| it.slot() == slot);
        if is_there && !owned.contains(&slot) {
            continue;
        }
        if is_wanted {
            marks.taints.extend((!is_there).then_some(taint));
            ledger.taints.insert(slot);
        } else {
            marks.taints.retain(|it| it.slot() != slot);
        }
    }
}

/// Of the agent's deadline and anybody else's, the earlier one shows.
fn set_deadline(marks: &mut Marks, ledger: &mut Ledger, deadline: Option<WallTime>) {
    let shown = marks.annotations.get(TERMINATES_AT).cloned();
    let (own, displaced) = (ledger.terminates_at.take(), ledger.displaced.take());
    let foreign = if shown == own { displaced } else { shown };
    let foreign_time = foreign.as_deref().and_then(read_deadline);
    match deadline.filter(|own| foreign_time.is_none_or(|other| *own < other)) {
        Some(deadline) => {
            ledger.terminates_at = Some(deadline.to_string());
            ledger.displaced = foreign_time.and(foreign);
            marks.annotate(TERMINATES_AT, ledger.terminates_at.clone());
        }
        None => marks.annotate(TERMINATES_AT, foreign),
    }
}

fn set_extra_annotation(marks: &mut Marks, ledger: &mut Ledger, extra: &ExtraMarks, is_due: bool) {
    let owned = ledger.annotation.take();
    let Some(key) = &extra.annotation else { return };
    let is_set = marks.annotations.get(&**key).is_some_and(|it| it == "true");
    let is_own = owned.as_ref() == Some(key);
    if is_due && (is_own || !is_set) {
        marks.annotate(key, Some("true".into()));
        ledger.annotation = Some(key.clone());
    } else if is_own && is_set {
        marks.annotate(key, Some("false".into()));
    }
}

/// Only on the cloud's present word, and not for a machine that is going for another reason too.
fn claim_reboot(marks: &Marks, ledger: &mut Ledger, facts: &Facts) -> Option<News> {
    let deadline = marks.annotations.get(TERMINATES_AT)?;
    let is_drained = marks.annotations.get(DRAINED) == Some(deadline);
    let allows = |entry: &Entry| listed(entry, facts).is_some_and(|it| it.allows_reboot);
    if !(facts.may_reboot && is_drained && ledger.standing().all(allows)) {
        return None;
    }
    let entry = (ledger.notices.iter_mut()).find(|it| !it.over && !it.rebooted)?;
    entry.rebooted = true;
    Some(News::Reboot)
}

impl Marks {
    /// Whether the agent has a notice on record, and so a reason to watch the Node.
    pub fn has_notices(&self) -> bool {
        self.annotations.contains_key(NOTICES)
    }

    fn annotate(&mut self, key: &str, value: Option<String>) {
        match value {
            Some(value) => self.annotations.insert(key.to_owned(), value),
            None => self.annotations.remove(key),
        };
    }
}

impl News {
    /// An Event's `reason`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Given(_, notice) if notice.deadline.is_none() => "TerminationLikely",
            Self::Given(..) => "TerminationNotice",
            Self::Withdrawn(_) => "TerminationWithdrawn",
            Self::MachineIsBack(_) => "TerminationOver",
            Self::Reboot => "Rebooting",
        }
    }
}

impl fmt::Display for News {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Given(source, notice) => {
                write!(f, "The cloud gave a {source} notice ({})", notice.action)?;
                match notice.deadline {
                    Some(deadline) => write!(f, ": the machine goes at {deadline}"),
                    None => f.write_str(": the node is tainted, but not drained"),
                }
            }
            Self::Withdrawn(source) => write!(f, "The {source} notice no longer stands"),
            Self::MachineIsBack(source) => {
                write!(f, "The machine has started again after its {source} notice")
            }
            Self::Reboot => f.write_str("The node is drained, and reboots for its maintenance"),
        }
    }
}
