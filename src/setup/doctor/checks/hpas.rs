//! Does each Pods and Object metric of each HPA have a value? This asks as the HPA would.

use std::fmt;

use futures::{StreamExt, TryStreamExt, future::join_all, stream};
use k8s_openapi::{
    api::autoscaling::{
        v1::Scale,
        v2::{CrossVersionObjectReference, HorizontalPodAutoscaler, MetricIdentifier, MetricSpec},
    },
    apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList},
};
use kube::{ResourceExt, api::ListParams, core::Selector};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::{Deserialize, de::IgnoredAny};

use super::nodes;
use crate::{
    model::api_group,
    setup::doctor::{
        finding::{Finding, count},
        install::Install,
        probe::{Fact, Probe, Unknown},
        shell::Command,
    },
};

pub const NAME: &str = "hpas";
pub const NEEDS: &[&str] = nodes::NEEDS;

const GROUP: &str = "custom.metrics.k8s.io";
const HPAS_AT_ONCE: usize = 16;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// An HPA with at least one Pods or Object metric.
struct Hpa {
    namespace: String,
    name: String,
    target: CrossVersionObjectReference,
    metrics: Vec<Metric>,
}

struct Metric {
    id: MetricIdentifier,
    /// `None` for the target's pods.
    of: Option<CrossVersionObjectReference>,
}

/// What the cluster has, or its words for why it has no such thing.
type Answer<T> = Result<T, String>;

struct Asker<'a> {
    probe: &'a Probe,
    install: &'a Install,
    version: &'a str,
}

pub async fn check(probe: &Probe, install: &Install) -> Fact<Vec<Finding>> {
    let all = probe.list_everywhere(&ListParams::default()).await?;
    let hpas: Vec<_> = all.into_iter().filter_map(Hpa::of).collect();
    if hpas.is_empty() {
        return Ok(Vec::new());
    }
    let registered = install
        .registrations()?
        .iter()
        .filter(|it| it.group == GROUP);
    let Some(version) = registered.map(|it| &*it.version).max() else {
        return Ok(vec![unserved(install, &hpas)]);
    };
    let asker = Asker {
        probe,
        install,
        version,
    };
    let findings = stream::iter(&hpas).map(|hpa| asker.examine(hpa));
    findings.buffered(HPAS_AT_ONCE).try_concat().await
}

fn unserved(install: &Install, hpas: &[Hpa]) -> Finding {
    let cause = format!(
        "Nothing serves {GROUP}, which is needed by {}.",
        count(hpas.len(), "HPA")
    );
    let help = install.kubectl.plimsoll("install").arg("--help");
    Finding::fault("custom-api-missing", cause)
        .objects(hpas.iter().map(Hpa::title))
        .fix("install again, with custom among --apis", help)
}

impl Hpa {
    fn of(object: HorizontalPodAutoscaler) -> Option<Self> {
        let (namespace, name) = (object.namespace()?, object.name_any());
        let spec = object.spec?;
        let metrics: Vec<_> = spec.metrics?.into_iter().filter_map(Metric::of).collect();
        (!metrics.is_empty()).then_some(Self {
            namespace,
            name,
            target: spec.scale_target_ref,
            metrics,
        })
    }

    fn title(&self) -> String {
        format!("{}/{}", self.namespace, self.name)
    }
}

impl Metric {
    fn of(spec: MetricSpec) -> Option<Self> {
        let of_pods = spec.pods.map(|it| Self {
            id: it.metric,
            of: None,
        });
        of_pods.or(spec.object.map(|it| Self {
            id: it.metric,
            of: Some(it.described_object),
        }))
    }
}

