//! Do the nodes' clocks agree with Plimsoll's?

use std::cmp::Reverse;

use super::nodes::{self, Target};
use crate::setup::doctor::{
    finding::{Finding, count},
    install::Install,
    probe::{Fact, Probe},
    shell::Command,
};

pub const NAME: &str = "clocks";
pub const NEEDS: &[&str] = nodes::NEEDS;

/// Well above what a slow reply and a `Date` in whole seconds can add up to.
const TOLERATED_SECONDS: u64 = 30;

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    Ok(Vec::from_iter(judge(&Target::list(probe, install).await?)))
}

fn judge(targets: &[Target]) -> Option<Finding> {
    let mut skewed: Vec<_> = (targets.iter())
        .filter_map(|it| Some((it.name(), it.status.clock_skew_seconds?)))
        .filter(|(_, skew)| skew.unsigned_abs() > TOLERATED_SECONDS)
        .collect();
    skewed.sort_by_key(|(_, skew)| Reverse(skew.unsigned_abs()));
    let (worst, skew) = skewed.first()?;
    let side = if *skew > 0 { "ahead" } else { "behind" };
    let cause = format!(
        "The clock of {} differs from Plimsoll's. Usage stays right, but its timestamps do not.",
        count(skewed.len(), "node")
    );
    let finding = Finding::warning("clock-skew", cause)
        .objects(skewed.iter().map(|(name, _)| name))
        .evidence(Some(format!("{worst} is {} s {side}", skew.unsigned_abs())));
    Some(finding.fix(
        "turn time synchronization on, on those nodes and on Plimsoll's",
        Command::new("sudo timedatectl set-ntp true"),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{super::object, *};

    #[test]
    fn the_worst_clock_comes_first() {
        let targets = [("a", 31), ("b", -30), ("c", i64::MIN)].map(|(name, skew)| {
            object(json!({"metadata": {"name": name}, "status": {"clockSkewSeconds": skew}}))
        });
        assert_eq!(judge(&targets).unwrap().some_objects(), "c, a");
    }
}
