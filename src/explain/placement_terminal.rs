//! Formats the explanation of a pod or a node for a terminal.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    fmt::{self, Display, Formatter},
};

use super::{
    fit::NodeVerdicts,
    node_scaling::NodeScalingView,
    placement::{PlacementExplanation, Subject},
    terminal::say,
};
use crate::model::{
    GoDuration, SanitizedText, WallTime,
    node_scaling_report::{GroupSummary, Outcome, ScalingExplanation},
};

const MAX_VERDICTS_SHOWN: usize = 10;
const MAX_NAMES_SHOWN: usize = 3;

impl PlacementExplanation {
    pub fn display(&self, now: WallTime) -> impl Display {
        fmt::from_fn(move |f| {
            write_subject(f, &self.subject)?;
            if let Some(view) = &self.node_scaling {
                let mode = if view.dry_run {
                    ", in a dry run that changes nothing"
                } else {
                    ""
                };
                writeln!(f, "\nNode scaling{mode}")?;
                match &view.conclusion {
                    Some(conclusion) => write_conclusion(f, conclusion, view)?,
                    None => say!(f, "  {}", describe_absence(&self.subject, view))?,
                }
            }
            if let Subject::Pod {
                existing_nodes: Some(verdicts),
                ..
            } = &self.subject
            {
                write_verdicts(f, verdicts)?;
            }
            if !self.events.is_empty() {
                writeln!(f, "\nEvents")?;
            }
            for event in &self.events {
                let age = GoDuration::truncated_to_seconds(now.since(event.time));
                say!(f, "  {age} ago, {}: {}", event.reason, event.message)?;
            }
            for note in &self.notes {
                writeln!(f)?;
                say!(f, "note: {note}")?;
            }
            Ok(())
        })
    }
}

fn write_subject(f: &mut Formatter<'_>, subject: &Subject) -> fmt::Result {
    match subject {
        Subject::Node { name } => say!(f, "Node {name}"),
        Subject::Pod {
            namespace,
            name,
            phase,
            node: Some(node),
            ..
        } => {
            say!(f, "Pod {namespace}/{name} is {phase} on the node {node}.")
        }
        Subject::Pod {
            namespace,
            name,
            phase,
            scheduler,
            ..
        } => {
            say!(f, "Pod {namespace}/{name} is {phase}, and has no node.")?;
            writeln!(f, "\nScheduler")?;
            match scheduler {
                Some(it) => say!(f, "  {}: {}", it.reason, it.message),
                None => writeln!(f, "  It has not reported on this pod."),
            }
        }
    }
}

fn write_conclusion(
    f: &mut Formatter<'_>,
    conclusion: &ScalingExplanation,
    view: &NodeScalingView,
) -> fmt::Result {
    let ScalingExplanation {
        outcome,
        group,
        reasons,
    } = conclusion;
    let summary = match (outcome, group) {
        (Outcome::WaitsForNode, Some(group)) => format!("It waits for a new node of {group}"),
        (Outcome::WaitsForNode, None) => {
            "Its node depends on where other pending pods go, and those wait for new nodes".into()
        }
        (Outcome::NoGroupFits, _) if reasons.is_empty() => "There is no node group".into(),
        (Outcome::NoGroupFits, _) => "No node group can take it".into(),
        (Outcome::NoScaleUp, _) => "No node is added for it".into(),
        (Outcome::Kept, _) => "It is not removed".into(),
        (Outcome::BeingRemoved, _) => "It is being removed".into(),
    };
    match &reasons[..] {
        [] => say!(f, "  {summary}.")?,
        [reason] if matches!(outcome, Outcome::Kept | Outcome::BeingRemoved) => {
            say!(f, "  {summary}, since {reason}.")?;
        }
        reasons => {
            say!(f, "  {summary}:")?;
            reasons.iter().try_for_each(|it| say!(f, "    {it}"))?;
        }
    }
    (view
        .groups
        .iter()
        .filter(|it| Some(&it.name) == group.as_ref()))
    .try_for_each(|it| write_group(f, it))
}

