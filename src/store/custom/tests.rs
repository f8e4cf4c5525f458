use super::*;
use crate::model::{
    Cause, Name, Phase, Pod, Readiness, RunningContainer, Selector,
    custom::{EndpointSource, Formula, Kind, Missing, PodEndpoint, Query, Scheme},
};

const PERIOD: Duration = Duration::from_secs(5);
const WINDOW: Duration = Duration::from_secs(20);
const INFINITY: f64 = f64::INFINITY;

fn feed_at(port: u16) -> Arc<Feed> {
    let endpoint = PodEndpoint {
        scheme: Scheme::Http,
        port,
        path: "/metrics".into(),
        is_guess: false,
        source: EndpointSource::Pod,
    };
    Arc::new(Feed::new(Arc::default(), endpoint))
}

/// Pods with one page each, scraped together every 5 s for one metric.
struct Scene {
    store: CustomStore,
    pods: Vec<Arc<Pod>>,
    feeds: Vec<Arc<Feed>>,
    query: Arc<Query>,
    now: Instant,
}

impl Scene {
    /// One pod for each entry, which has been Ready for that many seconds, or is not Ready.
    fn new(ready_for: &[Option<i64>]) -> Self {
        let pod = |(n, ready_for): (usize, &Option<i64>)| {
            let since = (jiff::Timestamp::now()
                - jiff::SignedDuration::from_secs(ready_for.unwrap_or(0)))
            .into();
            Arc::new(Pod {
                name: (*format!("p{n}")).into(),
                uid: (*n.to_string()).into(),
                node: Some("n".into()),
                phase: Phase::Running,
                readiness: Some(Readiness {
                    is_ready: Some(ready_for.is_some()),
                    since,
                }),
                ..Pod::default()
            })
        };
        let pods: Vec<_> = ready_for.iter().enumerate().map(pod).collect();
        let feeds: Vec<Arc<Feed>> = pods.iter().map(|_| feed_at(80)).collect();
        let store = CustomStore::default();
        let by_pod = pods
            .iter()
            .zip(&feeds)
            .map(|(pod, feed)| (pod.uid.clone(), Ok(vec![feed.clone()])));
        store.set_feeds(Feeds {
            pods: by_pod.collect(),
            ..Feeds::default()
        });
        Self {
            store,
            pods,
            feeds,
            query: Query::new("m", Selector::default()).unwrap(),
            now: Instant::now(),
        }
    }

    fn of_one() -> Self {
        Self::new(&[Some(900)])
    }

    /// Each pod's page is a list of series id, slot and value. An empty one lacks the metric.
    fn scrape(&mut self, formula: Formula, pages: &[&[(u64, Slot, f64)]]) {
        self.now += PERIOD;
        for ((pod, feed), page) in self.pods.iter().zip(&self.feeds).zip(pages) {
            self.publish(pod, feed, formula, page);
        }
    }

    fn publish(&self, pod: &Pod, feed: &Feed, formula: Formula, page: &[(u64, Slot, f64)]) {
        let point = |&(series, slot, value)| Point {
            series,
            slot,
            value,
        };
        let part = Part {
            name: Name::default(),
            rank: usize::from(formula != Formula::Latest),
            formula,
            at: None,
            points: page.iter().map(point).collect(),
        };
        let observation = if page.is_empty() {
            Err(Missing::NoSuchSeries)
        } else {
            Ok(vec![part])
        };
        let key = Key {
            pod: Some(pod.uid.clone()),
            query: self.query.clone(),
        };
        let timing = Timing {
            now: self.now,
            max_age: PERIOD * 3,
            keep: WINDOW,
        };
        (self.store).publish_pod_page(pod, feed, vec![(key, observation)], timing);
    }

    fn of_one_with_two_pages() -> Self {
        let mut scene = Self::of_one();
        scene.feeds.push(feed_at(81));
        scene.store.set_feeds(Feeds {
            pods: [(scene.pods[0].uid.clone(), Ok(scene.feeds.clone()))].into(),
            ..Feeds::default()
        });
        scene
    }

    fn counters(&mut self, values: &[(u64, f64)]) -> Result<f64, Missing> {
        let page: Vec<_> = values
            .iter()
            .map(|&(series, value)| (series, Slot::Value, value))
            .collect();
        self.scrape(Formula::Rate, &[&page]);
        self.read(Kind::Pod)
    }

