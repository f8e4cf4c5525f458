//! Checks that the nodes controller has node groups, and that their annotations are valid.

use k8s_openapi::api::apps::v1::Deployment;
use kube::{
    ResourceExt,
    api::{DynamicObject, ListParams},
};

use super::leader;
use crate::{
    model::{
        Controller,
        node_group::{
            NodeGroupOptions,
            cluster_api::{API_GROUP, API_VERSIONS},
        },
        trim_quotes,
    },
    setup::doctor::{
        events,
        finding::Finding,
        install::{APP_NAME, InstallInfo},
        reader::{CheckError, CheckResult, ClusterReader},
        server::ServerDeployment,
    },
};

pub const NAME: &str = "node-groups";
pub const DEPENDS_ON: &[&str] = leader::CONTROLLERS_NEED;

/// Groups in AWS or in a separate management cluster are not read, since `doctor` cannot reach them.
pub async fn check(reader: &ClusterReader, install: &InstallInfo) -> CheckResult<Vec<Finding>> {
    let server = install.server()?;
    if install.controller_mode(Controller::Nodes)?.is_off() {
        return Ok(Vec::new());
    }
    let provider = trim_quotes(server.flag_value("cloud-provider").unwrap_or("clusterapi"))
        .to_ascii_lowercase();
    let deployments = reader.list_all(&ListParams::default()).await?;
    let mut findings: Vec<_> = (deployments
        .iter()
        .filter_map(|it| detect_cluster_autoscaler(install, &provider, it)))
    .collect();
    if provider == "clusterapi" && server.flag_value("cloud-config").is_none() {
        findings.extend(check_groups(reader, install, server).await?);
    }
    for (reason, id, cause) in [
        (
            "GroupUnavailable",
            "node-group-unavailable",
            "A node group could not be used.",
        ),
        (
            "FailedToScaleUpGroup",
            "node-group-scale-up-failed",
            "A node group could not be grown.",
        ),
        (
            "ScaleDownFailed",
            "node-removal-failed",
            "A node could not be removed.",
        ),
    ] {
        findings.extend(events::finding_from_events(reader, install, reason, id, cause).await?);
    }
    Ok(findings)
}

async fn check_groups(
    reader: &ClusterReader,
    install: &InstallInfo,
    server: &ServerDeployment,
) -> CheckResult<Vec<Finding>> {
    for version in API_VERSIONS {
        let list = async |kind: &'static str| {
            let path = format!("/apis/{API_GROUP}/{version}/{kind}s");
            let objects: Vec<DynamicObject> =
                reader.list_path(&path, &ListParams::default()).await?;
            Ok(objects.into_iter().map(move |it| (kind, it)))
        };
        let mut groups: Vec<_> = match list("machinedeployment").await {
            Err(CheckError::Status { code: 404, .. }) => continue,
            deployments => deployments?.collect(),
        };
        let is_own_group = |(_, it): &(_, DynamicObject)| {
            (it.owner_references().iter()).all(|it| it.kind != "MachineDeployment")
        };
        for kind in ["machineset", "machinepool"] {
            match list(kind).await {
                Err(CheckError::Status {
                    code: 403 | 404, ..
                }) => {}
                more => groups.extend(more?.filter(is_own_group)),
            }
        }
        return Ok(check_group_annotations(install, &groups));
    }
    Ok(vec![no_cluster_api_finding(install, server)])
}

