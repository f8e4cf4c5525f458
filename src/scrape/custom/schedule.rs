//! Keeps one task running for each target that has requested metrics.

use std::{
    collections::HashMap,
    fmt,
    pin::pin,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until, timeout},
};
use tracing::{debug, warn};

use super::{
    PodScrapeClient, ScrapeExecutor,
    cadvisor_page::CadvisorPageParser,
    executor::{AdmittedScrape, NamespaceShare},
    plan::{ScrapeJob, ScrapePlan},
    pod_page::PodPageParser,
    requests,
};
use crate::{
    cluster::ClusterCache,
    model::{
        Name, ScrapeError, ScrapeErrorKind, Selector, Uid,
        custom::{PodEndpoint, SeriesRequest},
        scaling::AccelerationState,
    },
    runner::{KeyedTasks, Runner},
    scrape::{
        KubeletClient, ScrapeMetrics,
        attempt::KeepAliveConnection,
        timer::{ScrapeOutcome, ScrapeTimer, random_fraction},
    },
    store::{
        MetricStore,
        custom::{
            ActiveTargets, MetricKey, PointBudget, PublishTiming, ScrapedMetric, TargetSamples,
        },
        max_sample_age,
    },
};

/// cAdvisor's page is large, and its samples do not change more often than this.
const CADVISOR_PERIOD: Duration = Duration::from_secs(15);
/// For the metrics of `Autoscaler`s and accelerated HPAs.
const ENGINE_PERIOD: Duration = Duration::from_secs(1);
/// However often the requests change, a target is scraped no more often than this.
const MIN_SCRAPE_GAP: Duration = Duration::from_millis(900);
const PAUSE_AFTER_TOO_LARGE: Duration = Duration::from_mins(1);
/// A long wait for the namespace's share is reported this often while it lasts.
const DELAY_REPORT_INTERVAL: Duration = Duration::from_secs(5);
const MIN_SAMPLE_LIFETIME: Duration = Duration::from_secs(5);
/// A delay lengthens the time for which a sample is served, but by no more than this.
const MAX_LIFETIME_FOR_DELAY: Duration = Duration::from_secs(30);
/// First scrapes are spread over this much time per new target, up to a second.
const START_JITTER_PER_PAGE: Duration = Duration::from_millis(1);
/// Queries expire without a notification, so the plan is also rebuilt on a timer.
const MAX_REPLAN_INTERVAL: Duration = Duration::from_secs(10);

pub struct CustomMetricScraper {
    pub cache: Arc<ClusterCache>,
    pub store: Arc<MetricStore>,
    pub kubelets: Arc<KubeletClient>,
    pub pods: Arc<PodScrapeClient>,
    pub executor: Arc<ScrapeExecutor>,
    pub nodes: Selector,
    pub period: Duration,
    pub rate_window: Duration,
    pub pod_metrics: ScrapeMetrics,
    pub cadvisor_metrics: ScrapeMetrics,
    pub runner: Runner,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum ScrapeTarget {
    Pod(Uid, PodEndpoint),
    Cadvisor(Name),
}

impl fmt::Display for ScrapeTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod(uid, endpoint) => write!(f, "{uid}:{}", endpoint.port),
            Self::Cadvisor(node) => f.write_str(node),
        }
    }
}

/// One budget for each namespace that has a target.
#[derive(Default)]
struct NamespaceBudgets(HashMap<Name, Weak<PointBudget>>);

impl NamespaceBudgets {
    fn new_target_samples(&mut self, page: &ScrapeTarget, job: &ScrapeJob) -> TargetSamples {
        let (ScrapeTarget::Pod(_, endpoint), Some(pod)) = (page, job.pod()) else {
            return TargetSamples::default();
        };
        let known = self.0.entry(pod.namespace.clone()).or_default();
        let budget = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&budget);
        TargetSamples::new(budget, endpoint.clone())
    }
}

