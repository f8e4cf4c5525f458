//! Has each HPA a target, and each of its metrics a value? This asks as the HPA would.

mod metric;
mod query;

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use k8s_openapi::api::autoscaling::v2::{
    CrossVersionObjectReference, HorizontalPodAutoscaler, HorizontalPodAutoscalerCondition,
};
use kube::{ResourceExt, api::ListParams};

use self::{
    metric::{CUSTOM_GROUP, EXTERNAL_GROUP, Metric, PodMistake},
    query::Queries,
};
use super::{no_value, nodes, providers, registration, requests, workload};
use crate::setup::{
    doctor::{
        finding::{Finding, count},
        install::{Install, METRICS_GROUP, Registration},
        probe::{Fact, Probe},
        shell::Command,
    },
    manifests::Api,
};

pub const NAME: &str = "hpas";
pub const NEEDS: &[&str] = nodes::NEEDS;

const HPAS_AT_ONCE: usize = 16;
/// The checks whose faults leave pods without usage.
const USAGE: &[&str] = &[
    workload::NAME,
    registration::NAME,
    requests::NAME,
    providers::NAME,
    nodes::NAME,
];

struct Hpa {
    namespace: String,
    name: String,
    target: CrossVersionObjectReference,
    metrics: Vec<Metric>,
    conditions: Vec<HorizontalPodAutoscalerCondition>,
}

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let all = probe.list_everywhere(&ListParams::default()).await?;
    let mut hpas: Vec<_> = all.into_iter().filter_map(Hpa::of).collect();
    if hpas.is_empty() {
        return Ok(Vec::new());
    }
    let registered = install.registrations()?;
    let mut findings = Vec::new();
    for group in [METRICS_GROUP, CUSTOM_GROUP, EXTERNAL_GROUP] {
        if provider(registered, group).is_none() {
            let needs_it = |hpa: &mut Hpa| hpa.metrics.iter().any(|it| it.group() == group);
            let needing: Vec<_> = hpas.extract_if(.., needs_it).collect();
            findings.extend((!needing.is_empty()).then(|| unserved(install, group, &needing)));
        }
    }
    let examined = stream::iter(&hpas).map(|hpa| hpa.examine(probe, install));
    findings.extend(examined.buffered(HPAS_AT_ONCE).try_concat().await?);
    Ok(findings)
}

/// Of the group's newest beta version, which is what the HPA asks for.
fn provider<'a>(registered: &'a [Registration], group: &str) -> Option<&'a Registration> {
    let of_group = registered.iter().filter(|it| it.group == group);
    of_group.max_by_key(|it| &it.version)
}

fn unserved(install: &Install, group: &str, hpas: &[Hpa]) -> Finding {
    let cause = format!(
        "Nothing serves {group}, which is needed by {}.",
        count(hpas.len(), "HPA")
    );
    let finding = |id| Finding::fault(id, &cause).objects(hpas.iter().map(Hpa::title));
    let add = |finding: Finding, api| {
        let advice = "give it to Plimsoll; add any other install flags";
        finding.fix(advice, providers::take_over(install, api))
    };
    match group {
        METRICS_GROUP => {
            add(finding("metrics-api-missing"), Api::Metrics).echo_of(&[registration::NAME])
        }
        CUSTOM_GROUP => add(finding("custom-api-missing"), Api::Custom),
        _ => finding("external-api-missing").fix(
            "install a provider of it, such as KEDA, or remove these HPAs' External metrics",
            install.kubectl.run("get hpa -A"),
        ),
    }
}

impl Hpa {
    fn of(object: HorizontalPodAutoscaler) -> Option<Self> {
        let (namespace, name) = (object.namespace()?, object.name_any());
        let spec = object.spec?;
        Some(Self {
            namespace,
            name,
            target: spec.scale_target_ref,
            metrics: (spec.metrics.into_iter().flatten().filter_map(Metric::of)).collect(),
            conditions: (object.status.and_then(|it| it.conditions)).unwrap_or_default(),
        })
    }

    fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    fn command(&self, install: &Install, words: &'static str) -> Command {
        (install.kubectl.run_in(&self.namespace, words)).arg(&self.name)
    }

