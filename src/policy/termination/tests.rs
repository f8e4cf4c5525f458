use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::{
    model::notice::{ActiveNotices, NoticeSource::*},
    testing::seeded,
};

const OWN_TAINT: &str = "plimsoll.dev/terminating:NoSchedule";

/// A Node, and an agent that keeps no state between reconciles.
struct FakeNode {
    node: TaintsAndAnnotations,
    boot: Name,
    notices: NoticesBySource,
    extra: ExtraTaintAndAnnotation,
    now: WallTime,
}

fn at(second: u64) -> WallTime {
    WallTime::from_millis(1_900_000_000_000).unwrap() + Duration::from_secs(second)
}

impl FakeNode {
    fn new() -> Self {
        let unknown =
            [Preemption, HostMaintenance, Rebalance].map(|it| (it, ActiveNotices::default()));
        Self {
            node: TaintsAndAnnotations::default(),
            boot: "first".into(),
            notices: unknown.into(),
            extra: ExtraTaintAndAnnotation::default(),
            now: at(0),
        }
    }

    fn with_extras() -> Self {
        let extra = ExtraTaintAndAnnotation {
            taint: ExtraTaintAndAnnotation::parse_taint("extra:yes:NoExecute").ok(),
            annotation: Some("flag".into()),
        };
        Self {
            extra,
            ..Self::new()
        }
    }

    fn reconcile(&mut self) -> Vec<&'static str> {
        let decision = plan_node_update(&NodeUpdateInput {
            node: &self.node,
            boot_id: &self.boot,
            notices: &self.notices,
            extra: &self.extra,
            may_reboot: true,
            now: self.now,
        });
        self.node = decision.desired;
        decision.events.iter().map(NoticeEvent::reason).collect()
    }

    fn receive(
        &mut self,
        source: NoticeSource,
        notices: Vec<TerminationNotice>,
        is_whole: bool,
    ) -> Vec<&'static str> {
        self.notices.insert(
            source,
            ActiveNotices {
                notices,
                is_complete: is_whole,
                was_ever_complete: true,
            },
        );
        self.reconcile()
    }

    fn give_notice(&mut self, source: NoticeSource, second: u64) -> Vec<&'static str> {
        let notice = TerminationNotice {
            allows_reboot: source == HostMaintenance,
            ..TerminationNotice::new("stop", (source != Rebalance).then(|| at(second)))
        };
        self.receive(source, vec![notice], true)
    }

    fn withdraw(&mut self, source: NoticeSource) -> Vec<&'static str> {
        self.receive(source, Vec::new(), true)
    }

    fn annotate(&mut self, key: &str, second: u64) -> Vec<&'static str> {
        self.node.set_annotation(key, Some(at(second).to_string()));
        self.reconcile()
    }

    #[track_caller]
    fn assert_node_has(&self, taints: &[&str], deadline: Option<u64>) {
        let shown: Vec<_> = self.node.taints.iter().map(ToString::to_string).collect();
        assert_eq!(shown, taints);
        let deadline = deadline.map(|it| at(it).to_string());
        assert_eq!(self.node.annotations.get(TERMINATES_AT), deadline.as_ref());
    }
}

#[test]
fn a_deadline_comes_forward_but_is_never_put_off() {
    let mut machine = FakeNode::new();
    assert_eq!(machine.give_notice(Preemption, 30), ["TerminationNotice"]);
    assert!(machine.give_notice(Preemption, 45).is_empty());
    machine.assert_node_has(&[OWN_TAINT], Some(30));
    machine.give_notice(Preemption, 20);
    machine.assert_node_has(&[OWN_TAINT], Some(20));
    assert_eq!(machine.withdraw(Preemption), ["TerminationWithdrawn"]);
    assert_eq!(machine.node, TaintsAndAnnotations::default());
}

#[test]
fn neither_an_incomplete_response_nor_another_source_ends_a_notice() {
    let mut machine = FakeNode::new();
    machine.give_notice(Preemption, 30);
    machine.withdraw(HostMaintenance);
    machine.receive(Preemption, Vec::new(), false);
    machine.give_notice(HostMaintenance, 3600);
    machine.assert_node_has(&[OWN_TAINT], Some(30));
    machine.withdraw(Preemption);
    machine.assert_node_has(&[OWN_TAINT], Some(3600));
}

#[test]
fn a_recommendation_only_taints_and_ends_when_its_source_is_disabled() {
    let mut machine = FakeNode::with_extras();
    assert_eq!(machine.give_notice(Rebalance, 0), ["TerminationLikely"]);
    machine.assert_node_has(&[OWN_TAINT], None);
    assert!(!machine.node.annotations.contains_key("flag"));
    machine.notices.remove(&Rebalance);
    machine.reconcile();
    assert_eq!(machine.node, TaintsAndAnnotations::default());
}

#[test]
fn the_extra_taint_and_annotation_are_set_as_the_gcp_handler_sets_them() {
    let mut machine = FakeNode::with_extras();
    machine.give_notice(Preemption, 30);
    machine.assert_node_has(&[OWN_TAINT, "extra=yes:NoExecute"], Some(30));
    assert_eq!(machine.node.annotations["flag"], "true");
    machine.withdraw(Preemption);
    machine.assert_node_has(&[], None);
    assert_eq!(machine.node.annotations["flag"], "false");
}