impl CustomMetricScraper {
    /// Runs for ever.
    pub async fn run(self) {
        let scraper = Arc::new(self);
        drop(scraper.cache.hpas.wait_for_sync());
        scraper.cache.wait_for_sync().await;
        let (mut demand, mut supply) = (
            scraper.cache.scaler_changes(),
            scraper.cache.scrape_target_changes(),
        );
        let mut tasks = KeyedTasks::new(&scraper.runner, "custom-metrics-scrape");
        let (mut feeds, mut budgets) = (HashMap::new(), NamespaceBudgets::default());
        loop {
            let began = Instant::now();
            scraper.apply_plan(
                scraper.plan_scrapes().await,
                &mut tasks,
                &mut feeds,
                &mut budgets,
            );
            // Under churn, the pause keeps planning to a small share of a core.
            sleep((began.elapsed() * 20).clamp(Duration::from_millis(50), MAX_REPLAN_INTERVAL))
                .await;
            tokio::select! {
                () = demand.next() => {}
                () = supply.next(), if scraper.cache.scrape_sources.is_in_use() => {}
                () = scraper.store.custom.requested.wait_for_new_query() => {}
                () = sleep(MAX_REPLAN_INTERVAL) => {}
            }
        }
    }

    async fn plan_scrapes(&self) -> ScrapePlan {
        let (cache, demand) = (&*self.cache, &self.store.custom.requested);
        let now = Instant::now().into_std();
        let hpas: Vec<_> = cache
            .hpas
            .scan(None, |hpa| !hpa.custom_metrics.is_empty())
            .collect();
        let specs = cache.autoscalers.scan(None, |it| {
            it.spec
                .as_ref()
                .is_ok_and(|it| it.custom_metrics().next().is_some())
        });
        let (autoscalers, asked): (Vec<_>, _) = (specs.collect(), demand.recent_queries(now));
        if hpas.len() + autoscalers.len() + asked.len() > 0 {
            tokio::join!(
                cache.workloads.wait_for_sync(),
                cache.scrape_sources.wait_for_sync()
            );
        }
        let (accelerated, hpas): (Vec<_>, Vec<_>) = hpas.iter().partition(|hpa| {
            let acceleration = cache.hpa_accelerations.get(Some(&hpa.namespace), &hpa.name);
            acceleration.is_some_and(|it| it.status.state != AccelerationState::Inactive)
        });
        let fast: Vec<SeriesRequest> = autoscalers
            .iter()
            .flat_map(|it| requests::for_autoscaler(cache, it))
            .chain(
                accelerated
                    .iter()
                    .flat_map(|it| requests::for_hpa(cache, it)),
            )
            .collect();
        let standing: Vec<SeriesRequest> = hpas
            .iter()
            .flat_map(|it| requests::for_hpa(cache, it))
            .collect();
        demand.set_scaler_requests(fast.iter().chain(&standing).cloned(), now);
        let mut plan = ScrapePlan::default();
        for want in &fast {
            plan.add_request(cache, want, ENGINE_PERIOD);
        }
        for want in standing.iter().chain(&asked) {
            plan.add_request(cache, want, self.period);
        }
        plan
    }