fn detect_cluster_autoscaler(
    install: &InstallInfo,
    provider: &str,
    deployment: &Deployment,
) -> Option<Finding> {
    let spec = deployment
        .spec
        .as_ref()
        .filter(|it| it.replicas != Some(0))?;
    let containers = spec.template.spec.iter().flat_map(|it| &it.containers);
    let others = containers.filter(|it| it.name != APP_NAME);
    let mut words = others.flat_map(|it| it.command.iter().chain(&it.args).flatten());
    words.find(|it| it.ends_with(&format!("cloud-provider={provider}")))?;
    let (namespace, name) = (deployment.namespace()?, deployment.name_any());
    let cause =
        "cluster-autoscaler runs too. If both act on one group, each undoes the other's work.";
    let stop = install.kubectl.scale_to_zero(&namespace, &name);
    let finding = Finding::warning("cluster-autoscaler-running", cause);
    Some(
        finding
            .with_objects([format!("{namespace}/{name}")])
            .with_fix("stop it", stop),
    )
}

fn no_cluster_api_finding(install: &InstallInfo, server: &ServerDeployment) -> Finding {
    let cause = "The nodes controller is idle: this cluster has no Cluster API, and no \
                 --cloud-config names one that has.";
    let others = format!("-nodes,{}", server.controllers_flag());
    Finding::warning("cluster-api-missing", cause).with_fix(
        "if something else scales the nodes, leave the controller out",
        install.set_flag_command(server, "controllers", &others),
    )
}

fn check_group_annotations(
    install: &InstallInfo,
    groups: &[(&str, DynamicObject)],
) -> Vec<Finding> {
    let terms: Vec<_> = (groups
        .iter()
        .map(|(_, it)| NodeGroupOptions::from_annotations(it.annotations())))
    .collect();
    if terms.iter().all(|it| *it == Ok(None)) {
        let cause = "No node is added or removed, since no MachineDeployment, MachineSet or \
                     MachinePool has the annotation \
                     cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size.";
        let list = install.kubectl.command("get machinedeployments -A");
        return vec![
            Finding::warning("no-node-groups", cause).with_fix("annotate one of these", list),
        ];
    }
    let finding = |((kind, group), terms): (&(&str, DynamicObject), Result<_, _>)| {
        let (namespace, name) = (group.namespace().unwrap_or_default(), group.name_any());
        let cause = format!("The node group {namespace}/{name} is not resized.");
        let edit = (install.kubectl).command_in(&namespace, "edit").arg(*kind);
        let finding = Finding::fault("node-group-invalid", cause).with_evidence(Some(terms.err()?));
        Some(finding.with_fix("correct the annotation", edit.arg(name)))
    };
    groups.iter().zip(terms).filter_map(finding).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::setup::doctor::checks::{finding_ids, from_json};

    #[test]
    fn cluster_autoscaler_is_reported_while_it_runs_for_the_same_provider() {
        for (name, provider, replicas, is_detected) in [
            ("a", "clusterapi", 1, true),
            (APP_NAME, "clusterapi", 1, false),
            ("a", "clusterapi", 0, false),
            ("a", "aws", 1, false),
        ] {
            let container = json!({"name": name, "args": [format!("--cloud-provider={provider}")]});
            let deployment = from_json(json!({
                "metadata": {"namespace": "a", "name": "a"},
                "spec": {"replicas": replicas, "template": {"spec": {"containers": [container]}}},
            }));
            assert_eq!(
                detect_cluster_autoscaler(
                    &InstallInfo::example(&[], &[]),
                    "clusterapi",
                    &deployment
                )
                .is_some(),
                is_detected
            );
        }
    }

    #[test]
    fn some_group_must_have_opted_in_and_none_may_be_wrong() {
        let group = |max: &&str| {
            let annotations =
                json!({"cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size": max});
            (
                "machineset",
                from_json(json!({"metadata": {"name": "a", "annotations": annotations}})),
            )
        };
        for (maxima, expected) in [
            (["0", "0"], &["no-node-groups"][..]),
            (["0", "5"], &[]),
            (["five", "5"], &["node-group-invalid"]),
        ] {
            let groups: Vec<_> = maxima.iter().map(group).collect();
            assert_eq!(
                finding_ids(&check_group_annotations(
                    &InstallInfo::example(&[], &[]),
                    &groups
                )),
                expected
            );
        }
    }
}