    /// To three decimals.
    fn read(&self, kind: Kind) -> Result<f64, Missing> {
        let value = self.store.view(WINDOW, self.now, WallTime::now()).value(
            kind,
            "",
            &self.pods,
            &self.query,
        )?;
        Ok((value.number * 1e3).round() / 1e3)
    }
}

#[test]
fn a_rate_starts_with_the_second_sample_and_covers_at_most_the_window() {
    let mut scene = Scene::of_one();
    assert_eq!(scene.counters(&[(1, 1000.0)]), Err(Missing::WarmingUp));
    assert_eq!(scene.counters(&[(1, 1100.0)]), Ok(20.0));
    let idle: Vec<_> = (0..4)
        .map(|_| scene.counters(&[(1, 1100.0)]).unwrap())
        .collect();
    assert_eq!(idle, [10.0, 6.667, 5.0, 0.0]);
}

#[test]
fn a_rate_survives_a_reset_and_series_that_come_and_go() {
    let mut scene = Scene::of_one();
    scene
        .counters(&[(1, 9000.0), (2, 500.0), (3, 77.0)])
        .unwrap_err();
    assert_eq!(
        scene.counters(&[(1, 9005.0), (2, 505.0), (3, 77.0)]),
        Ok(2.0)
    );
    assert_eq!(scene.counters(&[(1, 5.0), (2, 510.0)]), Ok(2.0));
    assert_eq!(
        scene.counters(&[(1, 10.0), (2, 515.0), (3, 77.0), (4, 1e9)]),
        Ok(2.0)
    );
    assert_eq!(scene.counters(&[(5, 1.0)]), Err(Missing::WarmingUp));
}

#[test]
fn a_value_outlives_a_failed_scrape_and_then_gives_way_to_the_fault() {
    let mut scene = Scene::of_one();
    scene.scrape(
        Formula::Latest,
        &[&[(1, Slot::Value, 3.0), (2, Slot::Value, 4.0)]],
    );
    let fault = Cause::Refused.because("");
    scene.feeds[0].fail(fault.clone());
    scene.now += PERIOD * 3;
    assert_eq!(scene.read(Kind::Pod), Ok(7.0));
    scene.now += PERIOD;
    assert_eq!(
        scene.read(Kind::Pod),
        Err(Missing::Failed {
            fault,
            had_series: true
        })
    );
    assert!(scene.read(Kind::Namespace).is_err());
}

#[test]
fn a_pod_that_has_never_answered_holds_a_sum_back() {
    let mut scene = Scene::new(&[Some(900); 2]);
    scene.scrape(Formula::Latest, &[&[(1, Slot::Value, 7.0)]]);
    scene.feeds[1].fail(Cause::HttpError.because(500));
    assert!(scene.read(Kind::Namespace).unwrap_err().root().is_failure());
}

#[test]
fn a_failing_page_hides_only_the_series_that_it_gave() {
    let mut scene = Scene::of_one_with_two_pages();
    let gauge: &[_] = &[(1, Slot::Value, 7.0)];
    scene.scrape(Formula::Latest, &[gauge]);
    scene.feeds[1].fail(Cause::Refused.because(""));
    assert_eq!(scene.read(Kind::Pod), Ok(7.0));

    scene.publish(
        &scene.pods[0],
        &scene.feeds[1],
        Formula::Latest,
        &[(2, Slot::Value, 1.0)],
    );
    assert_eq!(scene.read(Kind::Pod), Ok(8.0));
    scene.feeds[1].fail(Cause::Refused.because(""));
    (0..4).for_each(|_| scene.scrape(Formula::Latest, &[gauge]));
    assert!(scene.read(Kind::Pod).unwrap_err().is_failure());
}

