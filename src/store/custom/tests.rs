use super::*;
use crate::model::{
    Name, Pod, PodPhase, ReadyCondition, RunningContainer, ScrapeErrorKind, Selector,
    custom::{
        EndpointSource, MetricFormula, MetricQuery, MissingReason, ObjectKind, PodEndpoint, Scheme,
    },
};

const PERIOD: Duration = Duration::from_secs(5);
const WINDOW: Duration = Duration::from_secs(20);
const INFINITY: f64 = f64::INFINITY;

fn target_on_port(port: u16) -> Arc<TargetSamples> {
    let endpoint = PodEndpoint {
        scheme: Scheme::Http,
        port,
        path: "/metrics".into(),
        is_port_guessed: false,
        source: EndpointSource::Pod,
    };
    Arc::new(TargetSamples::new(Arc::default(), endpoint))
}

/// Pods with one page each, scraped together every 5 s for one metric.
struct StoreFixture {
    store: CustomMetricStore,
    pods: Vec<Arc<Pod>>,
    targets: Vec<Arc<TargetSamples>>,
    query: Arc<MetricQuery>,
    now: Instant,
    /// By which each scrape is late.
    delay: Duration,
}

impl StoreFixture {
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
                phase: PodPhase::Running,
                readiness: Some(ReadyCondition {
                    is_ready: Some(ready_for.is_some()),
                    since,
                }),
                ..Pod::default()
            })
        };
        let pods: Vec<_> = ready_for.iter().enumerate().map(pod).collect();
        let feeds: Vec<Arc<TargetSamples>> = pods.iter().map(|_| target_on_port(80)).collect();
        let store = CustomMetricStore::default();
        let by_pod = pods
            .iter()
            .zip(&feeds)
            .map(|(pod, target)| (pod.uid.clone(), Ok(vec![target.clone()])));
        store.set_targets(ActiveTargets {
            pods: by_pod.collect(),
            ..ActiveTargets::default()
        });
        Self {
            store,
            pods,
            targets: feeds,
            query: MetricQuery::new("m", Selector::default()).unwrap(),
            now: Instant::now(),
            delay: Duration::ZERO,
        }
    }

    fn one_pod() -> Self {
        Self::new(&[Some(900)])
    }

    /// Each pod's page is a list of series id, role and value. An empty one lacks the metric.
    fn scrape(&mut self, formula: MetricFormula, pages: &[&[(u64, SeriesRole, f64)]]) {
        self.now += PERIOD + self.delay;
        for ((pod, target), page) in self.pods.iter().zip(&self.targets).zip(pages) {
            self.publish(pod, target, formula, page);
        }
    }

    fn publish(
        &self,
        pod: &Pod,
        target: &TargetSamples,
        formula: MetricFormula,
        page: &[(u64, SeriesRole, f64)],
    ) {
        let point = |&(series, slot, value)| SeriesPoint {
            series,
            role: slot,
            value,
        };
        let part = SampleGroup {
            container: Name::default(),
            rank: usize::from(formula != MetricFormula::Latest),
            formula,
            at: None,
            points: page.iter().map(point).collect(),
        };
        let scraped = if page.is_empty() {
            Err(MissingReason::NoSuchSeries)
        } else {
            Ok(vec![part])
        };
        let key = MetricKey {
            pod: Some(pod.uid.clone()),
            query: self.query.clone(),
        };
        let timing = PublishTiming {
            now: self.now,
            max_age: PERIOD * 3,
            max_gap: PERIOD * 3 + self.delay,
            retention: WINDOW,
        };
        (self.store).publish_pod_scrape(pod, target, vec![(key, scraped)], timing);
    }

    fn one_pod_two_pages() -> Self {
        let mut fixture = Self::one_pod();
        fixture.targets.push(target_on_port(81));
        fixture.store.set_targets(ActiveTargets {
            pods: [(fixture.pods[0].uid.clone(), Ok(fixture.targets.clone()))].into(),
            ..ActiveTargets::default()
        });
        fixture
    }

    fn scrape_rate(&mut self, values: &[(u64, f64)]) -> Result<f64, MissingReason> {
        let page: Vec<_> = values
            .iter()
            .map(|&(series, value)| (series, SeriesRole::Value, value))
            .collect();
        self.scrape(MetricFormula::Rate, &[&page]);
        self.read(ObjectKind::Pod)
    }

    /// To three decimals.
    fn read(&self, kind: ObjectKind) -> Result<f64, MissingReason> {
        let value = self
            .store
            .view_at(WINDOW, self.now, WallTime::now())
            .object_value(kind, "", &self.pods, &self.query)?;
        Ok((value.number * 1e3).round() / 1e3)
    }
}