    fn apply_plan(
        self: &Arc<Self>,
        plan: ScrapePlan,
        tasks: &mut KeyedTasks<ScrapeTarget, Arc<ScrapeJob>>,
        running: &mut HashMap<ScrapeTarget, Arc<TargetSamples>>,
        budgets: &mut NamespaceBudgets,
    ) {
        budgets.0.retain(|_, budget| budget.strong_count() > 0);
        let pods = plan.pods.values().filter_map(|it| it.job.pod());
        self.store.custom.prune_previously_exposed_series(pods);
        self.executor.forget_idle_namespaces();
        let mut before = std::mem::take(running);
        let newcomers = (plan.pods.len() + plan.cadvisors.len()).saturating_sub(before.len());
        let spread = START_JITTER_PER_PAGE * u32::try_from(newcomers).unwrap_or(u32::MAX).min(1000);
        let mut assign = |page: ScrapeTarget, job: Arc<ScrapeJob>| {
            let samples = (before.remove(&page))
                .unwrap_or_else(|| budgets.new_target_samples(&page, &job).into());
            let samples = running.entry(page.clone()).or_insert(samples).clone();
            let (scraper, key, own) = (self.clone(), page.clone(), samples.clone());
            tasks.upsert(key, job, move |jobs| {
                let first = Instant::now() + spread.mul_f64(random_fraction());
                (scraper.clone()).run_scrape_loop(page.clone(), jobs, own.clone(), first)
            });
            samples
        };
        let mut feeds = ActiveTargets {
            over_query_limit: plan.over_query_limit,
            ..ActiveTargets::default()
        };
        for (uid, plan) in plan.pods {
            let runtime = ScrapeExecutor::runtime();
            let _tasks_start_there = runtime.enter();
            let job = Arc::new(plan.job);
            let assign_page =
                |endpoint| assign(ScrapeTarget::Pod(uid.clone(), endpoint), job.clone());
            let pages = plan
                .endpoints
                .map(|endpoints| endpoints.into_iter().map(assign_page).collect());
            feeds.pods.insert(uid, pages);
        }
        for (node, items) in plan.cadvisors {
            let samples = assign(
                ScrapeTarget::Cadvisor(node.clone()),
                Arc::new(ScrapeJob {
                    items,
                    period: CADVISOR_PERIOD,
                }),
            );
            feeds.cadvisors.insert(node, samples);
        }
        self.store.custom.set_targets(feeds);
        tasks.retain(|page| running.contains_key(page));
    }

    async fn run_scrape_loop(
        self: Arc<Self>,
        page: ScrapeTarget,
        mut jobs: watch::Receiver<Arc<ScrapeJob>>,
        samples: Arc<TargetSamples>,
        first: Instant,
    ) {
        let new_timer =
            |job: &ScrapeJob| ScrapeTimer::new(Instant::now(), job.period, random_fraction());
        let mut timer = new_timer(&jobs.borrow());
        // cAdvisor's page is not a tenant's.
        let share = match page {
            ScrapeTarget::Pod(..) => {
                (jobs.borrow().pod()).map(|it| self.executor.share_of(&it.namespace))
            }
            ScrapeTarget::Cadvisor(_) => None,
        };
        let (mut connection, mut own_cost) = (None, None);
        sleep_until(first).await;
        loop {
            let due = Instant::now();
            let admitted = match &share {
                Some(share) => Some(Box::pin(self.wait_for_share(share, own_cost)).await),
                None => None,
            };
            let (began, job) = (Instant::now(), jobs.borrow_and_update().clone());
            let scrape = Box::pin(async {
                let result = self.scrape(&page, &job, &mut connection).await;
                let gap = match &result {
                    Err(fault) if fault.cause == ScrapeErrorKind::TooLarge => PAUSE_AFTER_TOO_LARGE,
                    _ => MIN_SCRAPE_GAP,
                };
                let outcome = self.publish(&page, &job, &samples, result, began, began - due);
                (gap, outcome)
            });
            let ((gap, outcome), used) = match admitted {
                Some(admitted) => admitted.run(scrape).await,
                None => (scrape.await, Duration::ZERO),
            };
            // A quick failure says nothing about the size of the page.
            own_cost = match outcome {
                ScrapeOutcome::Failed => own_cost.max(Some(used)),
                _ => Some(used),
            };
            sleep_until(began + gap).await;
            // A new metric or period takes effect at once. Other changes wait for the next scrape.
            let has_changed = |next: &Arc<ScrapeJob>| {
                next.period != job.period || next.items.iter().any(|it| !job.contains(it))
            };
            if tokio::time::timeout_at(
                timer.next_scrape_at(began, outcome),
                jobs.wait_for(has_changed),
            )
            .await
            .is_ok()
            {
                timer = new_timer(&jobs.borrow());
            }
        }
    }