    async fn examine(&self, probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
        let namespace = &self.namespace;
        let queries = Queries { probe, namespace };
        let scale = match queries.scale(&self.target).await? {
            Ok(scale) => scale,
            Err(reason) => {
                let finding =
                    Finding::fault("hpa-target-missing", "An HPA's target cannot be found.")
                        .objects([self.title()])
                        .evidence(Some(reason))
                        .fix(
                            "correct its scaleTargetRef",
                            self.command(install, "edit hpa"),
                        );
                return Ok(vec![finding]);
            }
        };
        // A target with no replicas is paused, or has no pods to measure.
        if scale.spec.and_then(|it| it.replicas).unwrap_or(0) == 0 {
            return Ok(Vec::new());
        }
        let mut findings = Vec::new();
        if let Some(pods) = scale.status.and_then(|it| it.selector) {
            let examine = |metric| self.examine_metric(&queries, install, metric, &pods);
            let found = try_join_all(self.metrics.iter().map(examine)).await?;
            findings.extend(found.into_iter().flatten());
        }
        if findings.is_empty() {
            findings.extend(self.judge_conditions(install));
        }
        let titled = |finding: Finding| finding.objects([self.title()]);
        Ok(findings.into_iter().map(titled).collect())
    }

    async fn examine_metric(
        &self,
        queries: &Queries<'_>,
        install: &Install,
        metric: &Metric,
        pods: &str,
    ) -> Fact<Option<Finding>> {
        if let Metric::Resource(usage) = metric {
            let selected = queries.probe.list(&self.namespace, pods).await?;
            if let Some(mistake) = usage.mistake_in(&selected) {
                return Ok(Some(self.explain(install, &usage.resource, mistake)));
            }
        }
        let Some(provider) = provider(install.registrations()?, metric.group()) else {
            return Ok(None);
        };
        let Some(reason) = queries.failure(metric, &provider.version, pods).await? else {
            return Ok(None);
        };
        let cause = format!("An HPA's metric {} has no value.", metric.name());
        let finding = Finding::fault("hpa-metric-no-value", cause);
        let edit = self.command(install, "edit hpa");
        let scaler = no_value::Scaler {
            namespace: &self.namespace,
            pods: metric.is_of_target_pods().then_some(pods),
            edit: edit.clone(),
        };
        Ok(Some(match metric {
            Metric::Resource(_) => {
                no_value::explain(finding, install, scaler, &reason).echo_of(USAGE)
            }
            Metric::External(_) => (finding.evidence(Some(reason)))
                .fix(
                    "if its provider is at fault, repair that",
                    install
                        .kubectl
                        .run("describe apiservice")
                        .arg(&provider.name),
                )
                .fix("correct the metric", edit),
            _ if install.serves(provider) => {
                no_value::explain(finding, install, scaler, &reason).echo_of(NEEDS)
            }
            _ => no_value::explain(finding, install, scaler, &reason),
        }))
    }

    fn explain(&self, install: &Install, resource: &str, mistake: PodMistake) -> Finding {
        let edit = self.command(install, "edit hpa");
        match mistake {
            PodMistake::NoContainer(words) => {
                let cause = "An HPA's metric names a container that its pods lack.";
                let finding = Finding::fault("hpa-container-missing", cause);
                finding.evidence(Some(words)).fix("correct the name", edit)
            }
            PodMistake::NoRequest(words) => {
                let cause =
                    format!("An HPA has no utilization of {resource}: a request is missing.");
                let target = format!("{}/{}", self.target.kind.to_lowercase(), self.target.name);
                Finding::fault("hpa-request-missing", cause)
                    .evidence(Some(words))
                    .fix(
                        "give that container a request; an injected sidecar gets it from its injector",
                        (install.kubectl.run_in(&self.namespace, "edit --")).arg(target),
                    )
                    .fix("use a ContainerResource metric or an AverageValue target", edit)
            }
        }
    }

    /// For what only the HPA controller sees, such as two HPAs for the same pods.
    fn judge_conditions(&self, install: &Install) -> Option<Finding> {
        let failure = self.conditions.iter().find(|it| {
            matches!(&*it.type_, "AbleToScale" | "ScalingActive")
                && it.status == "False"
                && it.reason.as_deref() != Some("ScalingDisabled")
        })?;
        let finding = Finding::fault("hpa-not-scaling", "An HPA reports that it cannot scale.");
        Some(finding.evidence(failure.message.as_ref()).fix(
            "correct what it names; an HPA takes 15 s to notice a repair",
            self.command(install, "describe hpa"),
        ))
    }
}
