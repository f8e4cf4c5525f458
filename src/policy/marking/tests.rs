use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::{
    model::notice::{Reading, Source::*},
    testing::seeded,
};

const OWN_TAINT: &str = "plimsoll.dev/terminating:NoSchedule";

/// A Node, and an agent that remembers nothing between looks.
struct Machine {
    marks: Marks,
    boot: Name,
    readings: Readings,
    extra: ExtraMarks,
    now: WallTime,
}

fn at(second: u64) -> WallTime {
    WallTime::from_millis(1_900_000_000_000).unwrap() + Duration::from_secs(second)
}

impl Machine {
    fn new() -> Self {
        let unknown = [Preemption, HostMaintenance, Rebalance].map(|it| (it, Reading::default()));
        Self {
            marks: Marks::default(),
            boot: "first".into(),
            readings: unknown.into(),
            extra: ExtraMarks::default(),
            now: at(0),
        }
    }

    fn with_extra_marks() -> Self {
        let extra = ExtraMarks {
            taint: ExtraMarks::parse_taint("extra:yes:NoExecute").ok(),
            annotation: Some("flag".into()),
        };
        Self {
            extra,
            ..Self::new()
        }
    }

    fn look(&mut self) -> Vec<&'static str> {
        let decision = decide(&Facts {
            marks: &self.marks,
            boot: &self.boot,
            readings: &self.readings,
            extra: &self.extra,
            may_reboot: true,
            now: self.now,
        });
        self.marks = decision.marks;
        decision.news.iter().map(News::reason).collect()
    }

    fn hear(&mut self, source: Source, notices: Vec<Notice>, is_whole: bool) -> Vec<&'static str> {
        self.readings.insert(
            source,
            Reading {
                notices,
                is_whole,
                was_ever_whole: true,
            },
        );
        self.look()
    }

    fn give(&mut self, source: Source, second: u64) -> Vec<&'static str> {
        let notice = Notice {
            allows_reboot: source == HostMaintenance,
            ..Notice::new("stop", (source != Rebalance).then(|| at(second)))
        };
        self.hear(source, vec![notice], true)
    }

    fn withdraw(&mut self, source: Source) -> Vec<&'static str> {
        self.hear(source, Vec::new(), true)
    }

    fn annotate(&mut self, key: &str, second: u64) -> Vec<&'static str> {
        self.marks.annotate(key, Some(at(second).to_string()));
        self.look()
    }

    #[track_caller]
    fn shows(&self, taints: &[&str], deadline: Option<u64>) {
        let shown: Vec<_> = self.marks.taints.iter().map(ToString::to_string).collect();
        assert_eq!(shown, taints);
        let deadline = deadline.map(|it| at(it).to_string());
        assert_eq!(self.marks.annotations.get(TERMINATES_AT), deadline.as_ref());
    }
}

#[test]
fn a_deadline_comes_forward_but_is_never_put_off() {
    let mut machine = Machine::new();
    assert_eq!(machine.give(Preemption, 30), ["TerminationNotice"]);
    assert!(machine.give(Preemption, 45).is_empty());
    machine.shows(&[OWN_TAINT], Some(30));
    machine.give(Preemption, 20);
    machine.shows(&[OWN_TAINT], Some(20));
    assert_eq!(machine.withdraw(Preemption), ["TerminationWithdrawn"]);
    assert_eq!(machine.marks, Marks::default());
}

#[test]
fn neither_doubt_nor_another_source_ends_a_notice() {
    let mut machine = Machine::new();
    machine.give(Preemption, 30);
    machine.withdraw(HostMaintenance);
    machine.hear(Preemption, Vec::new(), false);
    machine.give(HostMaintenance, 3600);
    machine.shows(&[OWN_TAINT], Some(30));
    machine.withdraw(Preemption);
    machine.shows(&[OWN_TAINT], Some(3600));
}

#[test]
fn advice_only_taints_and_ends_with_its_flag() {
    let mut machine = Machine::with_extra_marks();
    assert_eq!(machine.give(Rebalance, 0), ["TerminationLikely"]);
    machine.shows(&[OWN_TAINT], None);
    assert!(!machine.marks.annotations.contains_key("flag"));
    machine.readings.remove(&Rebalance);
    machine.look();
    assert_eq!(machine.marks, Marks::default());
}

#[test]
fn the_extra_marks_are_set_as_the_gcp_handler_sets_them() {
    let mut machine = Machine::with_extra_marks();
    machine.give(Preemption, 30);
    machine.shows(&[OWN_TAINT, "extra=yes:NoExecute"], Some(30));
    assert_eq!(machine.marks.annotations["flag"], "true");
    machine.withdraw(Preemption);
    machine.shows(&[], None);
    assert_eq!(machine.marks.annotations["flag"], "false");
}