    async fn wait_for_share<'a>(
        &self,
        share: &'a NamespaceShare,
        own_cost: Option<Duration>,
    ) -> AdmittedScrape<'a> {
        let (due, mut admission) = (Instant::now(), pin!(share.wait(own_cost)));
        loop {
            let admitted = timeout(DELAY_REPORT_INTERVAL, &mut admission).await;
            let (delays, now) = (&self.store.custom.delays, Instant::now());
            if delays.record(&share.namespace, now - due, now.into_std()) {
                warn!(
                    namespace = &*share.namespace,
                    "a namespace's pods are scraped late; see --pod-scrape-cpu-per-namespace"
                );
            }
            if let Ok(admitted) = admitted {
                return admitted;
            }
        }
    }

    async fn scrape(
        &self,
        page: &ScrapeTarget,
        job: &ScrapeJob,
        kept: &mut Option<KeepAliveConnection>,
    ) -> Result<Vec<(MetricKey, ScrapedMetric)>, ScrapeError> {
        match page {
            ScrapeTarget::Pod(_, endpoint) => {
                let pod = job
                    .pod()
                    .ok_or_else(|| ScrapeErrorKind::NoAddress.with_detail("no pod"))?;
                let mut page = PodPageParser::new(&job.items);
                self.pods
                    .scrape(pod, endpoint, kept, |format, line| {
                        page.read_line(format, line);
                    })
                    .await?;
                Ok(page.finish())
            }
            ScrapeTarget::Cadvisor(name) => {
                let node = self
                    .cache
                    .nodes
                    .get(None, name)
                    .filter(|node| self.nodes.matches(&node.labels));
                let node = node.ok_or_else(|| {
                    ScrapeErrorKind::NoAddress
                        .with_detail("the node is gone, or outside --node-selector")
                })?;
                let mut page = CadvisorPageParser::new(&job.items);
                self.kubelets
                    .scrape_cadvisor(&node, kept, |format, line| page.read_line(format, line))
                    .await?;
                Ok(page.finish())
            }
        }
    }

    fn publish(
        &self,
        page: &ScrapeTarget,
        job: &ScrapeJob,
        samples: &TargetSamples,
        result: Result<Vec<(MetricKey, ScrapedMetric)>, ScrapeError>,
        began: Instant,
        delay: Duration,
    ) -> ScrapeOutcome {
        let (metrics, max_age) = match page {
            ScrapeTarget::Pod(..) => (
                &self.pod_metrics,
                (job.period * 3 + (delay * 3).min(MAX_LIFETIME_FOR_DELAY)).max(MIN_SAMPLE_LIFETIME),
            ),
            ScrapeTarget::Cadvisor(_) => (&self.cadvisor_metrics, max_sample_age(job.period)),
        };
        metrics.record_scrape(
            result.as_ref().err().map(|fault| fault.cause),
            began.elapsed(),
        );
        match result {
            Ok(observations) => {
                let timing = PublishTiming {
                    now: Instant::now().into_std(),
                    max_age,
                    max_gap: max_age + delay,
                    retention: self.rate_window,
                };
                match (page, job.pod()) {
                    (ScrapeTarget::Pod(..), Some(pod)) => {
                        (self.store.custom).publish_pod_scrape(pod, samples, observations, timing);
                    }
                    _ => samples.publish(observations, timing, &[]),
                }
                if samples.needs_second_sample() {
                    ScrapeOutcome::NeedsSecondSample
                } else {
                    ScrapeOutcome::Complete
                }
            }
            Err(fault) => {
                // A tenant's error is not logged as a warning. A query for the metric returns it.
                debug!(%fault, "cannot scrape a custom metric");
                samples.record_failure(fault);
                ScrapeOutcome::Failed
            }
        }
    }
}
