//! Extracts the requested series from a kubelet's `/metrics/cadvisor`.
//!
//! cAdvisor has series for each container, for the pod's sandbox, and for the pod as a whole. Only
//! the containers' series count, except for network metrics, which the whole pod shares.

use std::collections::{BTreeMap, HashMap};

use super::{
    page::{MAX_SERIES_PER_PAGE, SampleLine, series_limit_error, validate_points},
    plan::MetricToScrape,
};
use crate::{
    model::{
        Name, Pod, WallTime,
        custom::{MetricFormula, MissingReason},
    },
    scrape::exposition::{Format, SampleTime, SeriesLine},
    store::custom::{MetricKey, SampleGroup, ScrapedMetric, SeriesPoint, SeriesRole},
};

/// Both are empty for the node.
type NamespacedPodName<'a> = (&'a str, &'a str);

/// cAdvisor writes these only for a container with a CPU limit. Any other is never throttled.
const CFS_PREFIX: &str = "container_cpu_cfs_";
/// Every container that cAdvisor knows has this.
const CPU_USAGE: &str = "container_cpu_usage_seconds_total";

pub struct CadvisorPageParser<'a> {
    items: &'a [MetricToScrape],
    /// Indexes into `items`, by series name and pod.
    items_by_series: BTreeMap<Vec<u8>, HashMap<NamespacedPodName<'a>, Vec<usize>>>,
    found: Vec<CollectedSeries>,
    /// For each item of a CFS counter, a zero for each container on the page.
    unthrottled: HashMap<usize, CollectedSeries>,
}

struct CollectedSeries {
    formula: MetricFormula,
    was_seen: bool,
    /// By container, the best cgroup so far. Shared series are under the empty name.
    cgroups: BTreeMap<Name, CgroupSamples>,
}

struct CgroupSamples {
    id: String,
    rank: CgroupPriority,
    points: Vec<SeriesPoint>,
}

/// A sandbox takes priority. Otherwise the newer sample does, since it is from the current run.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CgroupPriority {
    is_sandbox: bool,
    at: Option<WallTime>,
}

impl<'a> CadvisorPageParser<'a> {
    pub fn new(items: &'a [MetricToScrape]) -> Self {
        let mut page = Self {
            items,
            items_by_series: BTreeMap::new(),
            found: Vec::new(),
            unthrottled: HashMap::new(),
        };
        for (at, item) in items.iter().enumerate() {
            let recipe = item.query.cadvisor_rule();
            let formula = recipe
                .as_ref()
                .map_or(MetricFormula::Latest, |recipe| recipe.formula);
            page.found.push(CollectedSeries::new(formula));
            let owner = item
                .pod
                .as_ref()
                .map_or(("", ""), |pod| (&pod.namespace, &pod.name));
            let mut names = recipe.map(|recipe| recipe.series).unwrap_or_default();
            if item.pod.is_some() && names.iter().any(|it| it.starts_with(CFS_PREFIX)) {
                page.unthrottled.insert(at, CollectedSeries::new(formula));
                names.push(CPU_USAGE.into());
            }
            for series in names {
                page.items_by_series
                    .entry(series.into())
                    .or_default()
                    .entry(owner)
                    .or_default()
                    .push(at);
            }
        }
        page
    }

    pub fn read_line(&mut self, format: Format, line: &[u8]) {
        let Some(series) = SeriesLine::parse_name(line) else {
            return;
        };
        let Some(owners) = self.items_by_series.get(series.name) else {
            return;
        };
        let is_shared = series.name.starts_with(b"container_network_");
        let is_cpu_usage = series.name == CPU_USAGE.as_bytes();
        let Some(line) = SampleLine::parse(series, format) else {
            return;
        };
        let label = |key| line.label(key).unwrap_or_default();
        let at = match line.sample.at {
            SampleTime::At(at) => Some(at),
            SampleTime::Absent => None,
            SampleTime::OutOfRange => return,
        };
        let is_sandbox = label("container") == "POD"
            || label("container").is_empty() && !label("name").is_empty();
        for item in owners
            .get(&(label("namespace"), label("pod")))
            .into_iter()
            .flatten()
        {
            let MetricToScrape { pod, query } = &self.items[*item];
            let part = match pod {
                None => (label("id") == "/").then(Name::default),
                Some(pod) => sample_group_name(pod, label("container"), is_shared, at),
            };
            let Some(part) = part else { continue };
            let mut point = line.to_point(SeriesRole::Value);
            let found = match self.unthrottled.get_mut(item) {
                Some(zeros) if is_cpu_usage => {
                    point.value = 0.0;
                    zeros
                }
                _ => &mut self.found[*item],
            };
            found.was_seen = true;
            if line.matches_selector(query.selector(), pod.as_deref()) {
                found.add(part, label("id"), CgroupPriority { is_sandbox, at }, point);
            }
        }
    }

    pub fn finish(mut self) -> Vec<(MetricKey, ScrapedMetric)> {
        for (item, zeros) in self.unthrottled {
            if self.found[item].cgroups.is_empty() && !zeros.cgroups.is_empty() {
                self.found[item] = zeros;
            }
        }
        self.items
            .iter()
            .map(MetricToScrape::key)
            .zip(
                self.found
                    .into_iter()
                    .map(CollectedSeries::into_scraped_metric),
            )
            .collect()
    }
}