fn write_group(f: &mut Formatter<'_>, group: &GroupSummary) -> fmt::Result {
    let GroupSummary {
        name,
        size,
        ready,
        upcoming,
        unready,
        increase,
        ..
    } = group;
    let bounds = (group.min_size.zip(group.max_size))
        .map(|(min, max)| format!(", between {min} and {max}"))
        .unwrap_or_default();
    say!(f, "  Group:        {name}, of size {size}{bounds}")?;
    say!(
        f,
        "  Its nodes:    {ready} ready, {upcoming} on their way, {unready} unready"
    )?;
    if *increase > 0 {
        say!(f, "  Scaling up:   {increase} more")?;
    }
    (group.problem.iter()).try_for_each(|it| say!(f, "  Problem:      the group {it}"))
}

fn describe_absence(subject: &Subject, view: &NodeScalingView) -> &'static str {
    match subject {
        _ if view.is_truncated => {
            "The report is too large to list everything, and does not list this."
        }
        Subject::Node { .. } => "It has joined since the latest plan.",
        Subject::Pod {
            scheduler: Some(it),
            ..
        } if it.reason == "Unschedulable" => {
            "No node is planned for it. That is so if it fits an existing node, or if its priority is below the cutoff for scale-ups."
        }
        Subject::Pod { .. } => "No node is added until the scheduler marks it Unschedulable.",
    }
}

fn write_verdicts(f: &mut Formatter<'_>, verdicts: &NodeVerdicts) -> fmt::Result {
    let mut by_refusal: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for node in &verdicts.nodes {
        let message = node.refusal.as_ref().map(|it| &*it.message);
        by_refusal.entry(message).or_default().push(&*node.name);
    }
    let fitting = by_refusal.get(&None).map_or(0, Vec::len);
    writeln!(
        f,
        "\nExisting nodes: {fitting} of {} fit",
        verdicts.nodes.len()
    )?;
    let mut rows = Vec::from_iter(by_refusal);
    rows.sort_by_key(|(refusal, names)| (refusal.is_some(), Reverse(names.len())));
    for (refusal, names) in rows.iter().take(MAX_VERDICTS_SHOWN) {
        let (shown, others) = names.split_at(names.len().min(MAX_NAMES_SHOWN));
        let more = match others.len() {
            0 => String::new(),
            count => format!(" and {count} more"),
        };
        let each = if names.len() > 1 { "each " } else { "" };
        say!(
            f,
            "  {}{more}: {each}{}",
            shown.join(", "),
            refusal.unwrap_or("fits")
        )?;
    }
    if rows.len() > MAX_VERDICTS_SHOWN {
        writeln!(
            f,
            "  There are other reasons too. -o yaml lists every node."
        )?;
    }
    (verdicts.unmodelled.iter()).try_for_each(|it| {
        say!(
            f,
            "  The pod has {it}. Plimsoll does not simulate that, so the scheduler may refuse more nodes."
        )
    })
}

#[cfg(test)]
mod tests {
    use super::{
        super::fit::{NodeVerdict, Refusal},
        *,
    };

    #[test]
    fn verdicts_are_summarised_by_reason_with_the_fitting_nodes_first() {
        let verdict = |at: usize| NodeVerdict {
            name: format!("n{at}"),
            fits: at == 5,
            refusal: (at != 5).then(|| Refusal {
                reason: "UntoleratedTaint",
                message: format!("has the taint \x1b{}", at.max(4)),
            }),
        };
        let verdicts = NodeVerdicts {
            nodes: (0..30).map(verdict).collect(),
            unmodelled: Some("a disk".into()),
        };
        let text = fmt::from_fn(|f| write_verdicts(f, &verdicts)).to_string();
        let start = "\nExisting nodes: 1 of 30 fit\n  n5: fits\n  n0, n1, n2 and 2 more: each has the taint \u{fffd}4\n";
        assert!(text.starts_with(start), "{text}");
        assert!(
            text.contains("other reasons too") && text.contains("has a disk. Plimsoll does not")
        );
        assert_eq!(text.lines().count(), MAX_VERDICTS_SHOWN + 4);
    }

    #[test]
    fn several_fitting_nodes_share_a_line() {
        let fitting = |name: &str| NodeVerdict {
            name: name.into(),
            fits: true,
            refusal: None,
        };
        let verdicts = NodeVerdicts {
            nodes: vec![fitting("a"), fitting("b")],
            unmodelled: None,
        };
        let text = fmt::from_fn(|f| write_verdicts(f, &verdicts)).to_string();
        assert_eq!(text, "\nExisting nodes: 2 of 2 fit\n  a, b: each fits\n");
    }
}
