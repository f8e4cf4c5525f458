//! Keeps one task running for each wanted page.

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, Weak},
    time::Duration,
};

use tokio::{
    sync::watch,
    time::{Instant, sleep, sleep_until},
};
use tracing::debug;

use super::{
    PodClient,
    cadvisor_page::CadvisorPage,
    plan::{Job, Plan},
    pod_page::PodPage,
    wants,
};
use crate::{
    cluster::Index,
    model::{
        Cause, Name, ScrapeFault, Selector, Uid,
        custom::{PodEndpoint, Want},
    },
    runner::{KeyedTasks, Runner},
    scrape::{
        KubeletClient, ScrapeMetrics,
        pace::{Outcome, Pace, random_fraction},
        visit::Connection,
    },
    store::{
        Store,
        custom::{Budget, Feed, Feeds, Key, Observation, Timing},
        max_age,
    },
};

/// cAdvisor's page is large, and its samples change no sooner.
const CADVISOR_PERIOD: Duration = Duration::from_secs(15);
const AUTOSCALER_PERIOD: Duration = Duration::from_secs(1);
/// However often the wants change, a page is scraped no more often than this.
const SHORTEST_GAP: Duration = Duration::from_millis(900);
const PAUSE_AFTER_TOO_LARGE: Duration = Duration::from_mins(1);
/// First scrapes are spread over this much per page, up to a second.
const START_PER_PAGE: Duration = Duration::from_millis(1);
/// Queries expire without any news.
const SLOWEST_REPLAN: Duration = Duration::from_secs(10);

pub struct CustomScraper {
    pub index: Arc<Index>,
    pub store: Arc<Store>,
    pub kubelets: Arc<KubeletClient>,
    pub pods: Arc<PodClient>,
    pub nodes: Selector,
    pub period: Duration,
    pub rate_window: Duration,
    pub pod_metrics: ScrapeMetrics,
    pub cadvisor_metrics: ScrapeMetrics,
    pub runner: Runner,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Page {
    Pod(Uid, PodEndpoint),
    Cadvisor(Name),
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pod(uid, endpoint) => write!(f, "{uid}:{}", endpoint.port),
            Self::Cadvisor(node) => f.write_str(node),
        }
    }
}

/// One for each namespace that has a feed.
#[derive(Default)]
struct Budgets(HashMap<Name, Weak<Budget>>);

impl Budgets {
    fn feed(&mut self, page: &Page, job: &Job) -> Feed {
        let (Page::Pod(_, endpoint), Some(pod)) = (page, job.pod()) else {
            return Feed::default();
        };
        let known = self.0.entry(pod.namespace.clone()).or_default();
        let budget = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&budget);
        Feed::new(budget, endpoint.clone())
    }
}

impl CustomScraper {
    /// Runs for ever.
    pub async fn run(self) {
        let scraper = Arc::new(self);
        drop(scraper.index.hpas.synced());
        scraper.index.synced().await;
        let (mut demand, mut supply) = (
            scraper.index.scaler_changes(),
            scraper.index.scrape_target_changes(),
        );
        let mut tasks = KeyedTasks::new(&scraper.runner, "custom-metrics-scrape");
        let (mut feeds, mut budgets) = (HashMap::new(), Budgets::default());
        loop {
            let began = Instant::now();
            scraper.apply(scraper.plan().await, &mut tasks, &mut feeds, &mut budgets);
            // Under churn, the pause keeps planning to a small share of a core.
            sleep((began.elapsed() * 20).clamp(Duration::from_millis(50), SLOWEST_REPLAN)).await;
            tokio::select! {
                () = demand.next() => {}
                () = supply.next(), if scraper.index.scrape_sources.is_in_use() => {}
                () = scraper.store.custom.demand.news() => {}
                () = sleep(SLOWEST_REPLAN) => {}
            }
        }
    }

    async fn plan(&self) -> Plan {
        let (index, demand) = (&*self.index, &self.store.custom.demand);
        let now = Instant::now().into_std();
        let hpas: Vec<_> = index
            .hpas
            .scan(None, |hpa| !hpa.custom_metrics.is_empty())
            .collect();
        let specs = index.autoscalers.scan(None, |it| {
            it.spec
                .as_ref()
                .is_ok_and(|it| it.custom_metrics().next().is_some())
        });
        let (autoscalers, asked): (Vec<_>, _) = (specs.collect(), demand.asked(now));
        if hpas.len() + autoscalers.len() + asked.len() > 0 {
            tokio::join!(index.workloads.synced(), index.scrape_sources.synced());
        }
        let fast: Vec<Want> = autoscalers
            .iter()
            .flat_map(|it| wants::of_autoscaler(index, it))
            .collect();
        let standing: Vec<Want> = hpas
            .iter()
            .flat_map(|it| wants::of_hpa(index, it))
            .collect();
        demand.set_standing(fast.iter().chain(&standing).cloned(), now);
        let mut plan = Plan::default();
        for want in &fast {
            plan.add(index, want, AUTOSCALER_PERIOD);
        }
        for want in standing.iter().chain(&asked) {
            plan.add(index, want, self.period);
        }
        plan
    }

