//! Takes the wanted series from a pod's page. They are that pod's, whatever their labels say.

use std::{collections::BTreeMap, ops::Bound};

use super::{
    page::{Line, MAX_SERIES_PER_PAGE, checked, too_many_series},
    plan::Item,
};
use crate::{
    model::{
        Name, WallTime,
        custom::{Formula, Missing},
    },
    scrape::exposition::{Format, Series, TypeLine},
    store::custom::{Key, Observation, Part, Point, Slot},
};

pub struct PodPage<'a> {
    items: &'a [Item],
    /// For each series' name, the attempts that use it, and as which of their series.
    uses: BTreeMap<Vec<u8>, Vec<(usize, Slot)>>,
    /// In the order of the items, and for each item in that of its recipes.
    attempts: Vec<Attempt>,
    kept: usize,
    /// When the first line came. The time that the rest takes varies, and would distort rates.
    arrived: Option<WallTime>,
}

/// One recipe of one item.
struct Attempt {
    item: usize,
    /// The recipe's place among those of the item.
    rank: usize,
    formula: Formula,
    needs_gauge_type: bool,
    /// The quantile or the bucket of the series so far, if they are added up as they stand.
    distribution_label: Option<(&'static str, f64)>,
    is_additive: bool,
    state: State,
}

enum State {
    Unseen,
    /// The page has had its `# TYPE` line, and no series.
    Declared,
    Seen(Vec<Point>),
    OverLimit,
}

impl Attempt {
    /// Returns whether the line's point was kept.
    fn read(&mut self, line: &Line, slot: Slot, Item { pod, query }: &Item) -> bool {
        match self.state {
            State::Unseen if self.needs_gauge_type => return false,
            State::Unseen | State::Declared => self.state = State::Seen(Vec::new()),
            State::Seen(_) | State::OverLimit => {}
        }
        let State::Seen(points) = &mut self.state else {
            return false;
        };
        if !line.matches(query.selector(), pod.as_deref()) {
            return false;
        }
        let mut point = line.point(slot);
        match (self.formula, line.distribution_label()) {
            (Formula::Percentile(_), Some((_, bound))) if bound > f64::NEG_INFINITY => {
                point.slot = Slot::Bucket(bound);
            }
            (Formula::Percentile(_), _) => return false,
            (Formula::Latest, Some(label)) => {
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

    /// `None` if the page does not have the recipe's series.
    fn finish(self, arrived: Option<WallTime>) -> Option<Observation> {
        let points = match (self.state, self.distribution_label) {
            (State::Unseen, _) => return None,
            (State::Declared, _) => Err(Missing::NoSeriesYet),
            (State::OverLimit, _) => Err(too_many_series()),
            (_, Some((label, _))) if !self.is_additive => Err(Missing::NotAdditive(label)),
            (State::Seen(points), _) if points.is_empty() => Err(Missing::NoMatchingSeries),
            (State::Seen(points), _)
                if self.formula == Formula::Mean
                    && points.iter().all(|it| it.slot == points[0].slot) =>
            {
                return None;
            }
            (State::Seen(points), _) => checked(points),
        };
        // A pod's own timestamps are ignored: its page is as fresh as the scrape.
        Some(points.map(|points| {
            vec![Part {
                name: Name::default(),
                rank: self.rank,
                formula: self.formula,
                at: arrived,
                points,
            }]
        }))
    }
}

impl<'a> PodPage<'a> {
    /// `items` are in order of importance.
    pub fn new(items: &'a [Item]) -> Self {
        let mut page = Self {
            items,
            uses: BTreeMap::new(),
            attempts: Vec::new(),
            kept: 0,
            arrived: None,
        };
        for (item, wanted) in items.iter().enumerate() {
            for (rank, recipe) in wanted.query.pod_recipes().into_iter().enumerate() {
                let needs_gauge_type = recipe.needs_gauge_type();
                for (series, slot) in recipe.series.into_iter().zip([Slot::Value, Slot::Count]) {
                    page.uses
                        .entry(series.into())
                        .or_default()
                        .push((page.attempts.len(), slot));
                }
                page.attempts.push(Attempt {
                    item,
                    rank,
                    formula: recipe.formula,
                    needs_gauge_type,
                    distribution_label: None,
                    is_additive: true,
                    state: State::Unseen,
                });
            }
        }
        page
    }

    pub fn read_line(&mut self, format: Format, line: &[u8]) {
        self.arrived.get_or_insert_with(WallTime::now);
        let Some(series) = Series::start(line) else {
            return self.read_comment(line);
        };
        let Some(uses) = self.uses.get(series.name) else {
            return;
        };
        let Some(line) = Line::read(series, format) else {
            return;
        };
        for (attempt, slot) in uses {
            let attempt = &mut self.attempts[*attempt];
            self.kept += usize::from(attempt.read(&line, *slot, &self.items[attempt.item]));
        }
        self.shed();
    }

    fn read_comment(&mut self, line: &[u8]) {
        let Some(family) = TypeLine::parse(line) else {
            return;
        };
        let declared = (self.uses)
            .range::<[u8], _>((Bound::Included(family.name), Bound::Unbounded))
            .take_while(|(series, _)| series.starts_with(family.name))
            .filter(|(series, _)| family.declares(series));
        for (attempt, _) in declared.flat_map(|(_, uses)| uses) {
            let attempt = &mut self.attempts[*attempt];
            if matches!(attempt.state, State::Unseen)
                && (family.is_gauge || !attempt.needs_gauge_type)
            {
                attempt.state = State::Declared;
            }
        }
    }

    /// Over the limit, the least important metric goes, so that a query cannot starve an HPA.
    fn shed(&mut self) {
        for Attempt { state, .. } in self.attempts.iter_mut().rev() {
            match state {
                _ if self.kept <= MAX_SERIES_PER_PAGE => return,
                State::Seen(points) if !points.is_empty() => {
                    self.kept -= points.len();
                    *state = State::OverLimit;
                }
                _ => {}
            }
        }
    }

    pub fn finish(self) -> Vec<(Key, Observation)> {
        let mut found: Vec<Option<Observation>> = self.items.iter().map(|_| None).collect();
        for attempt in self.attempts {
            let first = &mut found[attempt.item];
            if first.is_none() {
                *first = attempt.finish(self.arrived);
            }
        }
        let observations = found
            .into_iter()
            .map(|it| it.unwrap_or(Err(Missing::NoSuchSeries)));
        self.items.iter().map(Item::key).zip(observations).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::{fmt::Write, sync::Arc};

    use super::*;
    use crate::model::{Pod, Selector, custom::Query};

    /// For each metric and selector, the formula used and the sum of the series found.
    fn read(text: &str, wanted: &[(&str, &str)]) -> Vec<Result<(Formula, f64), Missing>> {
        let pod = Arc::new(Pod {
            name: "own".into(),
            labels: [("app", "web")].into_iter().collect(),
            ..Pod::default()
        });
        let item = |(metric, selector): &(&str, &str)| Item {
            pod: Some(pod.clone()),
            query: Query::new(metric, selector.parse().unwrap()).unwrap(),
        };
        let items: Vec<_> = wanted.iter().map(item).collect();
        let mut page = PodPage::new(&items);
        text.lines()
            .for_each(|line| page.read_line(Format::Text, line.as_bytes()));
        let summary = |parts: Vec<Part>| {
            (
                parts[0].formula,
                parts[0].points.iter().map(|it| it.value).sum(),
            )
        };
        page.finish()
            .into_iter()
            .map(|(_, observation)| observation.map(summary))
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
            ("hits", "", Ok((Formula::Rate, 3.0))),
            ("hits_per_second", "code=500", Ok((Formula::Rate, 2.0))),
            ("hits", "app=web,pod=own", Ok((Formula::Rate, 3.0))),
            ("hits", "pod=other", Err(Missing::NoMatchingSeries)),
            ("hits_total", "", Err(Missing::NoSuchSeries)),
            ("half_avg", "", Err(Missing::NoSuchSeries)),
            ("broken", "", Err(Missing::NotFinite)),
            ("broken", "a=1", Ok((Formula::Latest, 1.0))),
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
                [Err(Missing::NoSeriesYet)],
                "{metric}"
            );
        }
        for metric in ["text_total", "tex", "wait", "pause_p95", "other"] {
            assert_eq!(
                read(text, &[(metric, "")]),
                [Err(Missing::NoSuchSeries)],
                "{metric}"
            );
        }
    }

    #[test]
    fn a_metric_with_too_many_series_costs_only_itself() {
        let mut text = String::new();
        for n in 0..MAX_SERIES_PER_PAGE {
            writeln!(text, "wide{{n=\"{n}\"}} 1").unwrap();
        }
        text += "narrow 7";
        assert_eq!(
            read(&text, &[("narrow", ""), ("wide", "")]),
            [Ok((Formula::Latest, 7.0)), Err(too_many_series())]
        );
    }

    #[test]
    fn a_sample_is_as_old_as_the_first_line_of_its_page() {
        let query = Query::new("queue", Selector::default());
        let items = [Item {
            pod: None,
            query: query.unwrap(),
        }];
        let mut page = PodPage::new(&items);
        page.read_line(Format::Text, b"# HELP queue Jobs that wait.");
        let between = WallTime::now();
        page.read_line(Format::Text, b"queue 1");
        let parts = page.finish().remove(0).1.unwrap();
        assert!(parts[0].at.is_some_and(|at| at <= between));
    }
}
