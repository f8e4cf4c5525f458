//! The taints and annotations that a Node should have, given its cloud's termination notices.

mod record;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, fmt};

use self::record::{NoticeRecord, RecordedNotice};
use crate::model::{
    Name, Taint, WallTime,
    keys::{DRAINED, NOTICE_RECORD, TERMINATES_AT, TERMINATING_TAINT},
    notice::{ExtraTaintAndAnnotation, NoticeSource, NoticesBySource, TerminationNotice},
    parse_deadline,
};

/// All those of a Node, whoever set them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaintsAndAnnotations {
    pub taints: Vec<Taint>,
    pub annotations: BTreeMap<String, String>,
}

pub struct NodeUpdateInput<'a> {
    pub node: &'a TaintsAndAnnotations,
    pub boot_id: &'a Name,
    pub notices: &'a NoticesBySource,
    pub extra: &'a ExtraTaintAndAnnotation,
    pub may_reboot: bool,
    pub now: WallTime,
}

pub struct NodeUpdate {
    pub desired: TaintsAndAnnotations,
    /// The events to report once the Node has been patched.
    pub events: Vec<NoticeEvent>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoticeEvent {
    Received(NoticeSource, TerminationNotice),
    Withdrawn(NoticeSource),
    MachineRestarted(NoticeSource),
    /// The same patch records the reboot as done, so it happens at most once.
    Reboot,
}

pub fn plan_node_update(input: &NodeUpdateInput) -> NodeUpdate {
    let mut node_marks = input.node.clone();
    let mut record = NoticeRecord::from_annotation(node_marks.annotations.get(NOTICE_RECORD));
    let mut reported = Vec::new();
    (record.notices).retain_mut(|entry| refresh_recorded_notice(entry, input, &mut reported));
    for (source, active) in input.notices {
        for notice in &active.notices {
            reported.extend(record_notice(&mut record, *source, notice, input));
        }
    }

    let deadline = record.active_notices().filter_map(|it| it.deadline).min();
    set_taints(
        &mut node_marks,
        &mut record,
        input.extra,
        deadline.is_some(),
    );
    set_deadline(&mut node_marks, &mut record, deadline);
    set_extra_annotation(
        &mut node_marks,
        &mut record,
        input.extra,
        deadline.is_some(),
    );
    reported.extend(record_reboot_if_due(&node_marks, &mut record, input));
    node_marks.set_annotation(NOTICE_RECORD, record.to_annotation());
    NodeUpdate {
        desired: node_marks,
        events: reported,
    }
}

/// Returns whether the notice stays in the record.
fn refresh_recorded_notice(
    entry: &mut RecordedNotice,
    input: &NodeUpdateInput,
    events: &mut Vec<NoticeEvent>,
) -> bool {
    let is_withdrawn = match input.notices.get(&entry.source) {
        Some(active) => active.is_complete && find_active_notice(entry, input).is_none(),
        // The flag that enabled this source is no longer set.
        None => true,
    };
    let has_restarted =
        !entry.boot.is_empty() && !input.boot_id.is_empty() && entry.boot != *input.boot_id;
    if !entry.over {
        // A restart before the deadline had some other cause.
        if has_restarted && entry.deadline.is_some_and(|it| it <= input.now) {
            entry.over = true;
            events.push(NoticeEvent::MachineRestarted(entry.source));
        } else if is_withdrawn {
            events.push(NoticeEvent::Withdrawn(entry.source));
        }
    }
    if !input.boot_id.is_empty() {
        entry.boot = input.boot_id.clone();
    }
    !is_withdrawn
}

fn find_active_notice<'a>(
    entry: &RecordedNotice,
    input: &NodeUpdateInput<'a>,
) -> Option<&'a TerminationNotice> {
    let notices = &input.notices.get(&entry.source)?.notices;
    notices.iter().find(|it| it.id == entry.id)
}

fn record_notice(
    record: &mut NoticeRecord,
    source: NoticeSource,
    notice: &TerminationNotice,
    input: &NodeUpdateInput,
) -> Option<NoticeEvent> {
    let mut entries = record.notices.iter_mut();
    match entries.find(|it| it.source == source && it.id == notice.id) {
        // The machine may have restarted already, and a drain would give its pods no time at all.
        None if notice.may_be_over => return None,
        None => record.notices.push(RecordedNotice {
            source,
            id: notice.id.clone(),
            deadline: notice.deadline,
            boot: input.boot_id.clone(),
            rebooted: false,
            over: false,
        }),
        // The restarted machine has a new deadline. `rebooted` stays set, to prevent a reboot loop.
        Some(entry) if entry.over && notice.deadline > Some(input.now) => {
            (entry.over, entry.deadline) = (false, notice.deadline);
        }
        Some(entry) => {
            entry.deadline = entry.deadline.min(notice.deadline);
            return None;
        }
    }
    Some(NoticeEvent::Received(source, notice.clone()))
}

