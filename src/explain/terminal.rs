//! Formats the explanation for a terminal.

use std::fmt::{self, Display, Formatter};

use super::Explanation;
use crate::model::{
    GoDuration, SanitizedText, WallTime,
    scaling::{
        AcceleratedScaleUp, AccelerationStatus, ExcludedPods, HoldReason, MetricReport,
        ScalerCondition, ScalingDecision,
    },
};

/// Nearly every line has text from the cluster, so each whole line is sanitised.
macro_rules! say {
    ($f:expr, $($line:tt)+) => {
        writeln!($f, "{}", SanitizedText::new(format_args!($($line)+)))
    };
}
pub(super) use say;

impl Explanation {
    pub fn display(&self, now: WallTime) -> impl Display {
        fmt::from_fn(move |f| {
            let Self {
                kind,
                namespace,
                name,
                target,
                min_replicas: min,
                max_replicas: max,
                ..
            } = self;
            say!(
                f,
                "{kind:?} {namespace}/{name} scales {target} between {min} and {max} replicas."
            )?;
            if let Some(decision) = &self.decision {
                for metric in &decision.metrics {
                    write_metric(f, metric)?;
                }
                write_decision(f, decision, self.decided_at.unwrap_or(now), now)?;
            }
            if let Some(acceleration) = &self.acceleration {
                write_acceleration(f, acceleration, now)?;
            }
            if !self.conditions.is_empty() {
                writeln!(f, "\nConditions")?;
            }
            for ScalerCondition {
                kind,
                status,
                reason,
                message,
            } in &self.conditions
            {
                say!(f, "  {kind:<15} {status:<6} {reason}: {message}")?;
            }
            for note in &self.notes {
                writeln!(f)?;
                say!(f, "note: {note}")?;
            }
            for warning in &self.warnings {
                writeln!(f)?;
                say!(f, "warning[{}]: {}", warning.id, warning.message)?;
            }
            Ok(())
        })
    }
}

fn write_metric(f: &mut Formatter<'_>, metric: &MetricReport) -> fmt::Result {
    let current = metric.current.as_deref().unwrap_or("unknown");
    writeln!(f)?;
    if metric.target == MetricReport::FORMULA_TARGET {
        say!(f, "{}: {current}, an input of the formula", metric.name)?;
    } else {
        say!(
            f,
            "{}: {current}, with a target of {}",
            metric.name,
            metric.target
        )?;
    }
    if let Some(is_active) = metric.is_active {
        say!(
            f,
            "  Active:       {}",
            if is_active { "yes" } else { "no" }
        )?;
    }
    if let Some(count) = metric.counted_pods {
        say!(f, "  Pods counted: {count}")?;
    }
    for ExcludedPods {
        reason,
        count,
        pods,
    } in &metric.left_out
    {
        let mut names: Vec<&str> = pods.iter().map(|it| &**it).collect();
        if *count as usize > names.len() {
            names.push("…");
        }
        say!(f, "  Left out:     {count} {reason} ({})", names.join(", "))?;
    }
    for step in &metric.arithmetic {
        say!(f, "  Arithmetic:   {step}")?;
    }
    if let Some(proposal) = metric.proposal {
        say!(f, "  Proposes:     {proposal}")?;
    }
    if let Some(failure) = &metric.failure {
        say!(f, "  Failed:       {failure}")?;
    }
    Ok(())
}

fn write_decision(
    f: &mut Formatter<'_>,
    decision: &ScalingDecision,
    at: WallTime,
    now: WallTime,
) -> fmt::Result {
    writeln!(
        f,
        "\nDecision, {} ago",
        GoDuration::truncated_to_seconds(now.since(at))
    )?;
    say!(f, "  Replicas:     {}", decision.current_replicas)?;
    if let Some(proposal) = decision.proposal {
        say!(f, "  Proposed:     {proposal}")?;
    }
    for hold in &decision.holds {
        let until =
            hold.until.map(
                |until| match GoDuration::truncated_to_seconds(until.since(now)) {
                    left if left.0.is_zero() => format!(", until {until}"),
                    left => format!(", until {until} (in {left})"),
                },
            );
        let label = match hold.reason {
            HoldReason::Activated | HoldReason::Inactive | HoldReason::Paused => "Reason:",
            _ => "Held back:",
        };
        say!(
            f,
            "  {label:<13} {}{}",
            hold.message,
            until.unwrap_or_default()
        )?;
    }
    say!(f, "  Result:       {}", decision.desired_replicas)
}

fn write_acceleration(
    f: &mut Formatter<'_>,
    status: &AccelerationStatus,
    now: WallTime,
) -> fmt::Result {
    writeln!(f, "\nAcceleration")?;
    say!(f, "  State:        {:?}", status.state)?;
    if !status.message.is_empty() {
        say!(f, "  Reason:       {}: {}", status.reason, status.message)?;
    }
    let Some(AcceleratedScaleUp {
        time,
        from,
        to,
        cause,
        dry_run,
    }) = &status.last_raise
    else {
        return say!(f, "  Scaled up:    not yet");
    };
    let (age, note) = (
        GoDuration::truncated_to_seconds(now.since(*time)),
        if *dry_run { " (dry run)" } else { "" },
    );
    say!(
        f,
        "  Scaled up:    from {from} to {to}{note}, {age} ago: {cause}"
    )
}