/// Returns `None` if the series does not count. A sample from before the pod or the container
/// started belongs to an earlier one with the same name.
fn sample_group_name(
    pod: &Pod,
    container: &str,
    is_shared: bool,
    at: Option<WallTime>,
) -> Option<Name> {
    let (name, began) = if is_shared {
        (Name::default(), pod.start_time)
    } else {
        let container = pod
            .running_containers
            .iter()
            .find(|it| *it.name == *container)?;
        (container.name.clone(), container.started)
    };
    at.zip(began)
        .is_none_or(|(at, began)| at >= began)
        .then_some(name)
}

impl CollectedSeries {
    fn new(formula: MetricFormula) -> Self {
        Self {
            formula,
            was_seen: false,
            cgroups: BTreeMap::new(),
        }
    }

    fn add(&mut self, part: Name, id: &str, rank: CgroupPriority, point: SeriesPoint) {
        let fresh = || CgroupSamples {
            id: id.to_owned(),
            rank,
            points: Vec::new(),
        };
        let best = self.cgroups.entry(part).or_insert_with(fresh);
        if best.id != id && rank > best.rank {
            *best = fresh();
        }
        if best.id == id && best.points.len() <= MAX_SERIES_PER_PAGE {
            best.points.push(point);
        }
    }

    fn into_scraped_metric(self) -> ScrapedMetric {
        if self.cgroups.is_empty() {
            return Err(if self.was_seen {
                MissingReason::NoMatchingSeries
            } else {
                MissingReason::NoSuchSeries
            });
        }
        let part = |(name, cgroup): (Name, CgroupSamples)| {
            if cgroup.points.len() > MAX_SERIES_PER_PAGE {
                return Err(series_limit_error());
            }
            Ok(SampleGroup {
                container: name,
                rank: 0,
                formula: self.formula,
                at: cgroup.rank.at,
                points: validate_points(cgroup.points)?,
            })
        };
        self.cgroups.into_iter().map(part).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{RunningContainer, Selector, custom::MetricQuery};

    /// The sum that `metric` gets from rows of `series`, each a container, a name, an id, a value and a time.
    fn sum(metric: &str, series: &str, of_pod: bool) -> f64 {
        let running = ["app", "proxy"]
            .map(|name| RunningContainer {
                id: None,
                name: name.into(),
                started: None,
            })
            .into();
        let pod = Arc::new(Pod {
            namespace: "a".into(),
            name: "p".into(),
            running_containers: running,
            ..Pod::default()
        });
        let items = [MetricToScrape {
            pod: of_pod.then_some(pod),
            query: MetricQuery::new(metric, Selector::default()).unwrap(),
        }];
        let mut page = CadvisorPageParser::new(&items);
        for (pod, container, name, id, value, at) in [
            ("", "", "", "/", 10_000, 5),
            ("", "", "", "/kubepods", 20_000, 5),
            ("p", "", "", "/pod", 1000, 9),
            ("p", "", "pause", "/pod/sandbox", 100, 5),
            ("p", "app", "x", "/pod/old-run", 50, 4),
            ("p", "app", "y", "/pod/app", 1, 5),
            ("p", "proxy", "z", "/pod/proxy", 2, 6),
            ("p", "finished", "w", "/pod/init", 70, 5),
            ("q", "app", "v", "/other/app", 300, 5),
        ] {
            let namespace = if pod.is_empty() { "" } else { "a" };
            let labels = format!(
                r#"container="{container}",id="{id}",name="{name}",namespace="{namespace}",pod="{pod}""#
            );
            page.read_line(
                Format::Text,
                format!("{series}{{{labels}}} {value} {at}").as_bytes(),
            );
        }
        let parts = page.finish().remove(0).1.unwrap();
        parts
            .iter()
            .flat_map(|part| &part.points)
            .map(|point| point.value)
            .sum()
    }

    #[test]
    #[expect(clippy::float_cmp, reason = "sums of small integers")]
    fn nothing_is_counted_twice() {
        assert_eq!(sum("memory_rss", "container_memory_rss", true), 3.0);
        assert_eq!(
            sum("cpu_usage", "container_cpu_usage_seconds_total", false),
            10_000.0
        );
        assert_eq!(
            sum(
                "network_receive_bytes_per_second",
                "container_network_receive_bytes_total",
                true
            ),
            100.0
        );
    }

    #[test]
    #[expect(clippy::float_cmp, reason = "sums of small integers")]
    fn a_pod_without_a_cpu_limit_is_never_throttled() {
        let metric = "cpu_cfs_throttled_periods";
        assert_eq!(sum(metric, "container_cpu_usage_seconds_total", true), 0.0);
        assert_eq!(
            sum(metric, "container_cpu_cfs_throttled_periods_total", true),
            3.0
        );
    }

    #[test]
    fn a_series_that_the_kubelet_has_dropped_is_missing_and_not_zero() {
        for metric in ["cpu_load_average_10s", "tasks_state"] {
            let items = [MetricToScrape {
                pod: None,
                query: MetricQuery::new(metric, Selector::default()).unwrap(),
            }];
            let mut page = CadvisorPageParser::new(&items);
            page.read_line(Format::Text, br#"container_threads{id="/"} 7 5"#);
            let missing = page.finish().remove(0).1.err();
            assert_eq!(missing, Some(MissingReason::NoSuchSeries), "{metric}");
        }
    }
}
