//! Extracts the requested series from a pod's page. They count as that pod's, whatever their
//! labels.

use std::{collections::BTreeMap, ops::Bound};

use super::{
    page::{MAX_SERIES_PER_PAGE, SampleLine, series_limit_error, validate_points},
    plan::MetricToScrape,
    selector_index::SelectorIndex,
};
use crate::{
    model::{
        Name, WallTime,
        custom::{MetricFormula, MissingReason},
    },
    scrape::exposition::{Format, SeriesLine, TypeLine},
    store::custom::{MetricKey, SampleGroup, ScrapedMetric, SeriesPoint, SeriesRole},
};

pub struct PodPageParser<'a> {
    items: &'a [MetricToScrape],
    by_series_name: BTreeMap<Vec<u8>, SeriesUses<'a>>,
    /// Ordered by item, and then by rank.
    candidates: Vec<MetricCandidate>,
    point_count: usize,
    /// Used as the sample time. The time that the rest of the page takes varies, and would distort
    /// rates.
    first_line_at: Option<WallTime>,
}

/// The candidates that use the series of one name, as indexes into `PodPageParser::candidates`.
struct SeriesUses<'a> {
    all: Vec<usize>,
    /// Each with the role that the series has in it.
    by_selector: SelectorIndex<'a, (usize, SeriesRole)>,
    /// Whether the candidates have been told of a series since the last `# TYPE` line for them.
    is_marked_seen: bool,
}

/// One way to compute a requested metric from the series on the page.
struct MetricCandidate {
    item: usize,
    /// The order of preference among the item's candidates. The lowest is tried first.
    rank: usize,
    formula: MetricFormula,
    needs_gauge_type: bool,
    /// The `quantile` or `le` label of the first series. Series that differ in it cannot be added
    /// up.
    distribution_label: Option<(&'static str, f64)>,
    is_additive: bool,
    state: CandidateState,
}

enum CandidateState {
    Unseen,
    /// The page has had its `# TYPE` line, and no series.
    Declared,
    Seen(Vec<SeriesPoint>),
    OverLimit,
}

impl MetricCandidate {
    /// Call it when the page has a series of its name, whether or not the selector matches.
    fn mark_seen(&mut self) {
        match self.state {
            CandidateState::Unseen if self.needs_gauge_type => {}
            CandidateState::Unseen | CandidateState::Declared => {
                self.state = CandidateState::Seen(Vec::new());
            }
            CandidateState::Seen(_) | CandidateState::OverLimit => {}
        }
    }

    /// Returns whether the line's point was kept.
    fn collect_line(
        &mut self,
        line: &SampleLine,
        slot: SeriesRole,
        MetricToScrape { pod, query }: &MetricToScrape,
    ) -> bool {
        let CandidateState::Seen(points) = &mut self.state else {
            return false;
        };
        if !line.matches_selector(query.selector(), pod.as_deref()) {
            return false;
        }
        let mut point = line.to_point(slot);
        match (self.formula, line.quantile_or_le_label()) {
            (MetricFormula::Percentile(_), Some((_, bound))) if bound > f64::NEG_INFINITY => {
                point.role = SeriesRole::Bucket(bound);
            }
            (MetricFormula::Percentile(_), _) => return false,
            (MetricFormula::Latest, Some(label)) => {
                if *self.distribution_label.get_or_insert(label) != label {
                    self.is_additive = false;
                }
                // A summary's quantile is NaN while its own window holds no observation.
                if point.value.is_nan() && label.0 == "quantile" {
                    point.value = 0.0;
                }
            }
            _ => {}
        }
        points.push(point);
        true
    }

