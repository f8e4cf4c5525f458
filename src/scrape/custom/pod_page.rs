//! Takes the wanted series from a pod's page. They are that pod's, whatever their labels say.

use std::collections::BTreeMap;

use super::{
    page::{Line, MAX_SERIES_PER_PAGE, checked, too_many_series},
    plan::Item,
};
use crate::{
    model::{
        Name, WallTime,
        custom::{Formula, Missing},
    },
    scrape::exposition::{Format, Series},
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
    formula: Formula,
    state: State,
}

enum State {
    Unseen,
    Seen(Vec<Point>),
    OverLimit,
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
            for recipe in wanted.query.pod_recipes() {
                for (series, slot) in recipe.series.into_iter().zip([Slot::Value, Slot::Count]) {
                    page.uses
                        .entry(series.into())
                        .or_default()
                        .push((page.attempts.len(), slot));
                }
                page.attempts.push(Attempt {
                    item,
                    formula: recipe.formula,
                    state: State::Unseen,
                });
            }
        }
        page
    }

    pub fn read_line(&mut self, format: Format, line: &[u8]) {
        self.arrived.get_or_insert_with(WallTime::now);
        let Some(series) = Series::start(line) else {
            return;
        };
        let Some(uses) = self.uses.get(series.name) else {
            return;
        };
        let Some(line) = Line::read(series, format) else {
            return;
        };
        for (attempt, slot) in uses {
            let Attempt {
                item,
                formula,
                state,
            } = &mut self.attempts[*attempt];
            let slot = match formula {
                Formula::Percentile(_) => {
                    let bound = line.label("le").and_then(|it| it.parse().ok());
                    bound
                        .filter(|it: &f64| *it > f64::NEG_INFINITY)
                        .map(Slot::Bucket)
                }
                _ => Some(*slot),
            };
            if matches!(state, State::Unseen) {
                *state = State::Seen(Vec::new());
            }
            let Item { pod, query } = &self.items[*item];
            if let (State::Seen(points), Some(slot)) = (state, slot)
                && line.matches(query.selector(), pod.as_deref())
            {
                points.push(line.point(slot));
                self.kept += 1;
            }
        }
        self.shed();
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
        for Attempt {
            item,
            formula,
            state,
        } in self.attempts
        {
            let points = match state {
                State::Unseen => continue,
                State::OverLimit => Err(too_many_series()),
                State::Seen(points) if points.is_empty() => Err(Missing::NoMatchingSeries),
                State::Seen(points)
                    if formula == Formula::Mean
                        && points.iter().all(|it| it.slot == points[0].slot) =>
                {
                    continue;
                }
                State::Seen(points) => checked(points),
            };
            // A pod's own timestamps are ignored: its page is as fresh as the scrape.
            let part = |points| {
                vec![Part {
                    name: Name::default(),
                    formula,
                    at: self.arrived,
                    points,
                }]
            };
            found[item].get_or_insert(points.map(part));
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
            hits 1000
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