#[test]
fn a_rate_starts_with_the_second_sample_and_covers_at_most_the_window() {
    let mut fixture = StoreFixture::one_pod();
    assert_eq!(
        fixture.scrape_rate(&[(1, 1000.0)]),
        Err(MissingReason::WarmingUp)
    );
    assert_eq!(fixture.scrape_rate(&[(1, 1100.0)]), Ok(20.0));
    let idle: Vec<_> = (0..4)
        .map(|_| fixture.scrape_rate(&[(1, 1100.0)]).unwrap())
        .collect();
    assert_eq!(idle, [10.0, 6.667, 5.0, 0.0]);
}

#[test]
fn scrapes_that_are_very_late_still_give_a_rate() {
    let mut fixture = StoreFixture::one_pod();
    fixture.delay = Duration::from_secs(95);
    fixture.scrape_rate(&[(1, 1000.0)]).unwrap_err();
    assert_eq!(fixture.scrape_rate(&[(1, 1200.0)]), Ok(2.0));
}

#[test]
fn a_rate_survives_a_reset_and_series_that_come_and_go() {
    let mut fixture = StoreFixture::one_pod();
    fixture
        .scrape_rate(&[(1, 9000.0), (2, 500.0), (3, 77.0)])
        .unwrap_err();
    assert_eq!(
        fixture.scrape_rate(&[(1, 9005.0), (2, 505.0), (3, 77.0)]),
        Ok(2.0)
    );
    assert_eq!(fixture.scrape_rate(&[(1, 5.0), (2, 510.0)]), Ok(2.0));
    assert_eq!(
        fixture.scrape_rate(&[(1, 10.0), (2, 515.0), (3, 77.0), (4, 1e9)]),
        Ok(2.0)
    );
    assert_eq!(
        fixture.scrape_rate(&[(5, 1.0)]),
        Err(MissingReason::WarmingUp)
    );
}

#[test]
fn a_value_is_served_after_a_failed_scrape_until_it_expires() {
    let mut fixture = StoreFixture::one_pod();
    fixture.scrape(
        MetricFormula::Latest,
        &[&[(1, SeriesRole::Value, 3.0), (2, SeriesRole::Value, 4.0)]],
    );
    let fault = ScrapeErrorKind::Refused.with_detail("");
    fixture.targets[0].record_failure(fault.clone());
    fixture.now += PERIOD * 3;
    assert_eq!(fixture.read(ObjectKind::Pod), Ok(7.0));
    fixture.now += PERIOD;
    assert_eq!(
        fixture.read(ObjectKind::Pod),
        Err(MissingReason::ScrapeFailed {
            fault,
            had_series: true
        })
    );
    assert!(fixture.read(ObjectKind::Namespace).is_err());
}

#[test]
fn a_pod_that_was_never_scraped_successfully_fails_the_sum() {
    let mut fixture = StoreFixture::new(&[Some(900); 2]);
    fixture.scrape(MetricFormula::Latest, &[&[(1, SeriesRole::Value, 7.0)]]);
    fixture.targets[1].record_failure(ScrapeErrorKind::HttpError.with_detail(500));
    assert!(
        fixture
            .read(ObjectKind::Namespace)
            .unwrap_err()
            .root_cause()
            .is_scrape_failure()
    );
}

#[test]
fn a_failing_page_hides_only_the_series_that_it_gave() {
    let mut fixture = StoreFixture::one_pod_two_pages();
    let gauge: &[_] = &[(1, SeriesRole::Value, 7.0)];
    fixture.scrape(MetricFormula::Latest, &[gauge]);
    fixture.targets[1].record_failure(ScrapeErrorKind::Refused.with_detail(""));
    assert_eq!(fixture.read(ObjectKind::Pod), Ok(7.0));

    fixture.publish(
        &fixture.pods[0],
        &fixture.targets[1],
        MetricFormula::Latest,
        &[(2, SeriesRole::Value, 1.0)],
    );
    assert_eq!(fixture.read(ObjectKind::Pod), Ok(8.0));
    fixture.targets[1].record_failure(ScrapeErrorKind::Refused.with_detail(""));
    (0..4).for_each(|_| fixture.scrape(MetricFormula::Latest, &[gauge]));
    assert!(
        fixture
            .read(ObjectKind::Pod)
            .unwrap_err()
            .is_scrape_failure()
    );
}