    /// Returns `None` if the page does not have this candidate's series.
    fn finish(self, arrived: Option<WallTime>) -> Option<ScrapedMetric> {
        let points = match (self.state, self.distribution_label) {
            (CandidateState::Unseen, _) => return None,
            (CandidateState::Declared, _) => Err(MissingReason::NoSeriesYet),
            (CandidateState::OverLimit, _) => Err(series_limit_error()),
            (_, Some((label, _))) if !self.is_additive => Err(MissingReason::NotAdditive(label)),
            (CandidateState::Seen(points), _) if points.is_empty() => {
                Err(MissingReason::NoMatchingSeries)
            }
            (CandidateState::Seen(points), _)
                if self.formula == MetricFormula::Mean
                    && points.iter().all(|it| it.role == points[0].role) =>
            {
                return None;
            }
            (CandidateState::Seen(points), _) => validate_points(points),
        };
        // A pod's own timestamps are ignored: its page is as fresh as the scrape.
        Some(points.map(|points| {
            vec![SampleGroup {
                container: Name::default(),
                rank: self.rank,
                formula: self.formula,
                at: arrived,
                points,
            }]
        }))
    }
}

impl<'a> PodPageParser<'a> {
    /// `items` are in order of priority.
    pub fn new(items: &'a [MetricToScrape]) -> Self {
        let mut page = Self {
            items,
            by_series_name: BTreeMap::new(),
            candidates: Vec::new(),
            point_count: 0,
            first_line_at: None,
        };
        for (item, wanted) in items.iter().enumerate() {
            for (rank, recipe) in wanted.query.pod_rules().into_iter().enumerate() {
                let needs_gauge_type = recipe.needs_gauge_type();
                for (series, slot) in recipe
                    .series
                    .into_iter()
                    .zip([SeriesRole::Value, SeriesRole::Count])
                {
                    let uses = page.by_series_name.entry(series.into());
                    let uses = uses.or_insert_with(|| SeriesUses {
                        all: Vec::new(),
                        by_selector: SelectorIndex::new(),
                        is_marked_seen: false,
                    });
                    uses.all.push(page.candidates.len());
                    (uses.by_selector)
                        .insert(wanted.query.selector(), (page.candidates.len(), slot));
                }
                page.candidates.push(MetricCandidate {
                    item,
                    rank,
                    formula: recipe.formula,
                    needs_gauge_type,
                    distribution_label: None,
                    is_additive: true,
                    state: CandidateState::Unseen,
                });
            }
        }
        page
    }

    pub fn read_line(&mut self, format: Format, line: &[u8]) {
        self.first_line_at.get_or_insert_with(WallTime::now);
        let Some(series) = SeriesLine::parse_name(line) else {
            return self.read_type_line(line);
        };
        let Some(uses) = self.by_series_name.get_mut(series.name) else {
            return;
        };
        let Some(line) = SampleLine::parse(series, format) else {
            return;
        };
        if !std::mem::replace(&mut uses.is_marked_seen, true) {
            for candidate in &uses.all {
                self.candidates[*candidate].mark_seen();
            }
        }
        // All items are about the pod whose page this is.
        let pod = self.items.first().and_then(|it| it.pod.as_deref());
        for (candidate, slot) in uses
            .by_selector
            .candidates(|key| line.series_or_pod_label(key, pod))
        {
            let candidate = &mut self.candidates[candidate];
            self.point_count +=
                usize::from(candidate.collect_line(&line, slot, &self.items[candidate.item]));
        }
        self.enforce_series_limit();
    }

    fn read_type_line(&mut self, line: &[u8]) {
        let Some(family) = TypeLine::parse(line) else {
            return;
        };
        let declared = (self.by_series_name)
            .range_mut::<[u8], _>((Bound::Included(family.name), Bound::Unbounded))
            .take_while(|(series, _)| series.starts_with(family.name))
            .filter(|(series, _)| family.declares_series(series));
        for (_, uses) in declared {
            uses.is_marked_seen = false;
            for candidate in &uses.all {
                let candidate = &mut self.candidates[*candidate];
                if matches!(candidate.state, CandidateState::Unseen)
                    && (family.is_gauge || !candidate.needs_gauge_type)
                {
                    candidate.state = CandidateState::Declared;
                }
            }
        }
    }

    /// Drops the lowest-priority metrics first, so that an ad hoc query cannot starve an HPA.
    fn enforce_series_limit(&mut self) {
        for MetricCandidate { state, .. } in self.candidates.iter_mut().rev() {
            match state {
                _ if self.point_count <= MAX_SERIES_PER_PAGE => return,
                CandidateState::Seen(points) if !points.is_empty() => {
                    self.point_count -= points.len();
                    *state = CandidateState::OverLimit;
                }
                _ => {}
            }
        }
    }