/// A notice without a deadline gets only Plimsoll's own taint, because the extra one may evict.
fn set_taints(
    node: &mut TaintsAndAnnotations,
    record: &mut NoticeRecord,
    extra: &ExtraTaintAndAnnotation,
    has_deadline: bool,
) {
    let has_notice = record.active_notices().next().is_some();
    let owned = std::mem::take(&mut record.taints);
    for taint in extra.all_taints() {
        let slot = taint.key_and_effect();
        let is_wanted = has_deadline || (has_notice && *taint.key == *TERMINATING_TAINT);
        let is_there = node.taints.iter().any(|it| it.key_and_effect() == slot);
        if is_there && !owned.contains(&slot) {
            continue;
        }
        if is_wanted {
            node.taints.extend((!is_there).then_some(taint));
            record.taints.insert(slot);
        } else {
            node.taints.retain(|it| it.key_and_effect() != slot);
        }
    }
}

/// If someone else has set a deadline too, the earlier of the two goes in the annotation.
fn set_deadline(
    node: &mut TaintsAndAnnotations,
    record: &mut NoticeRecord,
    deadline: Option<WallTime>,
) {
    let shown = node.annotations.get(TERMINATES_AT).cloned();
    let (own, displaced) = (record.terminates_at.take(), record.displaced.take());
    let foreign = if shown == own { displaced } else { shown };
    let foreign_time = foreign.as_deref().and_then(parse_deadline);
    match deadline.filter(|own| foreign_time.is_none_or(|other| *own < other)) {
        Some(deadline) => {
            record.terminates_at = Some(deadline.to_string());
            record.displaced = foreign_time.and(foreign);
            node.set_annotation(TERMINATES_AT, record.terminates_at.clone());
        }
        None => node.set_annotation(TERMINATES_AT, foreign),
    }
}

fn set_extra_annotation(
    node: &mut TaintsAndAnnotations,
    record: &mut NoticeRecord,
    extra: &ExtraTaintAndAnnotation,
    is_due: bool,
) {
    let owned = record.annotation.take();
    let Some(key) = &extra.annotation else { return };
    let is_set = node.annotations.get(&**key).is_some_and(|it| it == "true");
    let is_own = owned.as_ref() == Some(key);
    if is_due && (is_own || !is_set) {
        node.set_annotation(key, Some("true".into()));
        record.annotation = Some(key.clone());
    } else if is_own && is_set {
        node.set_annotation(key, Some("false".into()));
    }
}

/// Every active notice must still be listed by the cloud, and must allow a reboot.
fn record_reboot_if_due(
    node: &TaintsAndAnnotations,
    record: &mut NoticeRecord,
    input: &NodeUpdateInput,
) -> Option<NoticeEvent> {
    let deadline = node.annotations.get(TERMINATES_AT)?;
    let is_drained = node.annotations.get(DRAINED) == Some(deadline);
    let allows = |entry: &RecordedNotice| {
        find_active_notice(entry, input).is_some_and(|it| it.allows_reboot)
    };
    if !(input.may_reboot && is_drained && record.active_notices().all(allows)) {
        return None;
    }
    let entry = (record.notices.iter_mut()).find(|it| !it.over && !it.rebooted)?;
    entry.rebooted = true;
    Some(NoticeEvent::Reboot)
}

impl TaintsAndAnnotations {
    /// Whether the agent has a notice on record, and so a reason to watch the Node.
    pub fn has_notices(&self) -> bool {
        self.annotations.contains_key(NOTICE_RECORD)
    }

    fn set_annotation(&mut self, key: &str, value: Option<String>) {
        match value {
            Some(value) => self.annotations.insert(key.to_owned(), value),
            None => self.annotations.remove(key),
        };
    }
}

impl NoticeEvent {
    /// An Event's `reason`.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Received(_, notice) if notice.deadline.is_none() => "TerminationLikely",
            Self::Received(..) => "TerminationNotice",
            Self::Withdrawn(_) => "TerminationWithdrawn",
            Self::MachineRestarted(_) => "TerminationOver",
            Self::Reboot => "Rebooting",
        }
    }
}

impl fmt::Display for NoticeEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Received(source, notice) => {
                write!(f, "The cloud gave a {source} notice ({})", notice.action)?;
                match notice.deadline {
                    Some(deadline) => write!(f, ": the machine terminates at {deadline}"),
                    None => f.write_str(": the node is tainted, but not drained"),
                }
            }
            Self::Withdrawn(source) => write!(f, "The {source} notice no longer applies"),
            Self::MachineRestarted(source) => {
                write!(f, "The machine has started again after its {source} notice")
            }
            Self::Reboot => f.write_str("The node is drained, and reboots for its maintenance"),
        }
    }
}
