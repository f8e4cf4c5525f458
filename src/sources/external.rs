//! `External` metrics, from whichever provider serves `external.metrics.k8s.io`.

use std::time::Duration;

use super::polled::PolledSubscription;
use crate::{
    cluster::read_external_metric,
    engine::{MetricSource, Subscription},
    model::{
        Name,
        scaling::{MetricSourceSpec, ScalingMetric},
    },
    runner::Runner,
};

/// The HPA's, which providers are sized for.
const POLL_PERIOD: Duration = Duration::from_secs(15);

pub struct ExternalSource {
    client: kube::Client,
    runner: Runner,
}

impl ExternalSource {
    pub fn new(client: &kube::Client, runner: &Runner) -> Self {
        Self {
            client: client.clone(),
            runner: runner.clone(),
        }
    }
}

impl MetricSource for ExternalSource {
    fn subscribe(&self, namespace: &Name, metric: &ScalingMetric) -> Option<Box<dyn Subscription>> {
        let MetricSourceSpec::External { name, selector } = metric.source.clone() else {
            return None;
        };
        let key = format!("{namespace}/{name:?}");
        let request = (self.client.clone(), namespace.clone(), name, selector);
        let read = move || {
            let (client, namespace, name, selector) = request.clone();
            async move { read_external_metric(&client, &namespace, &name, selector.as_ref()).await }
        };
        Some(Box::new(PolledSubscription::start(
            &self.runner,
            key,
            POLL_PERIOD,
            read,
        )))
    }
}