#[test]
fn the_marks_of_others_outlast_a_notice() {
    for (theirs, shown) in [(10, 10), (30, 30), (90, 30)] {
        let mut machine = Machine::with_extra_marks();
        machine.marks.taints.extend(machine.extra.taints());
        machine.marks.annotate("flag", Some("true".into()));
        machine.annotate(TERMINATES_AT, theirs);
        let before = machine.marks.clone();
        machine.give(Preemption, 30);
        machine.shows(&[OWN_TAINT, "extra=yes:NoExecute"], Some(shown));
        machine.withdraw(Preemption);
        assert_eq!(machine.marks, before);
    }
}

#[test]
fn anothers_deadline_is_read_as_the_server_reads_it() {
    let quoted = format!("\"{}\"", at(50));
    for (foreign, shown) in [
        ("0001-01-01T00:00:00Z", at(100).to_string()),
        (&quoted, quoted.clone()),
    ] {
        let mut machine = Machine::new();
        machine.marks.annotate(TERMINATES_AT, Some(foreign.into()));
        machine.give(Preemption, 100);
        assert_eq!(machine.marks.annotations[TERMINATES_AT], shown);
    }
}

#[test]
fn marks_that_are_removed_or_spoilt_come_back() {
    let mut machine = Machine::new();
    machine.give(Preemption, 30);
    let marked = machine.marks.clone();
    machine.marks.taints.clear();
    machine.marks.annotate(TERMINATES_AT, Some("soon".into()));
    assert!(machine.look().is_empty());
    assert_eq!(machine.marks, marked);
}

#[test]
fn a_machine_is_back_if_it_has_started_since_the_deadline() {
    let mut machine = Machine::new();
    machine.give(Preemption, 30);
    (machine.boot, machine.now) = ("early".into(), at(10));
    machine.look();
    machine.now = at(60);
    machine.look();
    machine.shows(&[OWN_TAINT], Some(30));

    machine.boot = "late".into();
    assert_eq!(machine.look(), ["TerminationOver"]);
    machine.shows(&[], None);
    assert_eq!(machine.give(Preemption, 90), ["TerminationNotice"]);
    machine.shows(&[OWN_TAINT], Some(90));
}

#[test]
fn a_reboot_follows_the_drain_for_this_deadline_once_per_notice() {
    let mut machine = Machine::new();
    machine.give(HostMaintenance, 60);
    assert!(machine.annotate(DRAINED, 5).is_empty());
    assert_eq!(machine.annotate(DRAINED, 60), ["Rebooting"]);
    assert!(machine.look().is_empty());

    // The cloud still lists the notice after the reboot.
    (machine.boot, machine.now) = ("second".into(), at(70));
    machine.give(HostMaintenance, 130);
    assert!(machine.annotate(DRAINED, 130).is_empty());

    machine.withdraw(HostMaintenance);
    machine.give(HostMaintenance, 200);
    assert_eq!(machine.annotate(DRAINED, 200), ["Rebooting"]);
}

#[test]
fn there_is_no_reboot_for_a_preemption_or_in_doubt() {
    let mut machine = Machine::new();
    machine.give(HostMaintenance, 60);
    machine.give(Preemption, 30);
    assert!(machine.annotate(DRAINED, 30).is_empty());
    machine.withdraw(Preemption);
    machine.hear(HostMaintenance, Vec::new(), false);
    assert!(machine.annotate(DRAINED, 60).is_empty());
}

#[test]
fn the_stored_format_stays() {
    let mut machine = Machine::new();
    machine.give(HostMaintenance, 0);
    machine.annotate(DRAINED, 0);
    assert_eq!(
        machine.marks.annotations[NOTICES],
        r#"{"notices":[{"source":"host-maintenance","deadline":"2030-03-17T17:46:40Z","boot":"first","rebooted":true}],"taints":["plimsoll.dev/terminating:NoSchedule"],"terminatesAt":"2030-03-17T17:46:40Z"}"#
    );
}

proptest! {
    #![proptest_config(seeded())]

    /// Or the agent would write for ever, or leave a node tainted.
    #[test]
    fn any_history_settles_at_once_and_leaves_only_the_marks_of_others(
        steps in prop::collection::vec((0..6_u8, 0..3_usize, 0..100_u64), 0..24),
    ) {
        let sources = [Preemption, HostMaintenance, Rebalance];
        let mut machine = Machine::with_extra_marks();
        let mut theirs = None;
        for (step, source, second) in steps {
            match step {
                0 | 1 => machine.give(sources[source], second * 2),
                2 => machine.withdraw(sources[source]),
                3 => machine.hear(sources[source], Vec::new(), false),
                // Odd, so as never to be the agent's own value.
                4 => machine.annotate(TERMINATES_AT, *theirs.insert(second * 2 + 1)),
                _ => {
                    machine.boot = second.to_string().as_str().into();
                    machine.now = machine.now.max(at(second * 2));
                    machine.look()
                }
            };
            let settled = machine.marks.clone();
            prop_assert!(machine.look().is_empty());
            prop_assert_eq!(&machine.marks, &settled);
        }
        for source in sources {
            machine.withdraw(source);
        }
        machine.shows(&[], theirs);
        prop_assert!(!machine.marks.has_notices());
    }
}
