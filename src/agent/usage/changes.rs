//! Picks from each second's report what one replica of the server has yet to hear.

use std::collections::{BTreeSet, HashMap};

use crate::{
    model::ContainerId,
    usage_protocol::{ContainerReport, FULL_REPORT_PERIOD, UsageReport},
};

/// A fifth of the HPA's tolerance.
const MIN_CHANGE_PERCENT: u64 = 2;

#[derive(Default)]
pub struct ChangeFilter {
    /// Millicores and bytes, by container.
    sent: HashMap<u64, [u64; 2]>,
    /// Which multiple of the period the last full report was in.
    last_full_period: Option<u128>,
}

impl ChangeFilter {
    /// `None` if there is nothing to send. Every node sends its full report in the same second, so
    /// that the server wakes once for them all.
    pub fn next_report(
        &mut self,
        all: &UsageReport,
        watched: &BTreeSet<ContainerId>,
    ) -> Option<UsageReport> {
        let period =
            u128::from(all.unix_milliseconds.unsigned_abs()) / FULL_REPORT_PERIOD.as_millis();
        let is_full = self.last_full_period.replace(period) != Some(period);
        if is_full {
            self.sent.clear();
        }
        let is_watched = |id: u64| {
            id.try_into()
                .is_ok_and(|id| watched.contains(&ContainerId(id)))
        };
        let mut containers = Vec::new();
        for container in all.containers.iter().filter(|it| is_watched(it.id)) {
            let now = values(container);
            let has_moved = |before: &[u64; 2]| {
                (before.iter().zip(now))
                    .any(|(before, now)| before.abs_diff(now) > before / 100 * MIN_CHANGE_PERCENT)
            };
            if self.sent.get(&container.id).is_none_or(has_moved) {
                self.sent.insert(container.id, now);
                containers.push(*container);
            }
        }
        (is_full || !containers.is_empty()).then(|| UsageReport {
            unix_milliseconds: all.unix_milliseconds,
            containers,
            without_cgroup: (all.without_cgroup.iter().copied())
                .filter(|id| is_watched(*id))
                .collect(),
            error: all.error.clone(),
        })
    }
}

/// The HPA rounds CPU up to whole millicores, so a smaller change is none.
fn values(container: &ContainerReport) -> [u64; 2] {
    let nanoseconds_per_millicore = u64::from(container.window_milliseconds.max(1)) * 1000;
    [
        container
            .cpu_nanoseconds_in_window
            .div_ceil(nanoseconds_per_millicore),
        container.working_set_bytes,
    ]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn between_full_reports_only_what_is_watched_and_has_moved_is_sent() {
        let watched = [ContainerId(1.try_into().unwrap())].into();
        let mut filter = ChangeFilter::default();
        for (second, millicores, bytes, is_sent) in [
            (0, 500, 1000, true),
            (1, 510, 1020, false),
            (2, 511, 1000, true),
            (3, 511, 1021, true),
            (4, 511, 1021, false),
            (5, 511, 1021, true),
        ] {
            let container = |id| ContainerReport {
                id,
                cpu_nanoseconds: 0,
                cpu_nanoseconds_in_window: millicores * 15_000_000,
                window_milliseconds: 15_000,
                working_set_bytes: bytes,
            };
            let all = UsageReport {
                unix_milliseconds: second * 1000,
                containers: vec![container(1), container(2)],
                ..UsageReport::default()
            };
            let sent = filter.next_report(&all, &watched).map(|it| it.containers);
            assert_eq!(sent, is_sent.then(|| vec![container(1)]), "second {second}");
        }
    }
}