    pub fn finish(self) -> Vec<(MetricKey, ScrapedMetric)> {
        let mut found: Vec<Option<ScrapedMetric>> = self.items.iter().map(|_| None).collect();
        for candidate in self.candidates {
            let first = &mut found[candidate.item];
            if first.is_none() {
                *first = candidate.finish(self.first_line_at);
            }
        }
        let scraped = found
            .into_iter()
            .map(|it| it.unwrap_or(Err(MissingReason::NoSuchSeries)));
        self.items
            .iter()
            .map(MetricToScrape::key)
            .zip(scraped)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use std::{fmt::Write, sync::Arc};

    use super::*;
    use crate::model::{Pod, Selector, custom::MetricQuery};

    /// For each metric and selector, the formula used and the sum of the series found.
    fn read(
        text: &str,
        wanted: &[(&str, &str)],
    ) -> Vec<Result<(MetricFormula, f64), MissingReason>> {
        let pod = Arc::new(Pod {
            name: "own".into(),
            labels: [("app", "web")].into_iter().collect(),
            ..Pod::default()
        });
        let item = |(metric, selector): &(&str, &str)| MetricToScrape {
            pod: Some(pod.clone()),
            query: MetricQuery::new(metric, selector.parse().unwrap()).unwrap(),
        };
        let items: Vec<_> = wanted.iter().map(item).collect();
        let mut page = PodPageParser::new(&items);
        text.lines()
            .for_each(|line| page.read_line(Format::Text, line.as_bytes()));
        let summary = |parts: Vec<SampleGroup>| {
            (
                parts[0].formula,
                parts[0].points.iter().map(|it| it.value).sum(),
            )
        };
        page.finish()
            .into_iter()
            .map(|(_, scraped)| scraped.map(summary))
            .collect()
    }

    #[test]
    fn series_are_picked_by_name_and_selector_and_counted_once() {
        let text = r#"
            hits_total{code="200",pod="other"} 1
            hits_total{pod="other",code="200",empty=""} 1
            hits_total{code="500"} 2
            hits_created 1.7e9
            half_count 3
            broken{a="1"} 1
            broken{a="2"} NaN"#;
        for (metric, selector, expected) in [
            ("hits", "", Ok((MetricFormula::Rate, 3.0))),
            (
                "hits_per_second",
                "code=500",
                Ok((MetricFormula::Rate, 2.0)),
            ),
            ("hits", "app=web,pod=own", Ok((MetricFormula::Rate, 3.0))),
            ("hits", "pod=other", Err(MissingReason::NoMatchingSeries)),
            ("hits_total", "", Err(MissingReason::NoSuchSeries)),
            ("half_avg", "", Err(MissingReason::NoSuchSeries)),
            ("broken", "", Err(MissingReason::NotFinite)),
            ("broken", "a=1", Ok((MetricFormula::Latest, 1.0))),
        ] {
            assert_eq!(
                read(text, &[(metric, selector)]),
                [expected],
                "{metric} {selector}"
            );
        }
    }

    #[test]
    fn type_lines_tell_a_metric_without_series_from_an_unknown_name() {
        let text = "\u{feff}# TYPE text_total counter
            # TYPE open counter
            #  TYPE  \"dotted.name\"  GAUGE\r
            # TYPE wait histogram
            # TYPE pause summary
            # HELP other A help line declares nothing.
            # TYPE heap gauge
            heap_total 5";
        for metric in [
            "text",
            "open_per_second",
            "dotted.name",
            "wait_p95",
            "pause_avg",
            "heap",
        ] {
            assert_eq!(
                read(text, &[(metric, "")]),
                [Err(MissingReason::NoSeriesYet)],
                "{metric}"
            );
        }
        for metric in ["text_total", "tex", "wait", "pause_p95", "other"] {
            assert_eq!(
                read(text, &[(metric, "")]),
                [Err(MissingReason::NoSuchSeries)],
                "{metric}"
            );
        }
    }

    #[test]
    fn only_the_metric_with_too_many_series_is_dropped() {
        let mut text = String::new();
        for n in 0..MAX_SERIES_PER_PAGE {
            writeln!(text, "wide{{n=\"{n}\"}} 1").unwrap();
        }
        text += "narrow 7";
        assert_eq!(
            read(&text, &[("narrow", ""), ("wide", "")]),
            [Ok((MetricFormula::Latest, 7.0)), Err(series_limit_error())]
        );
    }

    #[test]
    fn a_sample_is_as_old_as_the_first_line_of_its_page() {
        let query = MetricQuery::new("queue", Selector::default());
        let items = [MetricToScrape {
            pod: None,
            query: query.unwrap(),
        }];
        let mut page = PodPageParser::new(&items);
        page.read_line(Format::Text, b"# HELP queue Jobs that wait.");
        let between = WallTime::now();
        page.read_line(Format::Text, b"queue 1");
        let parts = page.finish().remove(0).1.unwrap();
        assert!(parts[0].at.is_some_and(|at| at <= between));
    }
}
