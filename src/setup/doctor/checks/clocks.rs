//! Checks the skew between each node's clock and Plimsoll's.

use std::cmp::Reverse;

use super::nodes::{self, NodeTarget};
use crate::setup::doctor::{
    finding::{Finding, pluralize},
    install::InstallInfo,
    reader::{CheckResult, ClusterReader},
    shell::ShellCommand,
};

pub const NAME: &str = "clocks";
pub const DEPENDS_ON: &[&str] = nodes::DEPENDS_ON;

/// Well above the error from a slow response and a `Date` header in whole seconds.
const MAX_SKEW_SECONDS: u64 = 30;

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    Ok(Vec::from_iter(check_clock_skew(
        &NodeTarget::list(reader, install).await?,
    )))
}

fn check_clock_skew(targets: &[NodeTarget]) -> Option<Finding> {
    let mut skewed: Vec<_> = (targets.iter())
        .filter_map(|it| Some((it.name(), it.status.clock_skew_seconds?)))
        .filter(|(_, skew)| skew.unsigned_abs() > MAX_SKEW_SECONDS)
        .collect();
    skewed.sort_by_key(|(_, skew)| Reverse(skew.unsigned_abs()));
    let (worst, skew) = skewed.first()?;
    let side = if *skew > 0 { "ahead" } else { "behind" };
    let cause = format!(
        "The clock of {} differs from Plimsoll's. Usage stays right, but its timestamps do not.",
        pluralize(skewed.len(), "node")
    );
    let finding = Finding::warning("clock-skew", cause)
        .with_objects(skewed.iter().map(|(name, _)| name))
        .with_evidence(Some(format!("{worst} is {} s {side}", skew.unsigned_abs())));
    Some(finding.with_fix(
        "turn time synchronization on, on those nodes and on Plimsoll's",
        ShellCommand::new("sudo timedatectl set-ntp true"),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::setup::doctor::checks::from_json;

    #[test]
    fn the_worst_clock_comes_first() {
        let targets = [("a", 31), ("b", -30), ("c", i64::MIN)].map(|(name, skew)| {
            from_json(json!({"metadata": {"name": name}, "status": {"clockSkewSeconds": skew}}))
        });
        assert_eq!(
            check_clock_skew(&targets).unwrap().summarize_objects(),
            "c, a"
        );
    }
}