#[test]
fn taints_and_annotations_set_by_others_outlast_a_notice() {
    for (theirs, shown) in [(10, 10), (30, 30), (90, 30)] {
        let mut machine = FakeNode::with_extras();
        machine.node.taints.extend(machine.extra.all_taints());
        machine.node.set_annotation("flag", Some("true".into()));
        machine.annotate(TERMINATES_AT, theirs);
        let before = machine.node.clone();
        machine.give_notice(Preemption, 30);
        machine.assert_node_has(&[OWN_TAINT, "extra=yes:NoExecute"], Some(shown));
        machine.withdraw(Preemption);
        assert_eq!(machine.node, before);
    }
}

#[test]
fn anothers_deadline_is_read_as_the_server_reads_it() {
    let quoted = format!("\"{}\"", at(50));
    for (foreign, shown) in [
        ("0001-01-01T00:00:00Z", at(100).to_string()),
        (&quoted, quoted.clone()),
    ] {
        let mut machine = FakeNode::new();
        machine
            .node
            .set_annotation(TERMINATES_AT, Some(foreign.into()));
        machine.give_notice(Preemption, 100);
        assert_eq!(machine.node.annotations[TERMINATES_AT], shown);
    }
}

#[test]
fn a_removed_taint_and_a_corrupted_deadline_are_restored() {
    let mut machine = FakeNode::new();
    machine.give_notice(Preemption, 30);
    let marked = machine.node.clone();
    machine.node.taints.clear();
    machine
        .node
        .set_annotation(TERMINATES_AT, Some("soon".into()));
    assert!(machine.reconcile().is_empty());
    assert_eq!(machine.node, marked);
}

#[test]
fn a_notice_is_over_if_the_machine_has_restarted_since_the_deadline() {
    let mut machine = FakeNode::new();
    machine.give_notice(Preemption, 30);
    (machine.boot, machine.now) = ("early".into(), at(10));
    machine.reconcile();
    machine.now = at(60);
    machine.reconcile();
    machine.assert_node_has(&[OWN_TAINT], Some(30));

    machine.boot = "late".into();
    assert_eq!(machine.reconcile(), ["TerminationOver"]);
    machine.assert_node_has(&[], None);
    assert_eq!(machine.give_notice(Preemption, 90), ["TerminationNotice"]);
    machine.assert_node_has(&[OWN_TAINT], Some(90));
}

#[test]
fn a_reboot_follows_the_drain_for_this_deadline_once_per_notice() {
    let mut machine = FakeNode::new();
    machine.give_notice(HostMaintenance, 60);
    assert!(machine.annotate(DRAINED, 5).is_empty());
    assert_eq!(machine.annotate(DRAINED, 60), ["Rebooting"]);
    assert!(machine.reconcile().is_empty());

    // The cloud still lists the notice after the reboot.
    (machine.boot, machine.now) = ("second".into(), at(70));
    machine.give_notice(HostMaintenance, 130);
    assert!(machine.annotate(DRAINED, 130).is_empty());

    machine.withdraw(HostMaintenance);
    machine.give_notice(HostMaintenance, 200);
    assert_eq!(machine.annotate(DRAINED, 200), ["Rebooting"]);
}

#[test]
fn there_is_no_reboot_for_a_preemption_or_an_unconfirmed_notice() {
    let mut machine = FakeNode::new();
    machine.give_notice(HostMaintenance, 60);
    machine.give_notice(Preemption, 30);
    assert!(machine.annotate(DRAINED, 30).is_empty());
    machine.withdraw(Preemption);
    machine.receive(HostMaintenance, Vec::new(), false);
    assert!(machine.annotate(DRAINED, 60).is_empty());
}

#[test]
fn the_stored_format_stays() {
    let mut machine = FakeNode::new();
    machine.give_notice(HostMaintenance, 0);
    machine.annotate(DRAINED, 0);
    assert_eq!(
        machine.node.annotations[NOTICE_RECORD],
        r#"{"notices":[{"source":"host-maintenance","deadline":"2030-03-17T17:46:40Z","boot":"first","rebooted":true}],"taints":["plimsoll.dev/terminating:NoSchedule"],"terminatesAt":"2030-03-17T17:46:40Z"}"#
    );
}

proptest! {
    #![proptest_config(seeded())]

    /// Otherwise the agent would write for ever, or leave a node tainted.
    #[test]
    fn any_history_converges_at_once_and_leaves_only_what_others_set(
        steps in prop::collection::vec((0..6_u8, 0..3_usize, 0..100_u64), 0..24),
    ) {
        let sources = [Preemption, HostMaintenance, Rebalance];
        let mut machine = FakeNode::with_extras();
        let mut theirs = None;
        for (step, source, second) in steps {
            match step {
                0 | 1 => machine.give_notice(sources[source], second * 2),
                2 => machine.withdraw(sources[source]),
                3 => machine.receive(sources[source], Vec::new(), false),
                // Odd, so as never to be the agent's own value.
                4 => machine.annotate(TERMINATES_AT, *theirs.insert(second * 2 + 1)),
                _ => {
                    machine.boot = second.to_string().as_str().into();
                    machine.now = machine.now.max(at(second * 2));
                    machine.reconcile()
                }
            };
            let settled = machine.node.clone();
            prop_assert!(machine.reconcile().is_empty());
            prop_assert_eq!(&machine.node, &settled);
        }
        for source in sources {
            machine.withdraw(source);
        }
        machine.assert_node_has(&[], theirs);
        prop_assert!(!machine.node.has_notices());
    }
}