    fn apply(
        self: &Arc<Self>,
        plan: Plan,
        tasks: &mut KeyedTasks<Page, Arc<Job>>,
        running: &mut HashMap<Page, Arc<Feed>>,
        budgets: &mut Budgets,
    ) {
        budgets.0.retain(|_, budget| budget.strong_count() > 0);
        let pods = plan.pods.values().filter_map(|it| it.job.pod());
        self.store.custom.forget_unwanted(pods);
        let mut before = std::mem::take(running);
        let newcomers = (plan.pods.len() + plan.cadvisors.len()).saturating_sub(before.len());
        let spread = START_PER_PAGE * u32::try_from(newcomers).unwrap_or(u32::MAX).min(1000);
        let mut assign = |page: Page, job: Arc<Job>| {
            let feed = (before.remove(&page)).unwrap_or_else(|| budgets.feed(&page, &job).into());
            let feed = running.entry(page.clone()).or_insert(feed).clone();
            let (scraper, key, own) = (self.clone(), page.clone(), feed.clone());
            tasks.upsert(key, job, move |jobs| {
                let first = Instant::now() + spread.mul_f64(random_fraction());
                (scraper.clone()).follow(page.clone(), jobs, own.clone(), first)
            });
            feed
        };
        let mut feeds = Feeds {
            crowded: plan.crowded,
            ..Feeds::default()
        };
        for (uid, plan) in plan.pods {
            let job = Arc::new(plan.job);
            let assign_page = |endpoint| assign(Page::Pod(uid.clone(), endpoint), job.clone());
            let pages = plan
                .endpoints
                .map(|endpoints| endpoints.into_iter().map(assign_page).collect());
            feeds.pods.insert(uid, pages);
        }
        for (node, items) in plan.cadvisors {
            let feed = assign(
                Page::Cadvisor(node.clone()),
                Arc::new(Job {
                    items,
                    period: CADVISOR_PERIOD,
                }),
            );
            feeds.cadvisors.insert(node, feed);
        }
        self.store.custom.set_feeds(feeds);
        tasks.retain(|page| running.contains_key(page));
    }

    async fn follow(
        self: Arc<Self>,
        page: Page,
        mut jobs: watch::Receiver<Arc<Job>>,
        feed: Arc<Feed>,
        first: Instant,
    ) {
        let new_pace = |job: &Job| Pace::new(Instant::now(), job.period, random_fraction());
        let mut rhythm = new_pace(&jobs.borrow());
        let mut connection = None;
        sleep_until(first).await;
        loop {
            let (began, job) = (Instant::now(), jobs.borrow_and_update().clone());
            let result = Box::pin(self.scrape(&page, &job, &mut connection)).await;
            let gap = match &result {
                Err(fault) if fault.cause == Cause::TooLarge => PAUSE_AFTER_TOO_LARGE,
                _ => SHORTEST_GAP,
            };
            let outcome = self.publish(&page, &job, &feed, result, began);
            sleep_until(began + gap).await;
            // A new metric is fetched at once. Any other change can wait for the next turn.
            let has_news = |next: &Arc<Job>| {
                next.period != job.period || next.items.iter().any(|it| !job.wants(it))
            };
            if tokio::time::timeout_at(rhythm.next(began, outcome), jobs.wait_for(has_news))
                .await
                .is_ok()
            {
                rhythm = new_pace(&jobs.borrow());
            }
        }
    }

    async fn scrape(
        &self,
        page: &Page,
        job: &Job,
        kept: &mut Option<Connection>,
    ) -> Result<Vec<(Key, Observation)>, ScrapeFault> {
        match page {
            Page::Pod(_, endpoint) => {
                let pod = job
                    .pod()
                    .ok_or_else(|| Cause::NoAddress.because("no pod"))?;
                let mut page = PodPage::new(&job.items);
                self.pods
                    .scrape(pod, endpoint, kept, |format, line| {
                        page.read_line(format, line);
                    })
                    .await?;
                Ok(page.finish())
            }
            Page::Cadvisor(name) => {
                let node = self
                    .index
                    .nodes
                    .get(None, name)
                    .filter(|node| self.nodes.matches(&node.labels));
                let node = node.ok_or_else(|| {
                    Cause::NoAddress.because("the node is gone, or outside --node-selector")
                })?;
                let mut page = CadvisorPage::new(&job.items);
                self.kubelets
                    .scrape_cadvisor(&node, kept, |format, line| page.read_line(format, line))
                    .await?;
                Ok(page.finish())
            }
        }
    }

    fn publish(
        &self,
        page: &Page,
        job: &Job,
        feed: &Feed,
        result: Result<Vec<(Key, Observation)>, ScrapeFault>,
        began: Instant,
    ) -> Outcome {
        let (metrics, max_age) = match page {
            Page::Pod(..) => (
                &self.pod_metrics,
                (job.period * 3).max(Duration::from_secs(5)),
            ),
            Page::Cadvisor(_) => (&self.cadvisor_metrics, max_age(job.period)),
        };
        metrics.count(
            result.as_ref().err().map(|fault| fault.cause),
            began.elapsed(),
        );
        match result {
            Ok(observations) => {
                let timing = Timing {
                    now: Instant::now().into_std(),
                    max_age,
                    keep: self.rate_window,
                };
                match (page, job.pod()) {
                    (Page::Pod(..), Some(pod)) => {
                        (self.store.custom).publish_pod_page(pod, feed, observations, timing);
                    }
                    _ => feed.publish(observations, timing, &[]),
                }
                if feed.awaits_rates() {
                    Outcome::AwaitsRates
                } else {
                    Outcome::Complete
                }
            }
            Err(fault) => {
                // A tenant's fault is no warning for the operator. Whoever asks for the metric is told.
                debug!(%fault, "cannot scrape a custom metric");
                feed.fail(fault);
                Outcome::Failed
            }
        }
    }
}