#[test]
fn a_rate_is_never_counted_twice_while_a_page_that_repeats_it_comes_and_goes() {
    let mut fixture = StoreFixture::one_pod_two_pages();
    let mut rates = Vec::new();
    for round in 0..14 {
        fixture.now += PERIOD;
        let count = f64::from(round) * 5.0;
        let series = [
            (1, SeriesRole::Value, count * 10.0),
            (2, SeriesRole::Value, count),
        ];
        fixture.publish(
            &fixture.pods[0],
            &fixture.targets[1],
            MetricFormula::Rate,
            &series,
        );
        if (3..7).contains(&round) {
            fixture.publish(
                &fixture.pods[0],
                &fixture.targets[0],
                MetricFormula::Rate,
                &series[..1],
            );
        } else {
            fixture.targets[0].record_failure(ScrapeErrorKind::Refused.with_detail(""));
        }
        rates.push(fixture.read(ObjectKind::Pod).ok());
    }
    // Each page needs a second sample for its first rate.
    let expected = (0..14).map(|round| (![0, 3].contains(&round)).then_some(11.0));
    assert_eq!(rates, expected.collect::<Vec<_>>());
}

#[test]
fn a_counter_that_vanishes_is_zero_only_after_a_restart() {
    let mut fixture = StoreFixture::one_pod();
    fixture.scrape_rate(&[(1, 5.0)]).unwrap_err();
    assert!(matches!(
        fixture.scrape_rate(&[]),
        Err(MissingReason::SeriesGone { .. })
    ));

    Arc::make_mut(&mut fixture.pods[0]).running_containers = [RunningContainer {
        id: None,
        name: "app".into(),
        started: Some(WallTime::now() + PERIOD),
    }]
    .into();
    assert_eq!(fixture.scrape_rate(&[]), Ok(0.0));
    fixture.now += PERIOD * 4;
    assert_eq!(fixture.read(ObjectKind::Pod), Err(MissingReason::Stale));
}

#[test]
fn a_sum_skips_only_unready_and_new_pods() {
    let gauge: &[_] = &[(1, SeriesRole::Value, 10.0)];
    let mut fixture = StoreFixture::new(&[Some(900), Some(900), None, Some(2)]);
    fixture.scrape(MetricFormula::Latest, &[gauge, gauge, gauge, &[]]);
    assert_eq!(fixture.read(ObjectKind::Deployment), Ok(20.0));

    fixture.scrape(MetricFormula::Latest, &[gauge, &[], gauge, gauge]);
    assert_eq!(
        fixture
            .read(ObjectKind::Deployment)
            .unwrap_err()
            .to_string(),
        "pod p1: its metrics endpoint had that series, and has stopped listing it"
    );
    assert_eq!(fixture.read(ObjectKind::Namespace), Ok(20.0));
}

fn scrape_histograms(
    formula: MetricFormula,
    pods: [&[(SeriesRole, f64)]; 2],
) -> Result<f64, MissingReason> {
    let mut fixture = StoreFixture::new(&[Some(900); 2]);
    for factor in [1.0, 2.0] {
        let pages = pods.map(|slots| {
            (0..)
                .zip(slots)
                .map(|(id, (slot, value))| (id, *slot, value * factor))
                .collect::<Vec<_>>()
        });
        fixture.scrape(formula, &[&pages[0], &pages[1]]);
    }
    fixture.read(ObjectKind::Service)
}

#[test]
fn buckets_are_merged_before_the_percentile_is_taken() {
    let buckets =
        |counts: [(f64, f64); 3]| counts.map(|(bound, count)| (SeriesRole::Bucket(bound), count));
    let fast = buckets([(1.0, 90.0), (2.0, 90.0), (INFINITY, 90.0)]);
    let slow = buckets([(1.0, 0.0), (2.0, 10.0), (INFINITY, 10.0)]);
    assert_eq!(
        scrape_histograms(MetricFormula::Percentile(95), [&fast, &slow]),
        Ok(1.5)
    );
    assert_eq!(
        scrape_histograms(MetricFormula::Percentile(50), [&fast, &slow]),
        Ok(0.556)
    );

    let other_bounds = buckets([(0.5, 0.0), (4.0, 0.0), (INFINITY, 10.0)]);
    assert_eq!(
        scrape_histograms(MetricFormula::Percentile(50), [&fast, &other_bounds]),
        Ok(0.556)
    );
    assert_eq!(
        scrape_histograms(MetricFormula::Percentile(99), [&fast, &other_bounds]),
        Ok(4.0)
    );

    let idle = buckets([(1.0, 0.0), (2.0, 0.0), (INFINITY, 0.0)]);
    assert_eq!(
        scrape_histograms(MetricFormula::Percentile(50), [&idle, &idle]),
        Ok(0.0)
    );
}

#[test]
fn a_mean_weighs_each_pod_by_its_count() {
    let (busy, quiet) = (
        [(SeriesRole::Value, 90.0), (SeriesRole::Count, 90.0)],
        [(SeriesRole::Value, 110.0), (SeriesRole::Count, 10.0)],
    );
    assert_eq!(
        scrape_histograms(MetricFormula::Mean, [&busy, &quiet]),
        Ok(2.0)
    );
}
