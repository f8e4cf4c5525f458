//! The Services and monitors that can name a pod's metrics endpoints.

use std::sync::Arc;

use tokio::sync::watch;

use super::object_cache::Cache;
use crate::{
    cluster::{
        kinds::monitor::{PodMonitor, ServiceMonitor},
        watch::watch_on_demand,
    },
    model::{
        Name, Pod,
        custom::{
            MissingReason, MonitorTarget, PodEndpoint, PrometheusMonitor, Service,
            discover_endpoints,
        },
    },
};

#[derive(Default)]
pub struct ScrapeSourceCache {
    pub(super) services: Arc<Cache<Service>>,
    pod_monitors: Arc<Cache<PrometheusMonitor>>,
    service_monitors: Arc<Cache<PrometheusMonitor>>,
    /// The namespaces whose monitors may name pods in others.
    monitor_namespaces: Vec<Name>,
}

/// What can name a page on the pods of one namespace.
pub struct ScrapeSources {
    services: Vec<Arc<Service>>,
    monitors: Vec<Arc<PrometheusMonitor>>,
}

impl ScrapeSources {
    pub fn endpoints_of(&self, pod: &Pod) -> Result<Vec<PodEndpoint>, MissingReason> {
        discover_endpoints(pod, &self.services, &self.monitors)
    }
}

impl ScrapeSourceCache {
    pub fn new(monitor_namespaces: Vec<Name>) -> Self {
        Self {
            monitor_namespaces,
            ..Self::default()
        }
    }

    pub(super) async fn run_watches(&self, client: kube::Client) {
        tokio::join!(
            watch_on_demand::<Service>(client.clone(), &self.services),
            watch_on_demand::<PodMonitor>(client.clone(), &self.pod_monitors),
            watch_on_demand::<ServiceMonitor>(client, &self.service_monitors),
        );
    }

    /// Starts the watches, and waits for their first lists.
    pub async fn wait_for_sync(&self) {
        tokio::join!(
            self.services.wait_for_sync(),
            self.pod_monitors.wait_for_sync(),
            self.service_monitors.wait_for_sync()
        );
    }

    pub fn is_in_use(&self) -> bool {
        self.services.is_synced()
    }

    pub(super) fn changes(&self) -> [watch::Receiver<()>; 3] {
        [
            self.services.changes(),
            self.pod_monitors.changes(),
            self.service_monitors.changes(),
        ]
    }

    pub fn in_namespace(&self, namespace: &Name) -> ScrapeSources {
        // A monitor changes the values of the pods that it names, so a tenant's must stay at home.
        let may_reach = |it: &PrometheusMonitor| {
            it.namespace == *namespace || self.monitor_namespaces.contains(&it.namespace)
        };
        let applies = |it: &PrometheusMonitor| it.covers_namespace(namespace) && may_reach(it);
        let all = [&self.pod_monitors, &self.service_monitors];
        let mut monitors: Vec<_> = all.iter().flat_map(|all| all.scan(None, applies)).collect();
        // A namespace's own monitors come first, so that another's cannot crowd their pages out.
        monitors.sort_by_key(|monitor| monitor.namespace != *namespace);
        let is_scraped = |service: &Service| {
            service.scrape_config.is_some()
                || monitors
                    .iter()
                    .any(|it| it.selects(MonitorTarget::Services, &service.labels))
        };
        let services = self
            .services
            .scan(Some(namespace.clone()), is_scraped)
            .collect();
        ScrapeSources { services, monitors }
    }
}
