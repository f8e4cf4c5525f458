//! Checks each HPA's target and metrics, by making the requests that the HPA controller makes.

mod metric;
mod query;

use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use k8s_openapi::api::autoscaling::v2::{
    CrossVersionObjectReference, HorizontalPodAutoscaler, HorizontalPodAutoscalerCondition,
};
use kube::{ResourceExt, api::ListParams};

use self::{
    metric::{CUSTOM_GROUP, EXTERNAL_GROUP, HpaMetric, PodSpecProblem},
    query::HpaQueries,
};
use super::{no_value, nodes, providers, registration, requests, workload};
use crate::setup::{
    doctor::{
        finding::{Finding, pluralize},
        install::{ApiServiceInfo, InstallInfo, METRICS_GROUP},
        reader::{CheckResult, ClusterReader},
        shell::ShellCommand,
    },
    manifests::AggregatedApi,
};

pub const NAME: &str = "hpas";
pub const DEPENDS_ON: &[&str] = nodes::DEPENDS_ON;

const MAX_CONCURRENT_HPAS: usize = 16;
const POD_USAGE_DEPENDS_ON: &[&str] = &[
    workload::NAME,
    registration::NAME,
    requests::NAME,
    providers::NAME,
    nodes::NAME,
];

struct HpaInfo {
    namespace: String,
    name: String,
    target: CrossVersionObjectReference,
    metrics: Vec<HpaMetric>,
    conditions: Vec<HorizontalPodAutoscalerCondition>,
}

pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let all = reader.list_all(&ListParams::default()).await?;
    let mut hpas: Vec<_> = all.into_iter().filter_map(HpaInfo::from_object).collect();
    if hpas.is_empty() {
        return Ok(Vec::new());
    }
    let registered = install.api_services()?;
    let mut findings = Vec::new();
    for group in [METRICS_GROUP, CUSTOM_GROUP, EXTERNAL_GROUP] {
        if find_api_service(registered, group).is_none() {
            let needs_it = |hpa: &mut HpaInfo| hpa.metrics.iter().any(|it| it.api_group() == group);
            let needing: Vec<_> = hpas.extract_if(.., needs_it).collect();
            findings.extend(
                (!needing.is_empty()).then(|| missing_api_finding(install, group, &needing)),
            );
        }
    }
    let examined = stream::iter(&hpas).map(|hpa| hpa.diagnose(reader, install));
    findings.extend(examined.buffered(MAX_CONCURRENT_HPAS).try_concat().await?);
    Ok(findings)
}

/// Picks the group's newest beta version, which is what the HPA controller requests.
fn find_api_service<'a>(
    registered: &'a [ApiServiceInfo],
    group: &str,
) -> Option<&'a ApiServiceInfo> {
    let of_group = registered.iter().filter(|it| it.group == group);
    of_group.max_by_key(|it| &it.version)
}

fn missing_api_finding(install: &InstallInfo, group: &str, hpas: &[HpaInfo]) -> Finding {
    let cause = format!(
        "Nothing serves {group}, which is needed by {}.",
        pluralize(hpas.len(), "HPA")
    );
    let finding =
        |id| Finding::fault(id, &cause).with_objects(hpas.iter().map(HpaInfo::namespaced_name));
    let add = |finding: Finding, api| {
        let advice = "let Plimsoll serve it; repeat your other install flags";
        finding.with_fix(advice, providers::take_over_command(install, api))
    };
    match group {
        METRICS_GROUP => add(finding("metrics-api-missing"), AggregatedApi::Metrics)
            .inhibited_by(&[registration::NAME]),
        CUSTOM_GROUP => add(finding("custom-api-missing"), AggregatedApi::Custom),
        _ => add(finding("external-api-missing"), AggregatedApi::External).with_fix(
            "install another provider of it, or remove these HPAs' External metrics",
            install.kubectl.command("get hpa -A"),
        ),
    }
}

impl HpaInfo {
    fn from_object(object: HorizontalPodAutoscaler) -> Option<Self> {
        let (namespace, name) = (object.namespace()?, object.name_any());
        let spec = object.spec?;
        Some(Self {
            namespace,
            name,
            target: spec.scale_target_ref,
            metrics: (spec
                .metrics
                .into_iter()
                .flatten()
                .filter_map(HpaMetric::from_spec))
            .collect(),
            conditions: (object.status.and_then(|it| it.conditions)).unwrap_or_default(),
        })
    }

    fn namespaced_name(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }

    fn kubectl_command(&self, install: &InstallInfo, words: &'static str) -> ShellCommand {
        (install.kubectl.command_in(&self.namespace, words)).arg(&self.name)
    }