impl Asker<'_> {
    async fn examine(&self, hpa: &Hpa) -> Fact<Vec<Finding>> {
        let edit = || {
            self.install
                .kubectl
                .run_in(&hpa.namespace, "edit hpa")
                .arg(&hpa.name)
        };
        let scale = match answer(self.scale(hpa).await)? {
            Ok(scale) => scale,
            Err(reason) => {
                let finding =
                    Finding::fault("hpa-target-missing", "An HPA's target cannot be found.");
                let finding = finding.objects([hpa.title()]).evidence(Some(reason));
                return Ok(vec![finding.fix("correct its scaleTargetRef", edit())]);
            }
        };
        // A target with no replicas is paused, or has no pods to measure.
        if scale.spec.and_then(|it| it.replicas).unwrap_or(0) == 0 {
            return Ok(Vec::new());
        }
        let pods = scale.status.and_then(|it| it.selector).unwrap_or_default();
        let answers = join_all(hpa.metrics.iter().map(|it| self.ask(hpa, it, &pods))).await;
        let mut findings = Vec::new();
        for (metric, asked) in hpa.metrics.iter().zip(answers) {
            if let Err(reason) = answer(asked)? {
                let cause = format!("An HPA's metric {} has no value.", metric.id.name);
                let finding = Finding::fault("hpa-metric-no-value", cause)
                    .objects([hpa.title()])
                    .evidence(Some(reason))
                    .fix(
                        "see where its pods are scraped; get one by name to list its metrics",
                        self.targets(hpa, metric, &pods),
                    )
                    .fix("correct the metric", edit());
                findings.push(finding);
            }
        }
        Ok(findings)
    }

    fn targets(&self, hpa: &Hpa, metric: &Metric, pods: &str) -> Command {
        let all = self
            .install
            .kubectl
            .run_in(&hpa.namespace, "get podtargets");
        if metric.of.is_none() {
            all.args(["-l", pods])
        } else {
            all
        }
    }

    async fn scale(&self, hpa: &Hpa) -> Fact<Scale> {
        let (root, plural) = self.locate(&hpa.target).await?;
        let (namespace, name) = (&hpa.namespace, encoded(&hpa.target.name));
        self.probe
            .path(&format!(
                "{root}/namespaces/{namespace}/{plural}/{name}/scale"
            ))
            .await
    }

    async fn ask(&self, hpa: &Hpa, metric: &Metric, pods: &str) -> Fact<()> {
        #[derive(Deserialize)]
        struct Values {
            items: Vec<IgnoredAny>,
        }

        let mut query = form_urlencoded::Serializer::new(String::new());
        let objects = match &metric.of {
            None => {
                query.append_pair("labelSelector", pods);
                "pods/%2A".to_owned()
            }
            Some(object) if object.kind == "Namespace" => "metrics".to_owned(),
            Some(object) => {
                let (_, plural) = self.locate(object).await?;
                let group = group_of(object).map(|it| format!(".{}", encoded(it)));
                format!(
                    "{plural}{}/{}",
                    group.unwrap_or_default(),
                    encoded(&object.name)
                )
            }
        };
        if let Some(selector) = metric.id.selector.clone() {
            let selector = Selector::try_from(selector).map_err(not_found)?;
            query.append_pair("metricLabelSelector", &selector.to_string());
        }
        let (version, namespace, name) = (self.version, &hpa.namespace, encoded(&metric.id.name));
        let path = format!(
            "/apis/{GROUP}/{version}/namespaces/{namespace}/{objects}/{name}?{}",
            query.finish()
        );
        let values: Values = self.probe.path(&path).await?;
        if values.items.is_empty() {
            return Err(not_found("the provider's list of values is empty"));
        }
        Ok(())
    }

    /// The path of the API that serves the object's kind, and the kind's plural there.
    async fn locate(&self, object: &CrossVersionObjectReference) -> Fact<(String, String)> {
        let (root, kind) = (api_root(self.probe, object).await?, &object.kind);
        let served: APIResourceList = self.probe.path(&root).await?;
        let mut resources = served.resources.into_iter();
        let found = resources.find(|it| it.kind == *kind && !it.name.contains('/'));
        let found = found.ok_or_else(|| not_found(format!("{root} has no kind {kind}")))?;
        Ok((root, found.name))
    }
}

/// Tells what is wrong with an HPA from what keeps doctor from finding out.
fn answer<T>(fact: Fact<T>) -> Fact<Answer<T>> {
    match fact {
        Err(Unknown::Status {
            code: 400 | 404,
            message,
        }) => Ok(Err(message)),
        other => other.map(Ok),
    }
}

fn not_found(reason: impl fmt::Display) -> Unknown {
    Unknown::Status {
        code: 404,
        message: reason.to_string(),
    }
}

fn group_of(object: &CrossVersionObjectReference) -> Option<&str> {
    let group = api_group(object.api_version.as_deref()?);
    (!group.is_empty()).then_some(group)
}

/// The path of the group's preferred version. The HPA ignores the version that a reference names.
async fn api_root(probe: &Probe, object: &CrossVersionObjectReference) -> Fact<String> {
    let Some(name) = group_of(object) else {
        return Ok("/api/v1".to_owned());
    };
    let group: APIGroup = probe.path(&format!("/apis/{}", encoded(name))).await?;
    let version = group
        .preferred_version
        .ok_or_else(|| not_found(format!("{name} has no version")))?;
    Ok(format!("/apis/{}", version.group_version))
}

fn encoded(segment: &str) -> PercentEncode<'_> {
    utf8_percent_encode(segment, RESERVED)
}