#[test]
fn a_rate_is_never_counted_twice_while_a_page_that_repeats_it_comes_and_goes() {
    let mut scene = Scene::of_one_with_two_pages();
    let mut rates = Vec::new();
    for round in 0..14 {
        scene.now += PERIOD;
        let count = f64::from(round) * 5.0;
        let series = [(1, Slot::Value, count * 10.0), (2, Slot::Value, count)];
        scene.publish(&scene.pods[0], &scene.feeds[1], Formula::Rate, &series);
        if (3..7).contains(&round) {
            scene.publish(&scene.pods[0], &scene.feeds[0], Formula::Rate, &series[..1]);
        } else {
            scene.feeds[0].fail(Cause::Refused.because(""));
        }
        rates.push(scene.read(Kind::Pod).ok());
    }
    // Each page needs a second sample for its first rate.
    let expected = (0..14).map(|round| (![0, 3].contains(&round)).then_some(11.0));
    assert_eq!(rates, expected.collect::<Vec<_>>());
}

#[test]
fn a_counter_that_vanishes_is_zero_only_after_a_restart() {
    let mut scene = Scene::of_one();
    scene.counters(&[(1, 5.0)]).unwrap_err();
    assert!(matches!(
        scene.counters(&[]),
        Err(Missing::SeriesGone { .. })
    ));

    Arc::make_mut(&mut scene.pods[0]).running = [RunningContainer {
        name: "app".into(),
        started: Some(WallTime::now() + PERIOD),
    }]
    .into();
    assert_eq!(scene.counters(&[]), Ok(0.0));
    scene.now += PERIOD * 4;
    assert_eq!(scene.read(Kind::Pod), Err(Missing::Stale));
}

#[test]
fn a_sum_skips_unready_and_new_pods_but_never_a_settled_one() {
    let gauge: &[_] = &[(1, Slot::Value, 10.0)];
    let mut scene = Scene::new(&[Some(900), Some(900), None, Some(2)]);
    scene.scrape(Formula::Latest, &[gauge, gauge, gauge, &[]]);
    assert_eq!(scene.read(Kind::Deployment), Ok(20.0));

    scene.scrape(Formula::Latest, &[gauge, &[], gauge, gauge]);
    assert_eq!(
        scene.read(Kind::Deployment).unwrap_err().to_string(),
        "pod p1: its page had that series, and has stopped listing it"
    );
    assert_eq!(scene.read(Kind::Namespace), Ok(20.0));
}

fn histograms(formula: Formula, pods: [&[(Slot, f64)]; 2]) -> Result<f64, Missing> {
    let mut scene = Scene::new(&[Some(900); 2]);
    for factor in [1.0, 2.0] {
        let pages = pods.map(|slots| {
            (0..)
                .zip(slots)
                .map(|(id, (slot, value))| (id, *slot, value * factor))
                .collect::<Vec<_>>()
        });
        scene.scrape(formula, &[&pages[0], &pages[1]]);
    }
    scene.read(Kind::Service)
}

#[test]
fn buckets_are_merged_before_the_percentile_is_taken() {
    let buckets =
        |counts: [(f64, f64); 3]| counts.map(|(bound, count)| (Slot::Bucket(bound), count));
    let fast = buckets([(1.0, 90.0), (2.0, 90.0), (INFINITY, 90.0)]);
    let slow = buckets([(1.0, 0.0), (2.0, 10.0), (INFINITY, 10.0)]);
    assert_eq!(histograms(Formula::Percentile(95), [&fast, &slow]), Ok(1.5));
    assert_eq!(
        histograms(Formula::Percentile(50), [&fast, &slow]),
        Ok(0.556)
    );

    let other_bounds = buckets([(0.5, 0.0), (4.0, 0.0), (INFINITY, 10.0)]);
    assert_eq!(
        histograms(Formula::Percentile(50), [&fast, &other_bounds]),
        Ok(0.556)
    );
    assert_eq!(
        histograms(Formula::Percentile(99), [&fast, &other_bounds]),
        Ok(4.0)
    );

    let idle = buckets([(1.0, 0.0), (2.0, 0.0), (INFINITY, 0.0)]);
    assert_eq!(histograms(Formula::Percentile(50), [&idle, &idle]), Ok(0.0));
}

#[test]
fn a_mean_weighs_each_pod_by_its_count() {
    let (busy, quiet) = (
        [(Slot::Value, 90.0), (Slot::Count, 90.0)],
        [(Slot::Value, 110.0), (Slot::Count, 10.0)],
    );
    assert_eq!(histograms(Formula::Mean, [&busy, &quiet]), Ok(2.0));
}