    async fn diagnose(
        &self,
        reader: &ClusterReader,
        install: &InstallInfo,
    ) -> CheckResult<Vec<Finding>> {
        let namespace = &self.namespace;
        let queries = HpaQueries { reader, namespace };
        let scale = match queries.get_scale(&self.target).await? {
            Ok(scale) => scale,
            Err(reason) => {
                let finding =
                    Finding::fault("hpa-target-missing", "An HPA's target cannot be found.")
                        .with_objects([self.namespaced_name()])
                        .with_evidence(Some(reason))
                        .with_fix(
                            "correct its scaleTargetRef",
                            self.kubectl_command(install, "edit hpa"),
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
            let examine = |metric| self.check_metric(&queries, install, metric, &pods);
            let found = try_join_all(self.metrics.iter().map(examine)).await?;
            findings.extend(found.into_iter().flatten());
        }
        if findings.is_empty() {
            findings.extend(self.check_conditions(install));
        }
        let titled = |finding: Finding| finding.with_objects([self.namespaced_name()]);
        Ok(findings.into_iter().map(titled).collect())
    }

    async fn check_metric(
        &self,
        queries: &HpaQueries<'_>,
        install: &InstallInfo,
        metric: &HpaMetric,
        pods: &str,
    ) -> CheckResult<Option<Finding>> {
        if let HpaMetric::Resource(usage) = metric {
            let selected = queries.reader.list(&self.namespace, pods).await?;
            if let Some(problem) = usage.find_pod_problem(&selected) {
                return Ok(Some(self.pod_problem_finding(
                    install,
                    &usage.resource,
                    problem,
                )));
            }
        }
        let Some(provider) = find_api_service(install.api_services()?, metric.api_group()) else {
            return Ok(None);
        };
        let Some(reason) = queries
            .find_metric_error(metric, &provider.version, pods)
            .await?
        else {
            return Ok(None);
        };
        let cause = format!("An HPA's metric {} has no value.", metric.name());
        let finding = Finding::fault("hpa-metric-no-value", cause);
        let edit = self.kubectl_command(install, "edit hpa");
        let scaler = no_value::AffectedScaler {
            namespace: &self.namespace,
            pod_selector: metric.is_per_pod().then_some(pods),
            edit_command: edit.clone(),
        };
        Ok(Some(match metric {
            HpaMetric::Resource(_) => no_value::add_fixes(finding, install, scaler, &reason)
                .inhibited_by(POD_USAGE_DEPENDS_ON),
            HpaMetric::External(_) => (finding.with_evidence(Some(reason)))
                .with_fix(
                    "if its provider is at fault, repair that",
                    install
                        .kubectl
                        .command("describe apiservice")
                        .arg(&provider.name),
                )
                .with_fix("correct the metric", edit),
            _ if install.serves(provider) => {
                no_value::add_fixes(finding, install, scaler, &reason).inhibited_by(DEPENDS_ON)
            }
            _ => no_value::add_fixes(finding, install, scaler, &reason),
        }))
    }

    fn pod_problem_finding(
        &self,
        install: &InstallInfo,
        resource: &str,
        problem: PodSpecProblem,
    ) -> Finding {
        let edit = self.kubectl_command(install, "edit hpa");
        match problem {
            PodSpecProblem::NoContainer(words) => {
                let cause = "An HPA's metric names a container that its pods lack.";
                let finding = Finding::fault("hpa-container-missing", cause);
                finding
                    .with_evidence(Some(words))
                    .with_fix("correct the name", edit)
            }
            PodSpecProblem::NoRequest(words) => {
                let cause =
                    format!("An HPA has no utilization of {resource}: a request is missing.");
                let target = format!("{}/{}", self.target.kind.to_lowercase(), self.target.name);
                Finding::fault("hpa-request-missing", cause)
                    .with_evidence(Some(words))
                    .with_fix(
                        "give that container a request; an injected sidecar gets it from its injector",
                        (install.kubectl.command_in(&self.namespace, "edit --")).arg(target),
                    )
                    .with_fix("use a ContainerResource metric or an AverageValue target", edit)
            }
        }
    }

    /// Catches what only the HPA controller can see, such as two HPAs that select the same pods.
    fn check_conditions(&self, install: &InstallInfo) -> Option<Finding> {
        let failure = self.conditions.iter().find(|it| {
            matches!(&*it.type_, "AbleToScale" | "ScalingActive")
                && it.status == "False"
                && it.reason.as_deref() != Some("ScalingDisabled")
        })?;
        let finding = Finding::fault("hpa-not-scaling", "An HPA reports that it cannot scale.");
        Some(finding.with_evidence(failure.message.as_ref()).with_fix(
            "correct what it names; an HPA takes 15 s to notice a repair",
            self.kubectl_command(install, "describe hpa"),
        ))
    }
}
